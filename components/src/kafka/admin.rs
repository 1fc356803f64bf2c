//! Asking the cluster about topics, without an executor for the client's futures.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rdkafka::admin::AdminOptions;

use super::OPEN_TIMEOUT;

pub fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(OPEN_TIMEOUT))
}

/// The client's own thread completes the future, at the latest when the request times out.
pub fn answer<T>(request: impl Future<Output = T>) -> T {
    let mut request = pin!(request);
    loop {
        match request.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(answer) => return answer,
            Poll::Pending => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}
