//! Asks the service until it gives an answer about the record. An outage is never taken for one.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use orientstream_runtime::{Context, Failure, Output, Stop};
use orientstream_spec::units::{show_bytes, show_seconds};
use ureq::http::header::RETRY_AFTER;
use ureq::http::{HeaderMap, Response};
use ureq::unversioned::transport::DefaultConnector;
use ureq::{Agent, Body, Error};

use super::pacer::Pacer;
use super::resolver::CachingResolver;
use super::url::Template;
use crate::alarm::{Alarm, Wait};
use crate::http::agent_config;

const MAX_REPLY_BYTES: u64 = 1 << 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
/// A mistaken `Retry-After` must not stop the stream for days.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// There are never more connections than executors, and none should be closed for want of room.
const IDLE_CONNECTIONS: usize = 4096;

/// Shared by a lookup's executors, so that connections outlive a redeploy.
pub struct Service {
    agent: Agent,
    headers: HeaderMap,
    timeout: Duration,
    /// The URL as written, in which secrets can still be found and masked.
    name: String,
    pacer: Arc<Pacer>,
    /// It belongs to an optional query.
    gives_way: bool,
    alarm: Alarm,
    abort: Stop,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Found(Arc<[u8]>),
    Absent,
    /// The record is a dead letter, for this reason.
    Refused(String),
}

enum Attempt {
    Answered(Reply),
    /// The service is in this trouble.
    Failed(String),
    /// The connection broke, which a server may do to an idle one at any moment.
    Disconnected(String),
}

impl Service {
    pub fn new(
        url: &Template,
        headers: HeaderMap,
        timeout: Duration,
        (pacer, gives_way): (Arc<Pacer>, bool),
        context: &Context,
    ) -> Self {
        let config = agent_config(&url.host, timeout)
            .max_idle_connections(IDLE_CONNECTIONS)
            .max_idle_connections_per_host(IDLE_CONNECTIONS)
            .build();
        Self {
            agent: Agent::with_parts(config, DefaultConnector::default(), CachingResolver::default()),
            headers,
            timeout,
            name: url.written.clone(),
            pacer,
            gives_way,
            alarm: Alarm::new(context, url.written.clone()),
            abort: context.abort.clone(),
        }
    }

    pub fn get(&self, url: &str, out: &mut Output) -> Result<Reply, Failure> {
        let mut backoff = FIRST_BACKOFF;
        let mut outage: Option<Wait> = None;
        while self.pacer.await_turn(&self.abort, self.gives_way) {
            let began = Instant::now();
            let trouble = match self.attempt(url)? {
                Attempt::Answered(reply) => {
                    outage.into_iter().for_each(Wait::over);
                    return Ok(reply);
                }
                Attempt::Disconnected(_) if outage.is_none() => None,
                Attempt::Failed(trouble) | Attempt::Disconnected(trouble) => Some(trouble),
            };
            out.count_retry();
            let outage = outage.get_or_insert_with(|| self.alarm.wait(began));
            if let Some(trouble) = trouble {
                outage.raise(&trouble);
            }
            self.abort.sleep(jittered(backoff));
            backoff = LONGEST_BACKOFF.min(2 * backoff);
        }
        Err(Failure::new(format!("gave up waiting for {}", self.name)))
    }

    fn attempt(&self, url: &str) -> Result<Attempt, Failure> {
        let request = self
            .headers
            .iter()
            .fold(self.agent.get(url), |request, (name, value)| request.header(name, value));
        let mut response = match request.call() {
            Ok(response) => response,
            Err(error) => return Ok(self.judge(error)),
        };
        // A connection is used again only once its body has been read, whatever the status.
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        let status = response.status();
        Ok(match status.as_u16() {
            200..=299 => body
                .map_or_else(|error| self.judge(error), |body| Attempt::Answered(Reply::Found(body.into()))),
            404 => Attempt::Answered(Reply::Absent),
            401 | 403 | 407 => {
                let name = &self.name;
                return Err(Failure::new(format!(
                    "{name} answers {status}; check the credentials in `headers` or `url`"
                )));
            }
            408 | 429 | 500.. => {
                retry_after(&response).inspect(|pause| self.pacer.pause(*pause));
                Attempt::Failed(format!("answers {status}"))
            }
            300..=399 => refused(format!("the service answers {status}, and redirects are not followed")),
            _ => refused(format!("the service answers {status}")),
        })
    }

    fn judge(&self, error: Error) -> Attempt {
        match error {
            Error::BodyExceedsLimit(_) => {
                refused(format!("the reply is larger than {}", show_bytes(MAX_REPLY_BYTES)))
            }
            Error::LargeResponseHeader(_, limit) => {
                refused(format!("the reply's headers are larger than {}", show_bytes(limit as u64)))
            }
            Error::Http(error) => refused(format!("the record makes no valid URL: {error}")),
            Error::Timeout(_) => Attempt::Failed(format!(
                "does not answer within {}",
                show_seconds(self.timeout.as_secs_f64())
            )),
            Error::Io(error) => Attempt::Disconnected(format!("cannot be reached: {error}")),
            error => Attempt::Failed(format!("cannot be reached: {error}")),
        }
    }
}

fn refused(reason: String) -> Attempt {
    Attempt::Answered(Reply::Refused(reason))
}

/// The pause that the service asks for, in seconds or until a date.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).to_std().ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date).map(|pause| pause.min(LONGEST_PAUSE))
}

/// Between half of `backoff` and all of it, so that executors do not come back together.
fn jittered(backoff: Duration) -> Duration {
    backoff.mul_f64(0.5 + (RandomState::new().hash_one(()) % 512) as f64 / 1024.0)
}
