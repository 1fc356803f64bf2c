//! What operators with a time to live share.

use std::time::Duration;

/// How often expired state is freed while no records come.
pub fn sweep_interval(ttl: Duration) -> Duration {
    (ttl / 4).clamp(Duration::from_millis(50), Duration::from_secs(10))
}
