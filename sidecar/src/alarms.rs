//! Troubles that no redeploy mends. Each is raised once it has lasted, and clears once it has long been gone.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Event;

const SAMPLES_TO_CLEAR: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alarm {
    SloBroken,
    OutOfReach,
    WastefulPin,
    Skew,
    SlowService,
    ModelWrong,
    ServiceFailing,
    Starved,
    OutOfMemory,
    FaultyFigure,
    RedeployFailed,
    WorkersHindered,
}

impl Alarm {
    /// The samples in a row that must show it.
    fn lasting(self) -> u32 {
        match self {
            Self::FaultyFigure | Self::RedeployFailed | Self::WorkersHindered => 1,
            Self::WastefulPin => 300,
            Self::ModelWrong => 10,
            _ => 3,
        }
    }
}

/// What is true again once it has cleared.
impl fmt::Display for Alarm {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::SloBroken => "p99 is within the SLO",
            Self::OutOfReach => "the SLO is within reach",
            Self::WastefulPin => "the pinned executors are needed",
            Self::Skew => "skew no longer limits the topology",
            Self::SlowService => "the service keeps up",
            Self::ModelWrong => "the model fits",
            Self::ServiceFailing => "the service answers",
            Self::Starved => "input is being read",
            Self::OutOfMemory => "memory is within its limit",
            Self::FaultyFigure => "every figure is being measured",
            Self::RedeployFailed => "no redeploy is failing",
            Self::WorkersHindered => "the workers are as they were asked for",
        })
    }
}

#[derive(Default)]
struct Episode {
    last_seen: u64,
    streak: u32,
    is_raised: bool,
    message: String,
}

#[derive(Default)]
pub(crate) struct Alarms {
    samples: u64,
    episodes: BTreeMap<Alarm, Episode>,
}

impl Alarms {
    /// Takes one sample's troubles, each with its message, and returns what has been raised or has cleared.
    pub fn review(&mut self, troubles: Vec<(Alarm, String)>, at_seconds: f64) -> Vec<Event> {
        self.samples += 1;
        let mut events = Vec::new();
        for (alarm, message) in troubles {
            let episode = self.episodes.entry(alarm).or_default();
            episode.streak = match self.samples - episode.last_seen {
                0 => episode.streak,
                1 => episode.streak + 1,
                _ => 1,
            };
            episode.last_seen = self.samples;
            // Its causes have nothing to do with each other, so one must not hide the next.
            let has_new_cause = alarm == Alarm::WorkersHindered && message != episode.message;
            if (!episode.is_raised || has_new_cause) && episode.streak >= alarm.lasting() {
                (episode.is_raised, episode.message) = (true, message.clone());
                events.push(Event::Alarm { at_seconds, alarm, message });
            }
        }
        let gone = self.episodes.extract_if(.., |_, it| self.samples - it.last_seen >= SAMPLES_TO_CLEAR);
        events.extend(
            gone.filter(|(_, it)| it.is_raised).map(|(alarm, _)| Event::Cleared { at_seconds, alarm }),
        );
        events
    }
}
