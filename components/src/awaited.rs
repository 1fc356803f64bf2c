//! The services that this process is waiting for, so that a start that is cut short can name them.

use parking_lot::Mutex;

static SERVICES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Lists a service until it is dropped.
pub struct Awaited(String);

impl Awaited {
    pub fn new(service: String) -> Self {
        SERVICES.lock().push(service.clone());
        Self(service)
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        let mut services = SERVICES.lock();
        if let Some(at) = services.iter().position(|service| *service == self.0) {
            services.remove(at);
        }
    }
}

/// The one that has been waited for longest, such as "Kafka at localhost:9092". Secrets are not masked.
pub fn awaited_service() -> Option<String> {
    SERVICES.lock().first().cloned()
}
