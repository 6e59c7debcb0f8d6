//! What waiting costs a tokio program. Rank 0 waits and rank 1 acts. The C program has no such cases.
//!
//! | Case | Second column | Nanoseconds |
//! |---|---|---|
//! | `waiting/idle_cpu` | seconds of waiting | of processor time in each of those seconds |
//! | `waiting/wake_*` | bytes | from a peer's call until a sleeping task runs: the median |
//! | `waiting/timer_delay` | bytes of an `rget` | by which it delays a timer on its thread: the worst tick of the median trial |
//! | `waiting/pending_*` | futures that are pending together | for each of them |

use std::hint::spin_loop;
use std::time::{Duration, Instant};

use rmpi_async::prelude::*;
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::Builder;
use tokio::task::{JoinSet, yield_now};
use tokio::time::{MissedTickBehavior, interval};

use crate::harness::{Harness, median};

const IDLE_SECONDS: usize = 3;
const WAKES: usize = 201;
/// Long enough for every thread of a waiting rank to fall asleep.
const BEFORE_WAKE: Duration = Duration::from_millis(5);
const RGET_BYTES: usize = 1 << 30;
const TRIALS: usize = 5;

pub(crate) fn run(harness: &Harness) -> Result<()> {
    let world = AsyncComm::new(SimpleCommunicator::world())?;
    Builder::new_current_thread().enable_all().build()?.block_on(async {
        if harness.wants("waiting/idle_cpu") {
            harness.report("waiting/idle_cpu", IDLE_SECONDS, idle_cpu(&world).await?);
        }
        for (name, cause) in
            [("waiting/wake_message", Cause::Message), ("waiting/wake_signal", Cause::Signal)]
        {
            if harness.wants(name) {
                harness.report(name, 8, wake(&world, cause).await?);
            }
        }
        if harness.wants("waiting/timer_delay") {
            harness.report("waiting/timer_delay", RGET_BYTES, timer_delay(&world).await?);
        }
        let kinds = [
            ("waiting/pending_receives", Cause::Message),
            ("waiting/pending_signals", Cause::Signal),
            ("waiting/pending_transfers", Cause::Unlock),
        ];
        for (name, cause) in kinds.into_iter().filter(|(name, _)| harness.wants(name)) {
            for count in [10_000, 100_000] {
                let mut seconds = Vec::new();
                for _ in 0..TRIALS {
                    seconds.push(pending(&world, cause, count).await?);
                }
                harness.report(name, count, median(seconds) / count as f64);
            }
        }
        Ok(())
    })
}

/// What ends a wait.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Message,
    Signal,
    Unlock,
}

fn seconds_on(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn spin_for(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        spin_loop();
    }
}

async fn idle_cpu(world: &AsyncComm) -> Result<f64> {
    world.barrier().await?;
    let before = seconds_on(ClockId::ProcessCPUTime);
    if world.rank() > 0 {
        spin_for(Duration::from_secs(IDLE_SECONDS as u64));
    }
    world.barrier().await?;
    Ok((seconds_on(ClockId::ProcessCPUTime) - before) / IDLE_SECONDS as f64)
}

/// Rank 1 sends the time of its call, on a clock that all processes share.
async fn wake(world: &AsyncComm, cause: Cause) -> Result<f64> {
    let window = AsyncWindow::<f64>::allocate(world, 1).await?;
    let (epoch, mut delays, mut called) = (window.lock_all().await?, Vec::new(), 0.0);
    for _ in 0..WAKES {
        world.barrier().await?;
        if world.rank() == 1 {
            spin_for(BEFORE_WAKE);
        }
        let now = seconds_on(ClockId::Monotonic);
        called = match (world.rank(), cause) {
            (0, Cause::Message) => world.receive(1, 0).await?.0,
            (0, _) => epoch.wait_until(0, |time| time > called).await?,
            (1, Cause::Message) => world.send(0, 0, now).await?,
            (1, _) => epoch.raccumulate(0, 0, [now], Op::Replace).await?[0],
            _ => now,
        };
        delays.push(seconds_on(ClockId::Monotonic) - called);
    }
    Ok(median(delays))
}

async fn timer_delay(world: &AsyncComm) -> Result<f64> {
    let bytes_on = |rank| if world.rank() == rank { RGET_BYTES } else { 0 };
    let window = AsyncWindow::<u8>::allocate(world, bytes_on(1)).await?;
    window.local().await?.fill(7);
    world.barrier().await?;
    let (epoch, mut sink, mut worst) = (window.lock_all().await?, vec![1; bytes_on(0)], Vec::new());
    for _ in 0..TRIALS {
        let mut timer = interval(Duration::from_millis(1));
        timer.set_missed_tick_behavior(MissedTickBehavior::Skip);
        timer.tick().await;
        let (mut rget, mut lateness) = (epoch.rget(1, 0, sink), Vec::new());
        sink = loop {
            tokio::select! {
                biased;
                due = timer.tick() => lateness.push(due.elapsed().as_secs_f64()),
                sink = &mut rget => break sink?,
            }
        };
        // tokio rounds every deadline up by the same fraction of a millisecond, which the least lateness shows.
        lateness.sort_by(f64::total_cmp);
        worst.push(lateness.last().zip(lateness.first()).map_or(0.0, |(most, least)| most - least));
    }
    assert!(sink.iter().all(|&byte| byte == 7));
    world.barrier().await?;
    Ok(median(worst))
}

/// The time from the start of `count` tasks, which all get to wait, until the last has ended.
async fn pending(world: &AsyncComm, cause: Cause, count: usize) -> Result<f64> {
    let window = AsyncWindow::<usize>::allocate(world, 1).await?;
    if world.rank() > 0 {
        let held = window.local().await?;
        world.barrier().await?;
        world.barrier().await?;
        drop(held);
        match (world.rank(), cause) {
            (1, Cause::Message) => {
                (0..count).try_for_each(|number| world.blocking().send_to(0, 0, &number))?
            }
            (1, Cause::Signal) => drop(window.lock_all().await?.fetch_and_op(0, 0, 1, Op::Sum).await?),
            _ => {}
        }
        return world.barrier().await.map(|()| 0.0);
    }
    let (epoch, mut tasks) = (window.lock_all().await?, JoinSet::new());
    world.barrier().await?;
    let start = Instant::now();
    for _ in 0..count {
        let (world, epoch) = (world.clone(), epoch.clone());
        tasks.spawn(async move {
            match cause {
                Cause::Message => Ok(world.receive(1, 0).await?.0),
                Cause::Signal => epoch.wait_until(0, |value| value > 0).await,
                Cause::Unlock => epoch.fetch_and_op(1, 0, 1, Op::Sum).await,
            }
        });
    }
    // Tasks start in order, so all are waiting once this one has run.
    tokio::spawn(yield_now()).await.expect("it does not panic");
    world.barrier().await?;
    let sum = tasks.join_all().await.into_iter().sum::<Result<usize>>()?;
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(sum, if cause == Cause::Signal { count } else { count * (count - 1) / 2 });
    world.barrier().await.map(|()| seconds)
}
