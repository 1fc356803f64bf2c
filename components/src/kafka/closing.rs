//! librdkafka's close has no time limit, and a cluster that is down must not hold a stop up.

use std::ops::Deref;
use std::sync::mpsc::channel;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(3);

/// Drops its value on a thread of its own, and leaves that behind if it takes too long.
pub struct Closing<T: Send + 'static>(Option<T>);

impl<T: Send> Closing<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send> Deref for Closing<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is taken only when dropped")
    }
}

impl<T: Send> Drop for Closing<T> {
    fn drop(&mut self) {
        let (value, (closing, closed)) = (self.0.take(), channel::<()>());
        let _ =
            std::thread::Builder::new().name("kafka-close".to_owned()).spawn(move || drop((value, closing)));
        let _ = closed.recv_timeout(PATIENCE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Stuck(std::sync::mpsc::Receiver<()>);

    impl Drop for Stuck {
        fn drop(&mut self) {
            let _ = self.0.recv();
        }
    }

    #[test]
    fn a_close_that_does_not_end_is_left_behind() {
        let (release, stuck) = channel();
        drop(Closing::new(Stuck(stuck)));
        assert!(release.send(()).is_ok());
    }
}
