//! One report a second, of all the worker's shards.

use std::time::{Duration, Instant};

use orientstream_runtime::{ProcessMeter, Stop, next_beat};
use orientstream_spec::WorkerSample;

use super::Crew;
use crate::control::Report;
use crate::merging::{add_beside, fold_executors};

/// By then each shard has taken its sample.
const AFTER_THE_BEAT: Duration = Duration::from_millis(200);
/// More than a partition falls behind while a dead worker's session runs out.
const FAR_BEHIND: Duration = Duration::from_secs(15);

impl Crew {
    pub(super) fn report_until(&self, done: &Stop) {
        let (mut meter, mut is_last) = (ProcessMeter::default(), false);
        while !is_last {
            is_last = !done.sleep_until(next_beat(self.beat, Instant::now()) + AFTER_THE_BEAT);
            self.plead_if_behind();
            self.channel.send(&self.worker.name, &self.report(&mut meter, is_last));
        }
        self.channel.flush();
    }

    fn plead_if_behind(&self) {
        // A message may wait for its commit for as long as the SLO allows.
        if self.lag.take_longest()
            > FAR_BEHIND + Duration::from_secs_f64(self.view.description.slo.latency_seconds)
        {
            self.warn("it is far behind the rows that others send it, so all spouts wait for it");
            self.channel.plead(&self.worker.name);
        }
    }

    fn report(&self, meter: &mut ProcessMeter, is_last: bool) -> Report {
        let ((order, carried_out), topology) = (self.order.lock().clone(), &self.view.description);
        let mut sample = self.view.empty_sample(&order.configuration);
        std::mem::take(&mut *self.samples.lock())
            .into_values()
            .for_each(|shard| add_beside(&mut sample, shard));
        for (operator, measured) in topology.operators.iter().zip(&mut sample.operators) {
            let executors = order.configuration.parallelism.get(&operator.id).map_or(1, |it| *it as usize);
            fold_executors(measured, executors.max(1), sample.period_seconds);
        }
        // Each shard has measured the whole process.
        (sample.cores, sample.memory_bytes, sample.network_rate) = meter.read();
        let shards = self.shards.lock();
        sample.workers = vec![WorkerSample {
            name: self.worker.name.clone(),
            partitions: shards
                .iter()
                .filter(|(_, it)| it.handle().is_some())
                .map(|(number, _)| *number)
                .collect(),
            rate: sample.rate(),
            cores: sample.cores,
            memory_bytes: sample.memory_bytes,
        }];
        let (worker, warnings) = (self.worker.name.clone(), std::mem::take(&mut self.warnings.lock().1));
        Report {
            worker,
            instance: self.instance,
            machine: topology.machine,
            order: carried_out,
            sample,
            warnings,
            is_last,
        }
    }
}
