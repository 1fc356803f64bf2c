//! What must be in place before librdkafka is first called.

use rdkafka::ClientConfig;

/// Every client starts from this. If librdkafka is the first to use OpenSSL, that frees its locks when the process
/// exits, and a client's thread that is still running crashes on them. The `openssl` crate starts it without that.
pub fn blank_config() -> ClientConfig {
    openssl::init();
    ClientConfig::new()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use rdkafka::mocking::MockCluster;
    use rdkafka::producer::{BaseProducer, Producer};

    use super::*;

    const IS_CHILD: &str = "ORIENTSTREAM_TEST_IS_CHILD";
    const STILL_WORKS: i32 = 42;

    /// Does what a client's new thread does.
    extern "C" fn draw_random_bytes() {
        if openssl::rand::rand_priv_bytes(&mut [0; 4]).is_ok() {
            // SAFETY: it only ends the process.
            unsafe { libc::_exit(STILL_WORKS) }
        }
    }

    #[test]
    fn openssl_works_to_the_end_of_a_process_that_has_a_client() {
        if std::env::var_os(IS_CHILD).is_none() {
            let name = std::thread::current().name().unwrap().to_owned();
            let mut child = Command::new(std::env::current_exe().unwrap());
            let ended = child.args(["--exact", &name]).env(IS_CHILD, "1").output().unwrap();
            return assert_eq!(ended.status.code(), Some(STILL_WORKS), "{ended:?}");
        }
        // SAFETY: the handler borrows nothing. Handlers run in reverse, so it comes after any of OpenSSL's.
        unsafe { libc::atexit(draw_random_bytes) };
        let (mut config, cluster) = (blank_config(), MockCluster::new(1).unwrap());
        let client: BaseProducer =
            config.set("bootstrap.servers", cluster.bootstrap_servers()).create().unwrap();
        client.client().fetch_metadata(None, None).unwrap();
    }
}
