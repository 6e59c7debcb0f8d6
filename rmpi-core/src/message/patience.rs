//! The one waiting policy: spin, then yield, then sleep.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use super::engine::Engine;
use crate::os::cores;

/// Fruitless passes before the first yield, when every rank has a core. They take some microseconds.
const SPINS: u32 = 300;
/// How long a wait yields before it sleeps. Waking costs tens of microseconds, so this is several of those.
const YIELD_FOR: Duration = Duration::from_micros(500);
/// Even so, it yields this often, because with many ranks to a core each turn is long.
const LEAST_YIELDS: u32 = 4;
/// A yield that takes longer has handed a whole time slice to a busy process.
const LOST_SLICE: Duration = Duration::from_millis(1);

thread_local! {
    /// While busy processes share our core we do not yield: a sleeper is let in ahead of them, a yielder is not.
    static SHY_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// When the shyness after the last lost slice was to end, and how many had been lost in a row.
    static LOSSES: Cell<Option<(Instant, u32)>> = const { Cell::new(None) };
    /// How long this thread had run by the last long yield.
    static HAD_RUN: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// How long one wait has been fruitless.
pub(crate) struct Patience {
    spins_left: u32,
    yields: u32,
    /// When the yielding began, and when the last yield ended.
    yielding: Option<(Instant, Instant)>,
}

impl Patience {
    #[inline]
    pub(crate) fn new(crowded: bool) -> Self {
        Self { spins_left: if crowded { 0 } else { SPINS }, yields: 0, yielding: None }
    }

    /// Lets a moment pass. Returns false instead when it is time to sleep.
    #[inline]
    pub(crate) fn linger(&mut self) -> bool {
        if self.spins_left == 0 {
            return self.give_way();
        }
        // Without the hint we would take a line back before its writer's store has landed.
        std::hint::spin_loop();
        self.spins_left -= 1;
        true
    }

    fn give_way(&mut self) -> bool {
        // Where slices are being lost, the scheduler may have had a reason to move this rank.
        let is_calm = |now| LOSSES.get().is_none_or(|(until, _)| now > until + 20 * LOST_SLICE);
        Engine::running().member().return_home(is_calm);
        // The first yield is nearly always the last in a crowded job, and is not worth timing.
        if self.yields == 0 && SHY_UNTIL.get().is_none() {
            self.yields = 1;
            thread::yield_now();
            return true;
        }
        let (began, before) = *self.yielding.get_or_insert_with(|| {
            let now = Instant::now();
            (now, now)
        });
        SHY_UNTIL.set(SHY_UNTIL.get().filter(|&until| before < until));
        if SHY_UNTIL.get().is_some() || (before - began > YIELD_FOR && self.yields >= LEAST_YIELDS) {
            return false;
        }
        thread::yield_now();
        let after = Instant::now();
        if after - before > LOST_SLICE {
            note_loss(before, after);
        }
        self.yields += 1;
        self.yielding = Some((began, after));
        true
    }
}

/// Grows shy only as slices are lost in a row: a single one mostly goes to a rank of this job that is computing.
fn note_loss(before: Instant, after: Instant) {
    let streak =
        LOSSES.get().filter(|&(until, _)| before < until + 5 * LOST_SLICE).map_or(0, |(_, count)| count);
    // Ranks that share a core and work alike wait for each other about as long as they have worked themselves.
    let (has_run, others) = (cores::run_time(), Engine::running().member().ranks_per_core() - 1);
    if (has_run - HAD_RUN.replace(has_run)) * 2 * others > after - before {
        return LOSSES.set(Some((after, streak)));
    }
    let until = after + (streak.min(10) * (after - before)).min(100 * LOST_SLICE);
    LOSSES.set(Some((until, streak.saturating_add(1))));
    SHY_UNTIL.set(Some(until));
}
