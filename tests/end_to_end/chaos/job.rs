//! The jobs: manifests of `topologies/`, with topics in place of their files. Each also copies its input to a
//! topic, where a record that is lost or repeated cannot hide in a sum.

use std::fmt;

pub const MOST_EXECUTORS: u32 = 5;
pub const PARTITIONS: i32 = 3;
pub const MAX_DELAY_MS: i64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    WordCount,
    Windows,
    Q3,
}

impl fmt::Display for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl Job {
    pub const ALL: [Self; 3] = [Self::WordCount, Self::Windows, Self::Q3];

    pub fn name(self) -> &'static str {
        match self {
            Self::WordCount => "word-count",
            Self::Windows => "word-count-windowed",
            Self::Q3 => "tpch-q3",
        }
    }

    pub fn spouts(self) -> &'static [&'static str] {
        match self {
            Self::WordCount | Self::Windows => &["sentences"],
            Self::Q3 => &["customer", "orders", "lineitem"],
        }
    }

    /// The bolts whose rows are written. Q3's ten rows alone would show little of its state.
    pub fn results(self) -> &'static [&'static str] {
        match self {
            Self::WordCount | Self::Windows => &["counts"],
            Self::Q3 => &["revenues", "top"],
        }
    }

    /// The topic of a spout, of a result, or of `copy`.
    pub fn topic(self, id: &str) -> String {
        format!("{self}.{id}")
    }

    /// Unless it resumes a tuned configuration, each component starts with `executors`.
    pub fn manifest(self, brokers: &str, executors: u32) -> String {
        let path = format!("{}/topologies/{self}.yaml", env!("CARGO_MANIFEST_DIR"));
        let original = std::fs::read_to_string(path).unwrap();
        let kafka = |id| format!("type: kafka, brokers: '{brokers}', topic: {}", self.topic(id));
        let parallelism = format!("parallelism: {{min: 1, max: {MOST_EXECUTORS}, start: {executors}}}");
        let (mut manifest, mut spouts) = (String::new(), self.spouts().iter());
        for line in original.lines().take_while(|line| *line != "sinks:") {
            let keys = match line.trim() {
                "type: file" => {
                    let spout = spouts.next().unwrap();
                    format!("{}\nraw: {spout}_record\n{parallelism}", kafka(spout).replace(", ", "\n"))
                }
                // A partition that seemed idle would make records late, and the answer depend on timing.
                "max_delay: 1s" => format!("  max_delay: {MAX_DELAY_MS}ms\n  idle_after: 1h"),
                key if key.starts_with("type: ") && key != "type: top_n" => format!("{key}\n{parallelism}"),
                key if key.starts_with("path: ") => continue,
                _ => {
                    manifest += &format!("{line}\n");
                    continue;
                }
            };
            manifest.extend(keys.lines().map(|key| format!("    {key}\n")));
        }
        manifest += "sinks:\n";
        for spout in self.spouts() {
            manifest += &format!("  copy_{spout}: {{{}, from: {spout}, format: raw}}\n", kafka("copy"));
        }
        for bolt in self.results() {
            manifest += &format!("  out_{bolt}: {{{}, from: {bolt}, {parallelism}}}\n", kafka(bolt));
        }
        manifest
            + "guarantee: exactly_once\ncheckpoints: {interval: 100ms}\nblocks: {interval: 40ms}\n\
               tuning: {limits: {threads: 3}}\n"
    }
}
