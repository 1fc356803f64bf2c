//! A spout's `rate`: one rate, steps, or a recorded trace.

use orientstream_spec::manifest::{Node, PathSetting, Period, Problems, Rate, Setting, Value, mismatch};
use orientstream_spec::settings;

use super::schedule::Schedule;
use crate::input::read_text;
use crate::plan::Site;

const MAX_TRACE_BYTES: usize = 16 << 20;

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
                let loads = match read_text(&path, MAX_TRACE_BYTES) {
                    Ok(_) if !(0.0..=1e9).contains(scale) => {
                        Err("its `scale` is not between 0 and 1e9".to_owned())
                    }
                    Ok(table) => read_loads(&table),
                    Err(error) => Err(error.to_string()),
                };
                match loads {
                    Ok(loads) => Some(Schedule::new(
                        loads.into_iter().map(|load| (step.0.as_secs_f64(), load * scale)),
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

/// Rows above the first number are titles and headers.
fn read_loads(table: &str) -> Result<Vec<f64>, String> {
    let mut loads = Vec::new();
    let rows = table.trim_start_matches('\u{feff}').lines().enumerate();
    for (index, row) in rows.filter(|(_, row)| !row.trim_matches([',', ';', '\t', ' ']).is_empty()) {
        let separator = ['\t', ';'].into_iter().find(|separator| row.contains(*separator)).unwrap_or(',');
        let row = row.trim_end().trim_end_matches(separator);
        let cell = match row.strip_suffix('"') {
            Some(quoted) => quoted.rsplit('"').next(),
            None => row.rsplit(separator).next(),
        };
        let cell = cell.unwrap_or_default().trim();
        let plain = if separator == ';' { cell.replace(',', ".") } else { cell.to_owned() };
        match plain.parse::<f64>() {
            Ok(load) if (0.0..=1e12).contains(&load) => loads.push(load),
            Err(_) if loads.is_empty() && !cell.starts_with(|first: char| first.is_ascii_digit()) => {}
            _ => return Err(format!("line {} ends in `{cell}`, which is not a load", index + 1)),
        }
    }
    if loads.is_empty() { Err("it has no numbers".to_owned()) } else { Ok(loads) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_reads_the_same_however_it_was_saved() {
        for table in [
            "t,v\n1,10\n2,2.5\n",
            "\u{feff}Load\r\nt;v\r\n1;10\r\n;\r\n2;2,5\r\n",
            "\"1\",\"10\"\n\"2\",\"2.5\"",
        ] {
            assert_eq!(read_loads(table), Ok(vec![10.0, 2.5]), "{table}");
        }
        assert_eq!(read_loads("v\n1\nn/a\n").unwrap_err(), "line 3 ends in `n/a`, which is not a load");
    }
}
