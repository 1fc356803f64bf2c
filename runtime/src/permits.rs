//! A limit on the threads that compute at once, which several engines share and which can change.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

#[derive(Clone)]
pub struct Permits(Arc<(Mutex<Count>, Condvar)>);

struct Count {
    taken: u32,
    most: u32,
}

/// One of them, until it is dropped.
pub(crate) struct Permit<'a>(&'a Permits);

impl Permits {
    pub fn new(most: u32) -> Self {
        Self(Arc::new((Mutex::new(Count { taken: 0, most }), Condvar::new())))
    }

    pub fn resize(&self, most: u32) {
        self.0.0.lock().most = most;
        self.0.1.notify_all();
    }

    pub(crate) fn take(&self) -> Permit<'_> {
        let (count, freed) = &*self.0;
        let mut count = count.lock();
        freed.wait_while(&mut count, |count| count.taken >= count.most);
        count.taken += 1;
        Permit(self)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let (count, freed) = &*self.0.0;
        count.lock().taken -= 1;
        freed.notify_one();
    }
}
