//! Keeping a child of `fork` from changing shared memory that its parent takes for private.
#![expect(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::mm::{MprotectFlags, mprotect};

use super::memory::Mapping;
use crate::ensure;
use crate::error::Result;

static PROTECTED: OnceLock<&'static Mapping> = OnceLock::new();
static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Makes `mapping` read-only in every child from now on. Call it once.
pub(crate) fn protect_from_children(mapping: &'static Mapping) -> Result<()> {
    PROTECTED.get_or_init(|| mapping);
    // SAFETY: the handler takes no lock and allocates nothing.
    let failure = unsafe { libc::pthread_atfork(None, None, Some(enter_child)) };
    ensure!(failure == 0, NoMem, "cannot register a handler for fork");
    Ok(())
}

extern "C" fn enter_child() {
    IS_CHILD.store(true, Ordering::Relaxed);
    let Some(mapping) = PROTECTED.get() else { return };
    // SAFETY: a write now ends this process, where it would have raced with the parent.
    if unsafe { mprotect(mapping.bytes(0, 0).as_ptr().cast(), mapping.len(), MprotectFlags::READ) }.is_err() {
        std::process::abort();
    }
}

/// Whether this process has been forked since a mapping was protected.
pub(crate) fn is_child() -> bool {
    IS_CHILD.load(Ordering::Relaxed)
}
