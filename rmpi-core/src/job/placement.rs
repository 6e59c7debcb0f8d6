//! Spreads a job's ranks over the cores without binding them.
//!
//! The scheduler often starts siblings on one core, and is slow to part two that take turns. Binding would
//! part them, but would also put a rank's threads, and rank 0 of every job, on a single core. So a rank stays
//! where the scheduler put it unless that core has its share of the job, and is free again after moving.

use std::num::NonZero;
use std::sync::atomic::Ordering;

use super::roster::Roster;
use crate::error::Result;
use crate::os::cores::{self, Cores};

/// The number of cores on which this thread, and so any job that it starts, may run.
pub fn available_cores() -> usize {
    match Cores::allowed() {
        Some(cores) => cores.count(),
        None => std::thread::available_parallelism().map_or(1, NonZero::get),
    }
}

/// Moves the calling thread to the nearest core that has room for another rank.
pub(super) fn settle(roster: &Roster) -> Result<()> {
    let Some(allowed) = Cores::allowed() else { return Ok(()) };
    let share = roster.size().div_ceil(allowed.count()) as u32;
    let here = cores::current();
    let has_room = |&core: &usize| roster.load()[core].fetch_add(1, Ordering::Relaxed) < share;
    if let Some(core) = allowed.starting_at(here).find(has_room)
        && core != here
        // A sandbox may forbid the move, which costs only speed.
        && Cores::only(core).confine().is_ok()
    {
        allowed.confine()?;
    }
    Ok(())
}
