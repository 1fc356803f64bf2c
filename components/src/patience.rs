//! Repeats a request to an outside service for as long as an outage lasts.

use std::time::{Duration, Instant};

use orientstream_runtime::{Context, Failure, Stop};

use crate::alarm::{Alarm, LONG_WAIT, Wait};
use crate::awaited::Awaited;

const PAUSE: Duration = Duration::from_millis(20);

pub enum Setback {
    /// Another attempt may succeed.
    Passing(String),
    Final(Failure),
}

pub struct Patience {
    pub alarm: Alarm,
    pub abort: Stop,
    pub service: String,
}

impl Patience {
    /// `service` is such as "Kafka at localhost:9092".
    pub fn new(service: String, context: &Context) -> Self {
        // A committer lies in `keeping`, and must not keep itself alive.
        let alarm = Alarm::new(&Context { keeping: None, ..context.clone() }, service.clone());
        Self { alarm, abort: context.abort.clone(), service }
    }

    /// `trouble` follows the service's name.
    pub fn retry<T>(
        &self,
        trouble: &str,
        mut attempt: impl FnMut() -> Result<T, Setback>,
    ) -> Result<T, Failure> {
        let (began, _awaited) = (Instant::now(), Awaited::new(self.service.clone()));
        let mut outage: Option<Wait> = None;
        loop {
            let why = match attempt() {
                Ok(done) => {
                    outage.into_iter().for_each(Wait::over);
                    return Ok(done);
                }
                Err(Setback::Final(failure)) => return Err(failure),
                Err(Setback::Passing(why)) => why,
            };
            if began.elapsed() >= LONG_WAIT {
                outage.get_or_insert_with(|| self.alarm.wait(began)).raise(&format!("{trouble}: {why}"));
            }
            if !self.abort.sleep(if outage.is_some() { 10 * PAUSE } else { PAUSE }) {
                return Err(Failure::new(format!("gave up, as {} {trouble}: {why}", self.service)));
            }
        }
    }
}
