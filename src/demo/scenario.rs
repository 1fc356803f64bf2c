//! The demo's topology and its load.

use std::time::Duration;

use serde_json::json;

use super::Part;
use super::service::DELAY;

/// Each step's share of the time, and its log records a second.
const LOAD: [(f64, f64); 6] =
    [(0.15, 400.0), (0.15, 2500.0), (0.2, PEAK), (0.15, 2500.0), (0.15, 800.0), (0.2, 400.0)];
const PEAK: f64 = 8000.0;
/// The share of errors in the `logs` data set.
const ERRORS: f64 = 0.08;
/// The load at which a fixed configuration is sized, which leaves room for a request's own overhead.
const UTILISATION: f64 = 0.8;
pub const SLO: Duration = Duration::from_secs(1);
pub const LOOKUP: &str = "owner";

/// The manifest for a `fixed` configuration, or for the tuner.
pub fn manifest(fixed: Option<Part>, port: u16, duration: Duration) -> String {
    let needed = PEAK * ERRORS * DELAY.as_secs_f64();
    let (parallelism, interval) = match fixed {
        None => (json!({"min": 1, "max": 64}), "auto"),
        Some(Part::Hand) => (json!(2 * needed.ceil() as u32), "1ms"),
        Some(_) => (json!((needed / UTILISATION).ceil() as u32), "auto"),
    };
    let steps = LOAD.map(|(share, rate)| json!({"for": format!("{:.3}s", share * duration.as_secs_f64()), "at": format!("{rate}/s")}));
    json!({
        "version": 1,
        "name": "demo",
        "slo": {"latency": format!("{}ms", SLO.as_millis())},
        "blocks": {"interval": interval},
        "spouts": {"logs": {"type": "generator", "dataset": "logs", "rate": steps}},
        "bolts": {
            "errors": {"type": "filter", "from": "logs", "where": "severity = 'error'"},
            LOOKUP: {
                "type": "http_lookup",
                "from": "errors",
                "url": format!("http://127.0.0.1:{port}/owners/{{code}}"),
                "fields": {"owner": "string"},
                "parallelism": parallelism,
            },
            "counts": {"type": "aggregate", "from": LOOKUP, "group_by": ["owner"], "compute": {"errors": "count(*)"}},
        },
        "sinks": {"out": {"type": "count", "from": "counts"}},
    })
    .to_string()
}
