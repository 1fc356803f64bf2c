//! What a client says about its connections, and which of that no retry will mend.

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

/// Keeps a client's last complaint, which says more than the timeout that follows it.
#[derive(Default)]
pub struct LastError(Mutex<Option<Complaint>>);

pub struct Complaint {
    pub text: String,
    /// The cluster and we do not accept each other's credentials.
    pub is_denial: bool,
}

impl LastError {
    pub fn take_complaint(&self) -> Option<Complaint> {
        self.0.lock().take()
    }

    pub fn take(&self) -> Option<String> {
        self.take_complaint().map(|complaint| complaint.text)
    }
}

impl ClientContext for LastError {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() == Some(RDKafkaErrorCode::AllBrokersDown) {
            return;
        }
        // The tail holds the client's own timings and states.
        let reason = reason.split(" (after ").next().unwrap_or_default();
        let mut last = self.0.lock();
        match denial(reason) {
            Some(text) => *last = Some(Complaint { text, is_denial: true }),
            // A denial is followed by a disconnection.
            None if last.as_ref().is_some_and(|it| it.is_denial) => {}
            None => *last = Some(Complaint { text: reason.to_owned(), is_denial: false }),
        }
    }
}

impl ConsumerContext for LastError {}

/// The client's codes do not tell a refusal from a connection that broke during a login, so this goes by its text.
fn denial(reason: &str) -> Option<String> {
    let after = |marker: &str| reason.split_once(marker).map(|(_, rest)| rest);
    if let Some(said) = after("SASL authentication error: ").filter(|said| !said.contains("Request failed")) {
        return Some(format!("the username or password is wrong ({said}); check `sasl`"));
    }
    if reason.contains("Unsupported SASL mechanism") {
        let offered = after("supported mechanisms: ").unwrap_or("others");
        return Some(format!("the broker does not offer this `sasl.mechanism`; it offers {offered}"));
    }
    if reason.contains("Request not valid in current SASL state") {
        return Some(
            "the broker takes no login at this address; remove `sasl`, or correct `brokers`".to_owned(),
        );
    }
    if reason.contains("certificate verify failed") {
        return Some(
            "the broker's certificate is not trusted; `tls.ca` must have signed it, and it must be current and \
             name the host in `brokers`"
                .to_owned(),
        );
    }
    let alerts = [
        "certificate required",
        "bad certificate",
        "certificate unknown",
        "certificate expired",
        "unknown ca",
    ];
    let alert = alerts.into_iter().find(|alert| reason.contains(&format!("alert {alert}")))?;
    Some(format!(
        "the broker wants a client certificate that it trusts ({alert}); check `tls.certificate` and `tls.key`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_that_breaks_during_a_login_is_no_denial() {
        for reason in [
            "SASL authentication error: SaslAuthenticateRequest failed: Local: Broker transport failure",
            "SASL PLAIN mechanism handshake failed: Local: Broker transport failure: broker's supported mechanisms: (n/a)",
            "SSL handshake failed: Disconnected: connection reset by peer",
        ] {
            assert_eq!(denial(reason), None, "{reason}");
        }
    }
}
