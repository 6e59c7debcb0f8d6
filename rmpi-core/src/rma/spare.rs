//! The lease of the last small window that this process has let go of, kept for the next.
//!
//! Mapping and freeing memory is nine tenths of what a small window costs. A spare serves again only if all the new
//! window's ranks on this node offer the same one and nobody else holds it, which shows that the old window is gone.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::PIECE_BYTES;
use crate::heap::Lease;
use crate::mutex::lock;

static SPARE: Mutex<Option<Arc<Lease>>> = Mutex::new(None);

fn swap(lease: Option<Arc<Lease>>) -> Option<Arc<Lease>> {
    std::mem::replace(&mut lock(&SPARE), lease)
}

/// The spare, if this many processes hold it.
pub(super) fn take(holders: usize) -> Option<Arc<Lease>> {
    swap(None).filter(|lease| lease.users() == holders)
}

/// A window's own lease. Drop it after the window's last access.
pub(super) struct Recycled {
    lease: Arc<Lease>,
    is_joined: AtomicBool,
}

impl Recycled {
    pub(super) fn new(lease: Arc<Lease>) -> Self {
        Self { lease, is_joined: AtomicBool::new(false) }
    }

    /// Lets it become the spare, now that no rank has yet to join it. Only then does its count of users mean anything.
    pub(super) fn note_all_joined(&self) {
        self.is_joined.store(true, Ordering::Relaxed);
    }
}

impl Drop for Recycled {
    fn drop(&mut self) {
        // One this small has been committed whole.
        if *self.is_joined.get_mut() && self.lease.extent().len() <= PIECE_BYTES {
            swap(Some(Arc::clone(&self.lease)));
        }
    }
}
