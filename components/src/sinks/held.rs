//! Output that waits for a checkpoint, on its way from a sink's executors to its committer.

use parking_lot::Mutex;

#[derive(Default)]
pub struct Held {
    /// It follows the last barrier.
    gathered: Mutex<Vec<u8>>,
    /// It precedes the last barrier, and is not committed yet.
    sealed: Mutex<Vec<u8>>,
}

impl Held {
    /// Takes all of `bytes`.
    pub fn gather(&self, bytes: &mut Vec<u8>) {
        self.gathered.lock().append(bytes);
    }

    pub fn seal(&self) {
        let (mut gathered, mut sealed) = (std::mem::take(&mut *self.gathered.lock()), self.sealed.lock());
        if sealed.is_empty() { *sealed = gathered } else { sealed.append(&mut gathered) }
    }

    /// It stays sealed until [`Held::release`], in case its checkpoint fails.
    pub fn copy_sealed(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.sealed.lock());
    }

    pub fn release(&self, bytes: usize) {
        let mut sealed = self.sealed.lock();
        *sealed = sealed.split_off(bytes);
    }
}
