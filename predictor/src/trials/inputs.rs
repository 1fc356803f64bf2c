//! Turns a scenario into numbers, in the same way for as long as a model lives.

use std::collections::{BTreeMap, BTreeSet};

use orientstream_spec::units::{parse_bytes, parse_duration, parse_rate};
use serde::{Deserialize, Serialize};

use super::Scenario;

const MOST_CATEGORIES: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Param {
    /// A size, count or duration. The ends are as they were written.
    Amount {
        mean: f64,
        ends: [String; 2],
    },
    Category(Vec<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Inputs {
    params: BTreeMap<String, Param>,
    /// Those whose parallelism was varied.
    pub operators: Vec<String>,
}

/// As a plain number, a duration, a rate and a size.
fn readings(text: &str) -> [Option<f64>; 4] {
    let duration = parse_duration(text).map(|it| it.as_secs_f64());
    [text.trim().parse().ok(), duration, parse_rate(text), parse_bytes(text).map(|it| it as f64)]
}

fn amount(text: &str) -> Option<f64> {
    readings(text).into_iter().flatten().next().filter(|value| (0.0..1e30).contains(value))
}

fn unit(text: &str) -> Option<usize> {
    amount(text).and(readings(text).iter().position(Option::is_some))
}

pub(super) fn executors(scenario: &Scenario, operator: &str) -> f64 {
    f64::from(scenario.configuration.parallelism.get(operator).copied().unwrap_or(1).max(1))
}

impl Inputs {
    pub fn of<'a>(scenarios: impl Iterator<Item = &'a Scenario>) -> Self {
        let mut values: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
        let mut widths: BTreeMap<&String, BTreeSet<u32>> = BTreeMap::new();
        for Scenario { params, configuration, .. } in scenarios {
            params.iter().for_each(|(name, value)| _ = values.entry(name).or_default().insert(value));
            configuration
                .parallelism
                .iter()
                .for_each(|(id, it)| _ = widths.entry(id).or_default().insert(*it));
        }
        let params = values.into_iter().filter(|(_, values)| values.len() > 1).map(|(name, values)| {
            let param = match values.iter().map(|value| amount(value)).sum::<Option<f64>>() {
                Some(sum) if sum > 0.0 => {
                    let mut rising = Vec::from_iter(values);
                    rising.sort_by_key(|value| amount(value).map(f64::to_bits));
                    Param::Amount {
                        mean: sum / rising.len() as f64,
                        ends: [0, rising.len() - 1].map(|at| rising[at].clone()),
                    }
                }
                _ => Param::Category(values.into_iter().take(MOST_CATEGORIES).cloned().collect()),
            };
            (name.clone(), param)
        });
        let varied = widths.into_iter().filter(|(_, widths)| widths.len() > 1);
        Self { params: params.collect(), operators: varied.map(|(id, _)| id.clone()).collect() }
    }

    pub fn param_names(&self) -> impl Iterator<Item = &String> {
        self.params.keys()
    }

    /// Says what it would understand, if it does not understand `value`.
    pub fn check_param(&self, name: &str, value: &str) -> Result<(), String> {
        match self.params.get(name) {
            Some(Param::Amount { ends, .. }) if ends.iter().all(|end| unit(end) != unit(value)) => {
                Err(format!("an amount, such as {}", ends.join(" or ")))
            }
            Some(Param::Category(known)) if known.iter().all(|it| it != value) => Err(known.join(" or ")),
            _ => Ok(()),
        }
    }

    /// Each param that is outside what was measured, with that range.
    pub fn exceeded<'a>(&'a self, scenario: &'a Scenario) -> impl Iterator<Item = String> + 'a {
        self.params.iter().filter_map(|(name, param)| {
            let (Param::Amount { ends: [low, high], .. }, value) = (param, scenario.params.get(name)?) else {
                return None;
            };
            (!(amount(low)..=amount(high)).contains(&amount(value)))
                .then(|| format!("`{name}` from {low} to {high}"))
        })
    }

    /// What work and state may grow with. Each is about 1 on average, as is a parameter that is not known.
    pub fn drivers(&self, scenario: &Scenario) -> Vec<f64> {
        let mut drivers = vec![f64::from(scenario.origin == Scenario::LIVE)];
        for (name, param) in &self.params {
            let value = scenario.params.get(name);
            match param {
                Param::Amount { mean, .. } => {
                    drivers.push(value.and_then(|it| amount(it)).map_or(1.0, |it| it / mean))
                }
                Param::Category(known) => drivers.extend(known.iter().map(|it| f64::from(value == Some(it)))),
            }
        }
        drivers
    }

    pub fn features(&self, scenario: &Scenario) -> Vec<f64> {
        let Scenario { rate, configuration, machine, .. } = scenario;
        let mut features = vec![*rate, configuration.queue_bytes as f64];
        features.extend([configuration.threads, configuration.workers, machine.cores].map(f64::from));
        features.extend(self.operators.iter().map(|id| executors(scenario, id)));
        features.extend(self.drivers(scenario));
        features
    }
}
