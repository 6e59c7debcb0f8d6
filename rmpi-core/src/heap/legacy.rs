//! Allocations that their owner has let go of while other ranks still use them.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::lease::Lease;
use crate::mutex::lock;

/// A value, and the lease that its other users hold.
type Legacy = (Box<dyn Send>, Lease);

static LEGACIES: Mutex<VecDeque<Legacy>> = Mutex::new(VecDeque::new());

/// Drops `value` once nobody else holds `lease`: now, or else at a later [`settle`].
pub(crate) fn bequeath(value: Box<dyn Send>, lease: Lease) {
    if !lease.release_if_alone() {
        lock(&LEGACIES).push_back((value, lease));
    }
}

/// Drops the legacies that are no longer in use, but looks at only a few that still are.
pub(super) fn settle() {
    const LOOKS: usize = 4;
    // The allocator calls this, perhaps because the list grows.
    let Ok(mut legacies) = LEGACIES.try_lock() else { return };
    for _ in 0..LOOKS.min(legacies.len()) {
        while legacies.pop_front_if(|(_, lease)| lease.release_if_alone()).is_some() {}
        let turn = legacies.len().min(1);
        legacies.rotate_left(turn);
    }
}
