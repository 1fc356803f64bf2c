//! On Linux jemalloc takes the place of `malloc`, for librdkafka's sake. That allocates each record on one thread
//! and frees it on another, for which glibc's takes a lock. mimalloc is as fast, but keeps a third more memory.

use parking_lot::Mutex;

/// By default what is freed is kept for ten seconds, which raises the peak and saves no time.
const KEPT_MILLISECONDS: isize = 200;

/// How many want it thrifty.
static THRIFTS: Mutex<usize> = Mutex::new(0);

pub fn set_up() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| keep_freed_memory_for(KEPT_MILLISECONDS));
}

/// While there is one, all that is freed goes back to the system at once, which costs CPU.
pub struct Thrift(());

impl Thrift {
    pub fn begin() -> Self {
        let mut thrifts = THRIFTS.lock();
        *thrifts += 1;
        keep_freed_memory_for(0);
        Self(())
    }
}

impl Drop for Thrift {
    fn drop(&mut self) {
        let mut thrifts = THRIFTS.lock();
        *thrifts -= 1;
        if *thrifts == 0 {
            keep_freed_memory_for(KEPT_MILLISECONDS);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn keep_freed_memory_for(_milliseconds: isize) {}

#[cfg(target_os = "linux")]
fn keep_freed_memory_for(mut milliseconds: isize) {
    use std::ptr::null_mut;

    use tikv_jemalloc_sys::mallctl;

    let (mut arenas, mut size) = (0u32, size_of::<u32>());
    // SAFETY: the name is a C string, and that of an unsigned integer.
    unsafe { mallctl(c"arenas.narenas".as_ptr(), (&raw mut arenas).cast(), &mut size, null_mut(), 0) };
    // An arena that is not in use yet refuses, and gets the first of these when it is.
    let each = (0..arenas).map(|arena| format!("arena.{arena}"));
    for scope in ["arenas".to_owned()].into_iter().chain(each) {
        let (name, value) = (format!("{scope}.dirty_decay_ms\0"), (&raw mut milliseconds).cast());
        // SAFETY: the name is a C string, and that of a signed size.
        unsafe { mallctl(name.as_ptr().cast(), null_mut(), null_mut(), value, size_of::<isize>()) };
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    fn kept_milliseconds() -> isize {
        let (mut value, mut size) = (-1, size_of::<isize>());
        let (name, place) = (c"arena.0.dirty_decay_ms".as_ptr(), (&raw mut value).cast());
        // SAFETY: the name is a C string, and that of a signed size.
        unsafe { tikv_jemalloc_sys::mallctl(name, place, &mut size, std::ptr::null_mut(), 0) };
        value
    }

    #[test]
    fn freed_memory_is_kept_again_once_the_last_thrift_ends() {
        set_up();
        let (first, second) = (Thrift::begin(), Thrift::begin());
        drop(first);
        assert_eq!(kept_milliseconds(), 0);
        drop(second);
        assert_eq!(kept_milliseconds(), KEPT_MILLISECONDS);
    }
}
