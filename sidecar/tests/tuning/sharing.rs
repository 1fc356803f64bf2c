//! Several topologies in one process.

use std::cell::Cell;
use std::sync::{Barrier, Mutex};

use orientstream_sidecar::Commons;
use orientstream_sidecar::simulator::{Simulator, Trace};
use orientstream_spec::{Configuration, Description, Redeploy, Sample, Tunable};

use crate::replay::Replay;
use crate::topologies::counting;

/// Runs in step with the other, and measures the CPU of both, as a process would.
struct Neighbour<'a> {
    simulator: Simulator<'a>,
    number: usize,
    step: &'a Barrier,
    cores: &'a Mutex<[f64; 2]>,
    last: &'a Cell<(f64, u32)>,
}

impl Tunable for Neighbour<'_> {
    fn describe(&self) -> Description {
        self.simulator.describe()
    }

    fn sample(&mut self) -> Option<Sample> {
        self.step.wait();
        let sample = self.simulator.sample()?;
        self.cores.lock().unwrap()[self.number] = sample.cores;
        self.last.set((sample.cores, sample.configuration.threads));
        self.step.wait();
        Some(Sample { cores: self.cores.lock().unwrap().iter().sum(), ..sample })
    }

    fn apply(&mut self, configuration: &Configuration, reason: &str) -> Result<Redeploy, String> {
        self.simulator.apply(configuration, reason)
    }
}

/// Returns what `tenant` returns for each of two topologies on eight cores, with its last CPU and threads.
fn share<T: Send>(
    loads: [&[(f64, f64)]; 2],
    tenant: impl Fn(&mut dyn Tunable) -> T + Sync,
) -> [(T, f64, u32); 2] {
    let (step, cores) = (&Barrier::new(2), &Mutex::default());
    let (commons, tenant) = (&Commons::new(counting(&[]).topology.machine), &tenant);
    let run = |number: usize| {
        let (replay, trace, last) =
            (Replay::of(counting(&[])), Trace(loads[number].into()), &Cell::default());
        let simulator = replay.simulator(&trace, replay.topology.starting_configuration());
        let mut joined = commons.join(Neighbour { simulator, number, step, cores, last });
        (tenant(&mut joined), last.get().0, last.get().1)
    };
    std::thread::scope(|scope| {
        [0, 1].map(|number| scope.spawn(move || run(number))).map(|it| it.join().unwrap())
    })
}

#[test]
fn a_small_need_is_met_and_a_large_one_gets_the_rest() {
    let loads: [&[_]; 2] = [&[(120.0, 2e6)], &[(30.0, 1e3), (90.0, 150e3)]];
    let [(_, _, greedy), (_, _, modest)] =
        share(loads, |tenant| orientstream_sidecar::run(tenant, None, &mut |_| {}));
    assert_eq!((greedy, modest), (5, 3));
}

#[test]
fn each_is_charged_its_own_cpu() {
    let last = |tenant: &mut dyn Tunable| std::iter::from_fn(|| tenant.sample()).last().unwrap().cores;
    for (charged, used, _) in share([&[(20.0, 70e3)], &[(20.0, 5e3)]], last) {
        assert!((charged / used - 1.0).abs() < 0.2, "{charged} for {used}");
    }
}
