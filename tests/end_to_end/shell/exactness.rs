//! Results stay exact whatever happens to the children, and the children end with us.

use orientstream_datasets::Dataset;
use rustix::process::Signal;

use super::{numbers_through, write_numbers, write_program};
use crate::support::resuming::STEPS;
use crate::support::{
    Scratch, assert_same_counts, count_words, counts, example, generate, integers, wait_until,
};

/// Runs a word count from `tests/examples` unchanged, and kills the children that run `script` again and again.
pub fn assert_exact_through_redeploys_and_kills(manifest: &str, script: &str) {
    const KILLS: usize = 6;
    let (scratch, manifest, mut text) = (Scratch::new(), example(manifest), String::new());
    let settings = ["--set", "input=-", "--set", "output=counts.jsonl", "--state-dir", "state"];
    let arguments =
        [&["run", &manifest, "--tuning", "off", "--report", "report.json"][..], &settings].concat();
    let mut run = scratch.spawn_with_python(&arguments, Some("redeploy:7"));
    for seed in 0.. {
        let sentences = generate(Dataset::Sentences, seed, Some(200), 500);
        run.feed(&sentences);
        text.push_str(&sentences);
        let written = scratch.lines_so_far("counts.jsonl").len();
        run.wait_until("more is counted", |_| scratch.lines_so_far("counts.jsonl").len() > written);
        // These are on their way when the children die.
        let sentences = generate(Dataset::Sentences, 1000 + seed, Some(200), 500);
        run.feed(&sentences);
        text.push_str(&sentences);
        scratch.kill_children(script);
        if run.stderr().matches("was killed by signal 9; it is restarted").count() >= KILLS && seed >= 4 {
            break;
        }
    }
    run.close_input();
    run.wait().succeeds();

    assert_same_counts(&counts(&scratch.rows("counts.jsonl"), &["word"], "count"), &count_words(&text));
    let report = scratch.json("report.json");
    let mut redeploys = report["redeploys"].as_array().unwrap().iter();
    assert!(redeploys.any(|it| it["from"]["parallelism"]["words"] != it["to"]["parallelism"]["words"]));
    assert_eq!(report["dead_letters"], 0);
    wait_until("no child is left", || scratch.processes().is_empty());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs pystorm: run cargo xtask test"]
fn the_example_is_exact_through_redeploys_and_killed_children() {
    assert_exact_through_redeploys_and_kills("shell-bolt.yaml", "split.py");
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn the_example_counts_a_file_with_its_sidecar() {
    let (scratch, text) =
        (Scratch::new(), generate(Dataset::Sentences, 1, None, 3000) + "größe \"end\"\nend\n");
    scratch.write("in.txt", &text);
    let settings = ["--set", "input=in.txt", "--set", "output=out.jsonl"];
    scratch.run_with_python(&[&["run", &example("shell-bolt.yaml")], &settings[..]].concat()).succeeds();
    assert_same_counts(&counts(&scratch.rows("out.jsonl"), &["word"], "count"), &count_words(&text));
}

#[test]
#[ignore = "needs pystorm: run cargo xtask test"]
fn a_checkpoint_waits_for_records_that_a_batching_bolt_holds() {
    let scratch = Scratch::new();
    let source = "
class Program(BatchingBolt):
    ticks_between_batches = 2
    def process_batch(self, key, tups):
        for tup in tups:
            self.emit([tup.values.n], anchors=[tup])";
    write_program(&scratch, "bolt", source);
    write_numbers(&scratch, 1500);
    scratch.manifest(
        "spouts: {in: {type: file, path: in.jsonl, format: json, fields: {n: int64}, rate: 200/s}}\n\
         bolts: {held: {type: shell, from: in, command: [python3, bolt.py], tick: 100ms, fields: {n: int64}}}\n\
         sinks: {out: {type: file, from: held, path: out.jsonl}}",
    );
    let arguments = ["run", "m.yaml", "--state-dir", "state"];
    let run =
        |fault: Option<String>| scratch.spawn_with_python(&arguments, fault.as_deref()).wait_unless_killed();
    let kills = STEPS.iter().filter(|step| run(Some(format!("kill:{step}:3"))).is_none()).count();
    run(None).unwrap().succeeds();
    let mut numbers = integers(&scratch.rows("out.jsonl"), "n");
    numbers.sort_unstable();
    assert!(kills >= 1 && numbers == Vec::from_iter(0..1500), "{} rows after {kills} kills", numbers.len());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs pystorm: run cargo xtask test"]
fn no_child_or_grandchild_outlives_kill_9() {
    let source = "
class Program(Bolt):
    def process(self, tup):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen(['sleep', '1000'])
        time.sleep(1000)";
    let scratch = numbers_through(source, "parallelism: 2, timeout: 1000s", 10);
    let mut run = scratch.spawn_with_python(&["run", "m.yaml"], None);
    let running = |program| scratch.processes().into_iter().filter(move |(_, it)| it.contains(program));
    run.wait_until("both children are stuck", |_| running("sleep 1000").count() == 2);
    let (_, guard) = running("orientstream-guard").next().unwrap();
    let folder = std::path::Path::new(guard.split("orientstream-guard").last().unwrap().trim());
    assert!(folder.is_dir());
    run.signal(Signal::KILL);
    wait_until("no process is left", || scratch.processes().is_empty());
    wait_until("the folder for its pid is gone", || !folder.exists());
}
