//! Three jobs from Kafka to Kafka, side by side on a broker of their own, under a seeded schedule of faults.
//! Input keeps coming throughout, and at the end a read-committed consumer must find exactly the right results.
#![cfg(target_os = "linux")]

mod answers;
mod checker;
mod cluster;
mod crew;
mod disk;
mod input;
mod job;
mod process;
mod schedule;
mod traffic;
mod victim;
mod workers;

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use checker::{Flaw, Verdict};
use cluster::Cluster;
use job::Job;
use process::Journal;
use schedule::{Fault, Schedule};
use victim::Victim;

/// What one job went through, and what it came to.
struct Trial {
    job: Job,
    journal: Journal,
    /// The kind of each fault that was seen to strike.
    struck: Vec<String>,
    /// `None` if the job did not get to its end.
    verdicts: Option<Vec<Verdict>>,
}

fn run(schedule: &Schedule) -> [Trial; 3] {
    let (cluster, has_failed) = (Cluster::start(), AtomicBool::new(false));
    // Topics are made before any job can take the broker down.
    let mut victims = Job::ALL.map(|job| Victim::new(job, &cluster, schedule.seed));
    let try_out = |victim: &mut Victim| {
        let (job, journal, mut struck) = (victim.job, victim.journal.clone(), Vec::new());
        let verdicts = catch_unwind(AssertUnwindSafe(|| {
            victim.begin();
            for fault in schedule.of(job).take_while(|_| !has_failed.load(Relaxed)) {
                journal.note(&format!("fault {}: {fault:?}", struck.len() + 1));
                let began = Instant::now();
                struck.push(victim.suffer(fault).kind());
                let (all, took) = (schedule.of(job).count(), began.elapsed().as_secs_f64());
                println!("{job:<20}{:>3} of {all} {took:5.1}s  {fault:?}", struck.len());
            }
            victim.finish()
        }));
        has_failed.fetch_or(verdicts.is_err(), Relaxed);
        Trial { job, journal, struck, verdicts: verdicts.ok() }
    };
    std::thread::scope(|scope| {
        let threads = victims.each_mut().map(|victim| scope.spawn(|| try_out(victim)));
        threads.map(|thread| thread.join().unwrap())
    })
}

fn table(trials: &[Trial; 3]) -> String {
    let mut kinds: Vec<&String> = trials.iter().flat_map(|trial| &trial.struck).collect();
    kinds.sort();
    kinds.dedup();
    let [first, second, third] = Job::ALL.map(Job::name);
    let mut table = format!("{:<32}{first:>12}{second:>21}{third:>9}{:>6}\n", "faults that struck", "all");
    for kind in kinds.into_iter().map(Some).chain([None]) {
        let count =
            |trial: &Trial| trial.struck.iter().filter(|it| kind.is_none_or(|kind| kind == *it)).count();
        let ([first, second, third], kind) = (trials.each_ref().map(count), kind.map_or("all", |kind| kind));
        writeln!(table, "{kind:<32}{first:>12}{second:>21}{third:>9}{:>6}", first + second + third).unwrap();
    }
    table
}

/// Prints the verdicts, and all that is needed to look into a job that `is_right` does not accept.
fn judge(schedule: &Schedule, trials: &[Trial], is_right: impl Fn(Job, &[Verdict]) -> bool) {
    let mut wrong = Vec::new();
    for Trial { job, journal, verdicts, .. } in trials {
        verdicts.iter().flatten().for_each(|verdict| println!("{verdict}"));
        let log = journal.keep(&format!("chaos-{}-{job}.log", schedule.seed));
        if !verdicts.as_ref().is_some_and(|verdicts| is_right(*job, verdicts)) {
            println!("\nThe schedule of {job}:");
            schedule.of(*job).zip(1..).for_each(|(fault, number)| println!("{number:>4}. {fault:?}"));
            println!("{log}");
            wrong.push(job.name());
        }
    }
    let (faults, seed) = (schedule.len(), schedule.seed);
    assert!(
        wrong.is_empty(),
        "{wrong:?} failed. Repeat it: cargo xtask chaos --process --faults {faults} --seed {seed}"
    );
}

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect(variable))
}

/// `cargo xtask chaos` sets the variables. Without them, each kind of fault strikes once.
#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn results_are_exact_under_a_schedule_of_faults() {
    let faults = number("ORIENTSTREAM_CHAOS_FAULTS").map_or(schedule::ROUND, |faults| faults as usize);
    let schedule = Schedule::drawn(number("ORIENTSTREAM_CHAOS_SEED").unwrap_or(1), faults);
    let began = Instant::now();
    let trials = run(&schedule);
    println!("\nseed {}, {:.0?}\n{}", schedule.seed, began.elapsed(), table(&trials));
    judge(&schedule, &trials, |_, verdicts| verdicts.iter().all(Verdict::is_exact));
    assert_eq!(trials.iter().map(|trial| trial.struck.len()).sum::<usize>(), faults);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn the_checker_finds_repeats_when_output_is_committed_before_its_snapshot() {
    let schedule = Schedule::for_every_job((2..6).map(|nth| Fault::Misorder { nth }));
    judge(&schedule, &run(&schedule), |job, verdicts| {
        // Every transaction has copies and counts, but only some have a window or a new leader.
        let mut sure = verdicts.iter().filter(|it| job == Job::WordCount || it.topic.ends_with("copy"));
        sure.all(|verdict| verdict.has(Flaw::Repeated)) && !verdicts.iter().any(|it| it.has(Flaw::Lost))
    });
}
