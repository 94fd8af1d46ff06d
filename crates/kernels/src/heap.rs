//! Handing freed memory back to the system.

/// glibc keeps freed blocks of up to 32 MB for later, which piles up where each new one is a little larger.
pub fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            // SAFETY: this is glibc's own signature, and any value of `pad` is allowed on any thread.
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
