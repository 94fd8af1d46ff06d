//! How much memory there is to work in.

use indicatif::DecimalBytes;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::Result;
use crate::error::refuse;

/// How many pieces of work that need `bytes` each can run at once. It is an error if none can.
pub fn how_many_fit(bytes: usize, remedy: &str) -> Result<usize> {
    let needed = bytes.max(1) as u64;
    let available = available();
    if needed > available {
        refuse!(
            "this needs about {} of memory, and {} is available; {remedy}",
            DecimalBytes(needed),
            DecimalBytes(available)
        );
    }
    Ok((available / needed).try_into().unwrap_or(usize::MAX))
}

/// The least of what the system has free, and of what the container and `ulimit -v` allow.
fn available() -> u64 {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything())).ok();
    let limits = [
        system.as_ref().map(System::available_memory).filter(|&bytes| bytes > 0),
        system
            .as_ref()
            .and_then(System::cgroup_limits)
            .map(|container| container.total_memory.saturating_sub(container.rss)),
        #[cfg(target_os = "linux")]
        rlimit::Resource::AS.get_soft().ok(),
    ];
    limits.into_iter().flatten().min().unwrap_or(u64::MAX)
}
