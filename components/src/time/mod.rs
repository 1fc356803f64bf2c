//! Time: the stages that give a stream its watermarks, and what happens to records that come behind them.

mod announcer;
mod clock;
mod late;
mod partition;
mod progress;
mod stage;

use std::time::Duration;

pub use announcer::Announcer;
pub use clock::ProcessingTime;
pub use late::{LATE, LateRecords, RowWatermarks};
pub use stage::{EventTime, add_event_time};

/// Instants lie in the years 0 to 9999 and spans are cut to this, so no sum of a few of them overflows.
pub const LONGEST_SPAN: i64 = 1000 * 365 * 86_400 * 1_000_000;

pub fn micros(span: Duration) -> i64 {
    span.as_micros().min(LONGEST_SPAN as u128) as i64
}

pub fn wall_clock() -> i64 {
    chrono::Utc::now().timestamp_micros()
}

/// Exactly, in the largest unit that divides it. The facets of state store this text.
pub fn show_span(micros: i64) -> String {
    let units = [("h", 3_600_000_000), ("m", 60_000_000), ("s", 1_000_000), ("ms", 1000)];
    match units.into_iter().find(|(_, unit)| micros % unit == 0) {
        _ if micros == 0 => "0s".to_owned(),
        Some((name, unit)) => format!("{}{name}", micros / unit),
        None => format!("{micros}us"),
    }
}

fn show_instant(micros: i64) -> String {
    let instant = chrono::DateTime::from_timestamp_micros(micros);
    instant.map_or(micros.to_string(), |it| it.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true))
}
