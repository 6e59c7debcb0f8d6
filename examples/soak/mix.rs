//! Rounds in which every thread of every rank takes random steps, with a look at the footprint after each.

use std::time::{Duration, Instant};
use std::{panic, thread};

use rmpi_safe::prelude::*;

use crate::footprint::Footprint;
use crate::steps::Lane;

const STEPS_PER_ROUND: u64 = 100;

/// Once in so many rounds one rank sleeps, for longer than a deadlock takes to be reported, and the others wait.
const ROUNDS_PER_PAUSE: u64 = 200;
const PAUSE: Duration = Duration::from_millis(2500);

pub(crate) fn run(world: &SimpleCommunicator, time: Duration, threads: usize, seed: u64) -> Result<()> {
    let (start, mut seeds) = (Instant::now(), fastrand::Rng::with_seed(seed));
    let lanes = (0..threads).map(|index| Lane::new(world, index as i32, seeds.fork()));
    let mut lanes = lanes.collect::<Result<Vec<_>>>()?;
    let (mut rounds, mut peaks) = (0, [None; 2]);
    while let elapsed = world.broadcast(0, start.elapsed().as_secs_f64() / time.as_secs_f64())?
        && elapsed < 1.0
    {
        rounds += 1;
        if rounds % ROUNDS_PER_PAUSE == 10 && seeds.i32(0..world.size()) == world.rank() {
            thread::sleep(PAUSE);
        }
        thread::scope(|scope| {
            for lane in &mut lanes {
                scope.spawn(|| {
                    // The other threads may be waiting for what this one will never do.
                    let steps = || (0..STEPS_PER_ROUND).for_each(|_| lane.step().unwrap());
                    panic::catch_unwind(panic::AssertUnwindSafe(steps)).unwrap_or_else(|_| world.abort(101));
                });
            }
        });
        let (now, peak) = (Footprint::measure(world)?, &mut peaks[usize::from(elapsed >= 0.5)]);
        *peak = Some(peak.map_or(now, |peak| higher(peak, now)));
    }
    if world.rank() == 0 {
        let steps = rounds * STEPS_PER_ROUND * threads as u64;
        println!("{steps} steps on each of {} ranks, and no wrong value", world.size());
        let [Some(first), Some(second)] = peaks else {
            panic!("the run was too short to compare its halves")
        };
        println!("peak in the first half:  {first:?}\npeak in the second half: {second:?}");
        assert!(is_flat(first, second), "the footprint has grown");
    }
    Ok(())
}

fn higher(a: Footprint, b: Footprint) -> Footprint {
    Footprint {
        heap_kib: a.heap_kib.max(b.heap_kib),
        private_kib: a.private_kib.max(b.private_kib),
        shared_kib: a.shared_kib.max(b.shared_kib),
        mappings: a.mappings.max(b.mappings),
        descriptors: a.descriptors.max(b.descriptors),
    }
}

/// A steady leak would double a figure, less what it started at. The slack is for tables that reach a new peak.
fn is_flat(first: Footprint, second: Footprint) -> bool {
    let is_near = |first: u64, second: u64| second <= first + first / 5;
    is_near(first.heap_kib + 512, second.heap_kib)
        && second.private_kib <= first.private_kib * 3 / 2
        && is_near(first.shared_kib, second.shared_kib)
        && is_near(first.mappings, second.mappings)
        && second.descriptors <= first.descriptors
}
