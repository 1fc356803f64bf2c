//! Tells the user of an outage once when it starts and once when it ends, however many executors meet it.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Stall};
use orientstream_spec::units::show_seconds;
use parking_lot::Mutex;

/// A service that fails now and then raises no more than one alarm in this time.
const QUIET: Duration = Duration::from_secs(60);
/// A wait this long is an outage, and is reported even in the quiet time.
pub const LONG_WAIT: Duration = Duration::from_secs(3);

pub struct Alarm {
    context: Context,
    /// Such as "Kafka at localhost:9092".
    service: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: usize,
    /// When the outage that has been reported began.
    outage: Option<Instant>,
    last_raised: Option<Instant>,
}

impl Alarm {
    pub fn new(context: &Context, service: String) -> Self {
        Self { context: context.clone(), service, state: Mutex::default() }
    }

    /// Notes that the caller has been waiting for the service since `since`.
    pub fn wait(&self, since: Instant) -> Wait<'_> {
        self.state.lock().waiting += 1;
        Wait { alarm: self, since, stall: OnceLock::new() }
    }
}

/// One caller's wait. Dropping it without [`Wait::over`] gives up, and announces no recovery.
pub struct Wait<'a> {
    alarm: &'a Alarm,
    since: Instant,
    stall: OnceLock<Stall>,
}

impl Wait<'_> {
    /// `trouble` follows the service's name.
    pub fn raise(&self, trouble: &str) {
        let Alarm { context, service, state } = self.alarm;
        self.stall.get_or_init(|| context.stalls.begin());
        let mut state = state.lock();
        let quiet = state.last_raised.is_some_and(|raised| raised.elapsed() < QUIET);
        if state.outage.is_none() && (!quiet || self.since.elapsed() >= LONG_WAIT) {
            (state.outage, state.last_raised) = (Some(self.since), Some(Instant::now()));
            context.warn(&format!("{service} {trouble}; the stream waits, and nothing is lost"));
        }
    }

    /// The service has answered. The last caller to learn so ends the alarm.
    pub fn over(self) {
        let Alarm { context, service, state } = self.alarm;
        let mut state = state.lock();
        if state.waiting == 1
            && let Some(began) = state.outage.take()
        {
            context.warn(&format!(
                "{service} answers again, after {}",
                show_seconds(began.elapsed().as_secs_f64())
            ));
        }
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.alarm.state.lock().waiting -= 1;
    }
}
