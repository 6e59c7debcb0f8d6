//! Spreads a job's ranks over the cores without binding them.
//!
//! The scheduler often starts siblings on one core, and is slow to part two that take turns. Binding would
//! part them, but would also put a rank's threads, and rank 0 of every job, on a single core. So a rank stays
//! where the scheduler put it unless that core has its share of the job, and is free again after moving.
//!
//! Waking from a sleep can put a rank on its waker's core. So one that waits on a sibling's core goes back.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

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

/// The least time between two returns, each of which takes some tens of microseconds.
const STAY: Duration = Duration::from_millis(2);

thread_local! {
    /// The core of the thread that has settled, and when it may next go back there.
    static HOME: Cell<Option<(usize, Instant)>> = const { Cell::new(None) };
}

/// Moves the calling thread to the nearest core that has room for another rank.
pub(super) fn settle(roster: &Roster) -> Result<()> {
    let Some(allowed) = Cores::allowed() else { return Ok(()) };
    let share = roster.size().div_ceil(allowed.count()) as u32;
    let has_room = |&core: &usize| roster.load()[core].fetch_add(1, Ordering::Relaxed) < share;
    let Some(core) = allowed.starting_at(cores::current()).find(has_room) else { return Ok(()) };
    HOME.set(Some((core, Instant::now())));
    move_to(core, allowed)
}

fn move_to(core: usize, allowed: Cores) -> Result<()> {
    // A sandbox may forbid the move, which costs only speed.
    if core != cores::current() && Cores::only(core).confine().is_ok() {
        allowed.confine()?;
    }
    Ok(())
}

/// Moves a waiting thread back to where it settled, if it has strayed to where another rank did and `is_calm`.
#[inline]
pub(super) fn return_home(roster: &Roster, is_calm: impl FnOnce(Instant) -> bool) {
    let Some((home, not_before)) = HOME.get() else { return };
    let here = cores::current();
    if here == home || roster.load().get(here).is_none_or(|load| load.load(Ordering::Relaxed) == 0) {
        return;
    }
    let now = Instant::now();
    if now >= not_before && is_calm(now) {
        HOME.set(Some((home, now + STAY)));
        // The program may have narrowed its cores since. If they cannot be restored, they have been changed again.
        let allowed = Cores::allowed().filter(|allowed| allowed.starting_at(home).next() == Some(home));
        let _ = allowed.map(|allowed| move_to(home, allowed));
    }
}
