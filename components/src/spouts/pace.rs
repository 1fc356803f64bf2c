//! A spout's `rate`: one rate, steps, or a recorded trace.

use orientstream_spec::manifest::{Node, PathSetting, Period, Problems, Rate, Setting, Value, mismatch};
use orientstream_spec::settings;

use super::schedule::Schedule;
use crate::input::read_trace;
use crate::plan::Site;

settings! {
    /// One step of a load.
    pub struct Step {
        /// How long it lasts.
        r#for: Period,
        /// Its rate.
        at: Rate,
    }
}

settings! {
    /// A recorded load.
    pub struct Trace {
        /// A table whose last column is the load.
        trace: PathSetting,
        /// How long each row lasts.
        step: Period = "1s",
        /// Records a second for each unit of load.
        scale: f64 = "1",
    }
}

#[derive(Clone, Debug)]
pub enum Pace {
    Steady(Rate),
    Steps(Vec<Step>),
    Trace(Trace),
}

impl Setting for Pace {
    fn expects() -> String {
        "a rate above 0 such as `500/s`, a list of `{for, at}` steps, or `{trace, step, scale}`".to_owned()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        let pace = match &node.value {
            Value::Map(_) if node.get("trace").is_some() => Pace::Trace(Trace::read(node, key, problems)?),
            Value::Map(_) | Value::List(_) => Pace::Steps(Vec::read(node, key, problems)?),
            _ => Pace::Steady(Rate::read(node, key, problems)?),
        };
        match &pace {
            Pace::Steady(Rate(0.0)) => mismatch(node, key, problems),
            Pace::Steps(steps) if steps.is_empty() => mismatch(node, key, problems),
            _ => Some(pace),
        }
    }
}

impl Pace {
    pub fn schedule(&self, site: &mut Site) -> Option<Schedule> {
        match self {
            _ if site.is_led() => None,
            Pace::Steady(rate) => Some(Schedule::new([(f64::INFINITY, rate.0)])),
            Pace::Steps(steps) => {
                Some(Schedule::new(steps.iter().map(|step| (step.r#for.0.as_secs_f64(), step.at.0))))
            }
            Pace::Trace(Trace { trace, step, scale }) => {
                let path = trace.resolve(site.folder).unwrap_or_default();
                site.uses_file(Some(path.clone()), trace.place, false);
                let loads = match read_trace(&path) {
                    Ok(_) if !(0.0..=1e9).contains(scale) => {
                        Err("its `scale` is not between 0 and 1e9".to_owned())
                    }
                    rows => rows,
                };
                match loads {
                    Ok(loads) => Some(Schedule::new(
                        loads.into_iter().map(|row| (step.0.as_secs_f64(), row.load * scale)),
                    )),
                    Err(why) => {
                        let message = format!("cannot use the trace {}: {why}", path.display());
                        site.refuse(
                            trace.place,
                            &message,
                            "a trace is a table with a number, 0 or more, last on each row",
                        )
                    }
                }
            }
        }
    }
}
