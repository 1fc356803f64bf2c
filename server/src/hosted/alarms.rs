//! What the server says of a topology: to its log, its store, its console and its webhook.

use orientstream_sidecar::{Event, Notice};

use super::Hosted;
use crate::api::{RaisedAlarm, word};
use crate::clock::unix_seconds;

pub const NOTICES_KEPT: usize = 200;
const LONGEST_MESSAGE: usize = 4096;
/// The server's own alarms. The others are a sidecar's.
pub const FAILED: &str = "topology_failed";
/// It is raised anew for each cause.
const HINDERED: &str = "workers_hindered";
pub const NO_SIDECAR: &str = "no_sidecar";

pub fn cut_short(text: String) -> String {
    text.char_indices().nth(LONGEST_MESSAGE).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

impl Hosted {
    /// Returns the message as it may be shown.
    pub fn notice(&self, kind: &str, message: &str) -> String {
        let mut state = self.state.lock();
        let message = cut_short(state.secrets.mask(message));
        let notice = Notice { at: unix_seconds(), kind: kind.to_owned(), message: message.clone() };
        if state.notices.len() >= NOTICES_KEPT {
            state.notices.pop_front();
        }
        state.notices.push_back(notice.clone());
        drop(state);
        self.services.log.write(Some(&self.name), kind, &message);
        let name = self.name.clone();
        self.services.write_later(move |store| store.add_notice(&name, &notice));
        message
    }

    pub(super) fn raise(&self, alarm: &str, message: &str) {
        let state = self.state.lock();
        let is_news = state
            .alarms
            .get(alarm)
            .is_none_or(|it| alarm == HINDERED && it.message != state.secrets.mask(message));
        drop(state);
        if is_news {
            let message = self.notice("alarm", message);
            self.services.call_webhook(Some(&self.name), "alarm", alarm, &message);
            let raised = RaisedAlarm { alarm: alarm.to_owned(), message, since: unix_seconds() };
            self.state.lock().alarms.insert(alarm.to_owned(), raised);
        }
    }

    pub(super) fn clear(&self, alarm: &str, message: &str) {
        if self.state.lock().alarms.remove(alarm).is_some() {
            let message = self.notice("cleared", message);
            self.services.call_webhook(Some(&self.name), "cleared", alarm, &message);
        }
    }

    /// A sidecar that has gone will never clear its alarms, and the next raises those that still hold.
    pub(super) fn clear_all_but(&self, kept: &[&str], why: &str) {
        let raised = Vec::from_iter(self.state.lock().alarms.keys().cloned());
        for alarm in raised.iter().filter(|alarm| !kept.contains(&alarm.as_str())) {
            self.clear(alarm, &format!("`{alarm}` is no longer watched, as {why}"));
        }
    }

    /// Takes one of its sidecar's events.
    pub(super) fn hear(&self, event: &Event) {
        self.echo.iter().for_each(|echo| echo(event));
        match event {
            Event::Alarm { alarm, message, .. } => self.raise(&word(alarm), message),
            Event::Cleared { alarm, .. } => self.clear(&word(alarm), &alarm.to_string()),
            // The server has said so itself, when it carried it out.
            Event::Redeployed { .. } => {}
            other => self.note_event(other),
        }
    }

    pub fn note_event(&self, event: &Event) {
        match event {
            Event::Warning { message, .. } => self.notice("warning", message),
            other => self.notice(&word(&serde_json::json!(other)["event"]), &other.to_string()),
        };
    }
}
