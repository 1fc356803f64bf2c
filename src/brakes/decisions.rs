//! Stored decisions as text.

use chrono::DateTime;
use orientstream_predictor::{Candidate, Interval, Rejection};
use orientstream_sidecar::{Event, StoredDecision, Verdict};
use orientstream_spec::units::{show_bytes, show_rate, show_seconds};

pub fn in_brief(StoredDecision { id, recorded_at, status, decision, measured }: &StoredDecision) -> String {
    let time = DateTime::from_timestamp(*recorded_at, 0).unwrap_or_default();
    let outcome = measured.map(|measured| {
        let verdict = match measured.verdict {
            Some(Verdict::AsPredicted) => "; as predicted",
            Some(Verdict::Missed) => "; outside the predicted intervals",
            Some(Verdict::Hurt) => "; it did harm",
            None => "",
        };
        format!(
            "\n    {}{verdict}",
            Event::Measured { at_seconds: 0.0, measured, predicted: decision.predicted }
        )
    });
    format!("{id}  {status}  {time}\n    {decision}{}", outcome.unwrap_or_default())
}

pub fn in_full(stored: &StoredDecision) -> String {
    let (decision, mut text) = (&stored.decision, in_brief(stored));
    if !decision.candidates.is_empty() {
        text += "\nCandidates, with their 90% intervals:";
    }
    for Candidate { configuration, prediction, rejection, .. } in &decision.candidates {
        let changes = decision.from.changes_to(configuration).join(", ");
        let fate = match rejection {
            _ if *configuration == decision.to => "chosen",
            Some(rejection) => why(*rejection),
            None => "would do, but is no cheaper",
        };
        text += &format!(
            "\n  {}: {fate}\n      capacity {}, p99 {}, cores {}, memory {}",
            if changes.is_empty() { "no change" } else { &changes },
            range(prediction.throughput, show_rate),
            range(prediction.latency_seconds, show_seconds),
            range(prediction.cores, |cores| format!("{cores:.2}")),
            range(prediction.memory_bytes, |bytes| show_bytes(bytes as u64)),
        );
    }
    text
}

fn range(Interval { low, high, .. }: Interval, show: fn(f64) -> String) -> String {
    format!("{}–{}", show(low), show(high))
}

fn why(rejection: Rejection) -> &'static str {
    match rejection {
        Rejection::Memory => "too little memory",
        Rejection::Headroom => "too little to spare",
        Rejection::Throughput => "might not keep up",
        Rejection::Latency => "might miss the latency SLO",
        Rejection::LikeOneThatFellBehind => "like others that fell behind",
        Rejection::LikeOneThatWasSlow => "like others that were too slow",
        Rejection::LikeOneThatWasRolledBack => "like one that was rolled back",
    }
}
