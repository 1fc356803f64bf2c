//! The three jobs on workers that come, go and fail.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use xtask::kafka::{Broker, Distribution};

use super::crew::{Crew, Fault};
use super::job::Job;
use super::{Verdict, number};
use crate::support::relay::Relay;

/// `cargo xtask chaos` sets the variables. Without them, each kind of fault strikes once.
#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn results_are_exact_while_workers_come_go_and_fail() {
    let count = number("ORIENTSTREAM_CHAOS_FAULTS").map_or(Fault::KINDS, |count| count as usize);
    let (seed, relays) = (number("ORIENTSTREAM_CHAOS_SEED").unwrap_or(1), Job::ALL.map(|_| Relay::bind()));
    let (faults, began) = (Fault::drawn(seed, count), Instant::now());
    let (broker, ports) =
        Broker::start_behind(&Distribution::fetch().unwrap(), &relays.each_ref().map(|it| it.port)).unwrap();
    relays.iter().zip(ports).for_each(|(relay, port)| relay.lead_to(port));
    let try_out = |at: usize| {
        let mut crew = Crew::new(Job::ALL[at], &broker.address(), &relays[at], seed);
        let (job, journal) = (crew.job, crew.journal.clone());
        let verdicts = catch_unwind(AssertUnwindSafe(|| {
            crew.begin();
            for (number, fault) in faults.iter().enumerate().skip(at).step_by(Job::ALL.len()) {
                journal.note(&format!("fault {}: {fault:?}", number + 1));
                let began = Instant::now();
                crew.suffer(*fault);
                println!(
                    "{:<20}{:>3} of {count} {:5.1}s  {fault:?}",
                    job.name(),
                    number + 1,
                    began.elapsed().as_secs_f64()
                );
            }
            crew.finish()
        }));
        let log = journal.keep(&format!("chaos-workers-{seed}-{job}.log"));
        verdicts.iter().flatten().for_each(|verdict| println!("{verdict}"));
        let is_exact = verdicts.is_ok_and(|verdicts| verdicts.iter().all(Verdict::is_exact));
        (!is_exact).then(|| println!("{log}")).map(|()| job)
    };
    let wrong = std::thread::scope(|scope| {
        [0, 1, 2].map(|at| scope.spawn(move || try_out(at))).map(|it| it.join().unwrap())
    });
    let wrong = Vec::from_iter(wrong.into_iter().flatten());
    assert!(
        wrong.is_empty(),
        "{wrong:?} failed. Repeat it: cargo xtask chaos --workers --faults {count} --seed {seed}"
    );
    let mut kinds = BTreeMap::<String, usize>::new();
    faults.iter().for_each(|fault| *kinds.entry(fault.kind()).or_default() += 1);
    println!("\nseed {seed}, {:.0?}: {kinds:?}", began.elapsed());
}
