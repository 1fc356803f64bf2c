//! Endless seeded input for each job. No two records are the same.

use orientstream_datasets::{Dataset, Generator};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::job::{Job, MAX_DELAY_MS};

const FIRST_MS: i64 = 1_600_000_000_000;
const MS_BETWEEN_LINES: i64 = 40;
/// Longer than a window and the delay together.
const CLOSING_GAP_MS: i64 = 60_000;

pub struct Input {
    job: Job,
    random: ChaCha8Rng,
    sentences: Box<dyn Generator>,
    made: i64,
}

impl Input {
    pub fn new(job: Job, seed: u64) -> Self {
        let sentences = Dataset::Sentences.generator(seed, (job == Job::Windows).then_some(200));
        Self { job, random: ChaCha8Rng::seed_from_u64(seed), sentences, made: 0 }
    }

    /// The index of a spout, and a record for it.
    pub fn next(&mut self) -> (usize, String) {
        self.made += 1;
        match self.job {
            Job::WordCount => (0, format!("{} line{}", self.sentence(), self.made)),
            Job::Windows => {
                let time = self.now() - self.random.random_range(0..MAX_DELAY_MS);
                (0, json!({"time": time, "line": self.sentence(), "n": self.made}).to_string())
            }
            Job::Q3 => self.table_row(),
        }
    }

    /// A record to end any partition with. It closes every window.
    pub fn closing(&mut self) -> String {
        self.made += 1;
        match self.job {
            Job::WordCount => format!("line{}", self.made),
            Job::Windows => {
                json!({"time": self.now() + CLOSING_GAP_MS, "line": "", "n": self.made}).to_string()
            }
            Job::Q3 => json!({"n": self.made}).to_string(),
        }
    }

    fn now(&self) -> i64 {
        FIRST_MS + self.made * MS_BETWEEN_LINES
    }

    fn sentence(&mut self) -> String {
        let mut line = Vec::new();
        self.sentences.write_next(&mut line);
        String::from_utf8(line).unwrap()
    }

    /// In TPC-H's own data one item in two hundred reaches the aggregate and the leaders seldom change, so most
    /// faults would meet no output. Here most rows pass the filters, and prices rise.
    fn table_row(&mut self) -> (usize, String) {
        let (n, customer, order) = (self.made, self.made / 20, self.made / 4);
        let (spout, row) = if n % 20 == 1 {
            let segment = if self.random.random_ratio(3, 4) { "BUILDING" } else { "MACHINERY" };
            (0, json!({"c_custkey": customer, "c_mktsegment": segment}))
        } else if n % 4 == 0 {
            let (customer, date) = (self.key_near(customer), self.day_of_march(1..=17));
            (
                1,
                json!({"o_orderkey": order, "o_custkey": customer, "o_orderdate": date, "o_shippriority": n % 3}),
            )
        } else {
            let price = format!("{}.{:02}", 100 + n + self.random.random_range(0..=n), n % 100);
            let discount = format!("0.{:02}", self.random.random_range(0..=10));
            let (order, date) = (self.key_near(order), self.day_of_march(13..=31));
            (
                2,
                json!({"l_orderkey": order, "l_extendedprice": price, "l_discount": discount, "l_shipdate": date, "n": n}),
            )
        };
        (spout, row.to_string())
    }

    /// A key that is recent, or yet to come, or was stored many faults ago.
    fn key_near(&mut self, latest: i64) -> i64 {
        let earliest = if self.random.random_ratio(1, 3) { 0 } else { (latest - 10).max(0) };
        self.random.random_range(earliest..latest + 10)
    }

    fn day_of_march(&mut self, days: std::ops::RangeInclusive<u32>) -> String {
        format!("1995-03-{:02}", self.random.random_range(days))
    }
}
