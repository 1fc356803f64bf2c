//! Posts each alarm, and its clearing, to a URL. A slow receiver holds nothing up.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::Uri;

use crate::client::agent;
use crate::clock::unix_seconds;
use crate::log::Log;

const MOST_WAITING: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(10);
/// Before each attempt.
const PAUSES: [u64; 5] = [0, 1, 4, 15, 60];

pub struct Webhook {
    queue: SyncSender<Value>,
    log: Log,
}

impl Webhook {
    /// The URL is often the secret itself, so no message has it.
    pub fn start(url: &str, log: Log) -> Result<Self, String> {
        let url = url.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.ok_or("the webhook must be an http:// or https:// URL")?;
        let (agent, (queue, waiting)) = (agent(&url, None, PATIENCE), sync_channel::<Value>(MOST_WAITING));
        std::thread::spawn(move || {
            for body in waiting {
                let mut why = String::new();
                let is_delivered = PAUSES.into_iter().any(|pause| {
                    std::thread::sleep(Duration::from_secs(pause));
                    let answer = agent.post(&url).content_type("application/json").send(body.to_string());
                    why = answer
                        .as_ref()
                        .map_or("it cannot be reached".into(), |it| format!("it answers {}", it.status()));
                    answer.is_ok_and(|answer| answer.status().is_success())
                });
                if !is_delivered {
                    log.write(
                        body["topology"].as_str(),
                        "warning",
                        &format!("the webhook missed an alarm: {why}"),
                    );
                }
            }
        });
        Ok(Self { queue, log })
    }

    /// `event` is `alarm` or `cleared`.
    pub fn send(&self, topology: Option<&str>, event: &str, alarm: &str, message: &str) {
        // Chat services show `text`, and read these three characters as markup.
        let text = format!("{} {event}: {message}", topology.unwrap_or("OrientStream"));
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body = json!({
            "at": unix_seconds(), "topology": topology, "event": event, "alarm": alarm, "message": message, "text": text,
        });
        if self.queue.try_send(body).is_err() {
            self.log.write(topology, "warning", "the webhook missed an alarm: too many are waiting for it");
        }
    }
}
