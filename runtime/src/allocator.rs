//! On Linux mimalloc takes the place of `malloc`, for librdkafka's sake. That allocates each record on one thread
//! and frees it on another, for which glibc's takes a lock.

/// By default it keeps what is freed for seconds, which adds a sixth to the peak and saves no time.
pub fn keep_free_memory_briefly() {
    #[cfg(target_os = "linux")]
    {
        const MILLISECONDS: std::ffi::c_long = 10;
        static SET: std::sync::Once = std::sync::Once::new();
        SET.call_once(|| mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, MILLISECONDS));
    }
}

/// Gives what it keeps back to the system.
pub fn release_free_memory() {
    #[cfg(target_os = "linux")]
    mimalloc::collect(true);
}
