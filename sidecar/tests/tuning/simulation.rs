//! A chain of operators, simulated block by block in small steps of time. It shares no formula with the
//! predictor: latency and capacity are whatever the queues produce.

use std::collections::{BTreeSet, VecDeque};
use std::fs;

use orientstream_sidecar::{Decision, Event, Migration, Store};
use orientstream_spec::*;

/// Those in `migrations/DIALECT`.
pub fn migrations(dialect: &str) -> Vec<Migration> {
    let files = fs::read_dir(format!("{}/../migrations/{dialect}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let read = |(path, version)| Migration {
        version,
        description: "",
        sql: fs::read_to_string(path).unwrap().leak(),
    };
    BTreeSet::from_iter(files.map(|file| file.unwrap().path())).into_iter().zip(1..).map(read).collect()
}
const STEPS_PER_SECOND: u32 = 200;
const STEP: f64 = 1.0 / STEPS_PER_SECOND as f64;
const BLOCKS_PER_QUEUE: usize = 2;

/// How an operator really behaves.
#[derive(Clone, Copy, Default)]
pub struct Truth {
    pub per_record: f64,
    pub per_block: f64,
    /// The share of the records that has one key.
    pub hot_key: f64,
}

struct Block {
    records: u64,
    oldest: f64,
    work: f64,
    done: f64,
}

type Meddling = Box<dyn FnMut(&mut Simulation, &mut Sample)>;

pub struct Simulation {
    pub topology: Description,
    pub truths: Vec<Truth>,
    pub configuration: Configuration,
    pub bulk: bool,
    pub record_bytes: u64,
    pub source_is_down: bool,
    pub refuses_redeploys: bool,
    /// Runs after each second, and may change the world or spoil the sample.
    pub meddle: Option<Meddling>,
    pub samples: Vec<Sample>,
    pub events: Vec<Event>,
    rates: Vec<f64>,
    /// When records became due, and how many.
    unread: VecDeque<(f64, u64)>,
    fraction_due: f64,
    last_cut: f64,
    queues: Vec<VecDeque<Block>>,
    redeployed: bool,
    noise: u64,
}

impl Simulation {
    /// `steps` are seconds and the rate during them.
    pub fn new(topology: Description, truths: Vec<Truth>, steps: &[(usize, f64)]) -> Self {
        Self {
            configuration: topology.starting_configuration(),
            queues: truths.iter().map(|_| VecDeque::new()).collect(),
            rates: steps.iter().flat_map(|&(seconds, rate)| std::iter::repeat_n(rate, seconds)).collect(),
            topology,
            truths,
            bulk: false,
            record_bytes: 1,
            source_is_down: false,
            refuses_redeploys: false,
            meddle: None,
            samples: Vec::new(),
            events: Vec::new(),
            unread: VecDeque::new(),
            fraction_due: 0.0,
            last_cut: 0.0,
            redeployed: false,
            noise: 1,
        }
    }

    pub fn tuned(self) -> Self {
        self.tuned_with(Store::open(None, &migrations("sqlite")).unwrap())
    }

    pub fn tuned_with(mut self, store: Store) -> Self {
        let mut events = Vec::new();
        orientstream_sidecar::run(&mut self, Some(store), &mut |event| {
            println!("{:>4} {event}", event.at_seconds());
            events.push(event.clone());
        });
        Self { events, ..self }
    }

    pub fn redeploy_times(&self) -> Vec<f64> {
        self.events
            .iter()
            .filter(|it| matches!(it, Event::Redeployed { .. }))
            .map(Event::at_seconds)
            .collect()
    }

    pub fn decisions(&self) -> impl Iterator<Item = &Decision> {
        self.events
            .iter()
            .filter_map(|it| if let Event::Redeployed { decision, .. } = it { Some(decision) } else { None })
    }

    /// The printed lines that start with `word`.
    pub fn lines(&self, word: &str) -> Vec<String> {
        self.events.iter().map(Event::to_string).filter(|line| line.starts_with(word)).collect()
    }

    pub fn executors_at(&self, id: &str, second: usize) -> u32 {
        self.samples[second].configuration.parallelism[id]
    }

    pub fn worst_p99_ms(&self, seconds: std::ops::Range<usize>) -> f64 {
        self.samples[seconds].iter().map(|sample| sample.latency.p99_ms).fold(0.0, f64::max)
    }

    fn executors(&self, operator: usize) -> f64 {
        f64::from(self.configuration.parallelism[&self.topology.operators[operator].id])
    }

    /// The share of a block that one executor gets. The first has the hot key.
    fn share(&self, operator: usize, executor: usize) -> f64 {
        let hot = self.truths[operator].hot_key;
        (1.0 - hot) / self.executors(operator) + if executor == 0 { hot } else { 0.0 }
    }

    fn enqueue(&mut self, operator: usize, records: u64, oldest: f64, sample: &mut Sample) {
        self.noise = self.noise.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let jitter = 0.85 + 0.3 * (self.noise >> 40) as f64 / f64::from(1 << 24);
        let Truth { per_record, per_block, .. } = self.truths[operator];
        let work = jitter * (per_block + per_record * records as f64);
        self.queues[operator].push_back(Block { records, oldest, work, done: 0.0 });
        sample.operators[operator].arrived.iter_mut().for_each(|arrived| *arrived += records);
    }

    fn read(&mut self, now: f64, rate: f64, sample: &mut Sample) {
        let costs = (0..self.truths.len()).map(|it| self.truths[it].per_record * self.share(it, 0));
        let slo = self.topology.slo.latency_seconds;
        let interval = ibloc::interval(0.6 * slo, rate, costs.clone().sum());
        let fit = self.configuration.queue_bytes / 4 / self.record_bytes;
        let cap = ((0.25 * slo / costs.fold(0.0, f64::max)) as u64).clamp(1, fit);
        sample.sources[0].block_interval_ms = 1e3 * interval;
        self.fraction_due += rate * STEP;
        if self.fraction_due >= 1.0 {
            self.unread.push_back((now, self.fraction_due as u64));
            self.fraction_due = self.fraction_due.fract();
        }
        if self.source_is_down || !self.queues[0].is_empty() {
            return;
        }
        if self.bulk {
            return self.enqueue(0, cap / 4, now, sample);
        }
        let Some(&(oldest, _)) = self.unread.front() else { return };
        if now - oldest.min(self.last_cut) >= interval || (now - oldest) * rate >= fit as f64 {
            let mut records = 0;
            while records < cap
                && let Some((_, due)) = self.unread.pop_front()
            {
                records += due;
            }
            self.last_cut = now;
            self.enqueue(0, records, oldest, sample);
        }
    }

    fn work(&mut self, now: f64, sample: &mut Sample) {
        let mut pool = f64::from(self.configuration.threads) * STEP;
        for operator in 0..self.queues.len() {
            let waits = self.topology.operators[operator].waits;
            let mut allowed = (STEP / self.share(operator, 0)).min(if waits { f64::MAX } else { pool });
            while allowed > 0.0 && !self.queues[operator].is_empty() {
                if self.queues.get(operator + 1).is_some_and(|next| next.len() >= BLOCKS_PER_QUEUE) {
                    sample.operators[operator].executors[0].blocked_seconds += STEP;
                    break;
                }
                let block = &mut self.queues[operator][0];
                let left = block.work - block.done;
                block.done += left.min(allowed);
                pool -= if waits { 0.0 } else { left.min(allowed) };
                if left <= allowed {
                    self.finish_block(operator, now, sample);
                }
                allowed -= left;
            }
        }
    }

    fn finish_block(&mut self, operator: usize, now: f64, sample: &mut Sample) {
        let Block { records, oldest, work, .. } = self.queues[operator].pop_front().unwrap();
        let cpu = if self.topology.operators[operator].waits { 0.005 * work } else { work };
        sample.cores += cpu;
        let mut left = records;
        for (index, executor) in sample.operators[operator].executors.iter_mut().enumerate().rev() {
            let share = self.share(operator, index);
            let own = if index == 0 { left } else { (share * records as f64) as u64 };
            left -= own;
            executor.add(&ExecutorSample {
                busy_seconds: share * work,
                cpu_seconds: share * cpu,
                blocks: u64::from(index == 0),
                records_in: own,
                records_out: own,
                ..Default::default()
            });
        }
        if operator + 1 < self.queues.len() {
            self.enqueue(operator + 1, records, oldest, sample);
        } else {
            sample.latency.p99_ms = sample.latency.p99_ms.max(1e3 * (now - oldest));
        }
    }
}

impl Tunable for Simulation {
    fn describe(&self) -> Description {
        self.topology.clone()
    }

    fn sample(&mut self) -> Option<Sample> {
        let rate = *self.rates.get(self.samples.len())?;
        let start = self.samples.len() as f64;
        let operators = self.topology.operators.iter().map(|operator| OperatorSample {
            arrived: vec![0; operator.inputs.len()],
            executors: vec![Default::default(); self.configuration.parallelism[&operator.id] as usize],
            ..Default::default()
        });
        let mut sample = Sample {
            at_seconds: start + 1.0,
            period_seconds: 1.0,
            configuration: self.configuration.clone(),
            redeployed: std::mem::take(&mut self.redeployed),
            latency: Latency::default(),
            cores: 0.003,
            memory_bytes: (30 << 20) + (u64::from(self.configuration.executors()) << 17),
            network_rate: 0.0,
            checkpoints: Default::default(),
            jobs: None,
            optional: Vec::new(),
            only_optional: false,
            workers: Vec::new(),
            worker_trouble: None,
            sources: vec![SourceSample { rate, bulk: self.bulk, ..Default::default() }],
            operators: operators.collect(),
        };
        for step in 1..=STEPS_PER_SECOND {
            let now = start + f64::from(step) * STEP;
            self.read(now, rate, &mut sample);
            self.work(now, &mut sample);
        }
        if self.bulk {
            sample.sources[0].rate = sample.operators[0].total().records_in as f64;
        }
        sample.sources[0].backlog = self.unread.iter().map(|(_, records)| records).sum();
        for (operator, queue) in sample.operators.iter_mut().zip(&self.queues) {
            operator.queued_records = queue.iter().map(|block| block.records).sum();
        }
        let waiting =
            self.queues.iter().flatten().map(|block| block.oldest).chain(self.unread.front().map(|it| it.0));
        sample.latency.p99_ms =
            waiting.map(|since| 1e3 * (start + 1.0 - since)).fold(sample.latency.p99_ms, f64::max);
        if let Some(mut meddle) = self.meddle.take() {
            meddle(self, &mut sample);
            self.meddle = Some(meddle);
        }
        self.samples.push(sample.clone());
        Some(sample)
    }

    fn apply(&mut self, configuration: &Configuration, reason: &str) -> Result<Redeploy, String> {
        self.topology.admits(configuration).unwrap();
        assert_ne!(*configuration, self.configuration);
        if self.refuses_redeploys {
            return Err("it is stopping".into());
        }
        self.redeployed = true;
        Ok(Redeploy {
            at_seconds: self.samples.len() as f64,
            pause_ms: 0.0,
            in_force_ms: 0.0,
            reason: reason.into(),
            from: std::mem::replace(&mut self.configuration, configuration.clone()),
            to: configuration.clone(),
        })
    }
}
