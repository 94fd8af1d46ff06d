//! Catching the panics of libraries: some readers panic on a damaged file, and Burn when a GPU fails.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

/// What the message of our own panic begins with, when a GPU gives no result.
pub const GPU_FAILED: &str = "the GPU failed: ";
/// How Burn and wgpu say that a GPU is full, or that one tensor is too large for it. They have no type for that.
const OUT_OF_GPU_MEMORY: [&str; 4] =
    ["out of device memory", "can't allocate buffer", "wgpu error: Out of Memory", "OutOfMemory"];

/// How the names of Burn's threads for a GPU begin. Burn hands a panic there on to the thread that waits for it.
const GPU_THREADS: [&str; 2] = ["DSU-", "DSD-"];

static A_GPU_THREAD_PANICKED: AtomicBool = AtomicBool::new(false);
thread_local!(static IS_CATCHING: Cell<bool> = const { Cell::new(false) });

/// Turns a panic in `work` into its message.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    outcome.map_err(|payload| message(&*payload).to_owned())
}

/// Turns a panic over a GPU into an error, and lets any other pass.
pub fn catch_gpu_failure<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        match gpu_failure(message(&*payload)) {
            Some(failure) => Err(failure),
            None => panic::resume_unwind(payload),
        }
    })
}

/// Whether a panic will become an error. The panic hook belongs to the program and not to the
/// library, so each front end asks this in its own, to keep such a panic off the terminal.
pub fn will_be_caught(panic: &PanicHookInfo) -> bool {
    let thread = std::thread::current();
    if GPU_THREADS.iter().any(|start| thread.name().is_some_and(|name| name.starts_with(start))) {
        A_GPU_THREAD_PANICKED.store(true, Ordering::Relaxed);
    }
    IS_CATCHING.get() || gpu_failure(message(panic.payload())).is_some()
}

fn gpu_failure(message: &str) -> Option<Error> {
    if OUT_OF_GPU_MEMORY.iter().any(|words| message.contains(words)) {
        let remedy =
            "close other programs that use it, run one trial at a time with --threads 1, or use --device cpu";
        return Some(Error::Gpu(format!("the GPU ran out of memory; {remedy}")));
    }
    let cause = message
        .strip_prefix(GPU_FAILED)
        .or(A_GPU_THREAD_PANICKED.load(Ordering::Relaxed).then_some(message))?;
    Some(Error::Gpu(format!("{GPU_FAILED}{}\nuse --device cpu", cause.trim_end())))
}

fn message(payload: &dyn Any) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let literal = payload.downcast_ref::<&str>().copied();
    formatted.or(literal).unwrap_or("no cause was given")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_panic_over_a_gpu_becomes_an_error() {
        let outcome = |message: &str| {
            let payload = Box::new(message.to_owned());
            catch(|| catch_gpu_failure::<()>(|| panic::resume_unwind(payload)).unwrap_err().to_string())
        };
        let full = outcome("Caused by:\n out of device memory allocating 64 bytes").unwrap();
        assert!(full.starts_with("the GPU ran out of memory; close"), "{full}");
        assert_eq!(
            outcome("the GPU failed: it is lost\n").unwrap(),
            "the GPU failed: it is lost\nuse --device cpu"
        );
        assert_eq!(outcome("index out of bounds"), Err("index out of bounds".into()));
    }
}
