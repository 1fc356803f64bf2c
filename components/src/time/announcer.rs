//! Tells the operators downstream of each rise of a watermark, and of idleness.

use std::time::Instant;

use orientstream_runtime::{Output, Watermark};

/// What has been said in this run.
pub struct Announcer {
    sent: i64,
    pub sent_idle: bool,
}

impl Default for Announcer {
    fn default() -> Self {
        Self { sent: i64::MIN, sent_idle: false }
    }
}

impl Announcer {
    /// A call sends one watermark, so idleness that follows a last rise waits for a tick.
    pub fn send(&mut self, watermark: i64, idle: bool, out: &mut Output) {
        if watermark > self.sent || (self.sent_idle && !idle) {
            out.set_watermark(Watermark::At(watermark));
            (self.sent, self.sent_idle) = (watermark, false);
            if idle {
                out.wake_at(Instant::now());
            }
        } else if idle && !std::mem::replace(&mut self.sent_idle, true) {
            out.set_watermark(Watermark::Idle);
        }
    }
}
