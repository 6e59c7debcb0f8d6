//! Operations go on without their futures, and leave room for other tasks and threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use futures_util::future::poll_fn;
use rmpi_async::prelude::*;
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::sleep;

use crate::ring::{LONG, left, pattern, right};

/// Keeps this thread out of rmpi until the engine has dropped its handle on `token`.
fn idle_until_released<T: ?Sized>(token: &Arc<T>) {
    while Arc::strong_count(token) > 1 {
        thread::sleep(Duration::from_millis(1));
    }
}

#[rmpi_async::test(ranks = 2)]
async fn the_engine_finishes_what_nobody_polls(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::allocate(&world, 4 * LONG).await?;
    let values = Arc::<[u64]>::from(pattern(1, 4 * LONG));
    if world.rank() == 0 {
        let (epoch, flag) = (window.lock(1, LockKind::Exclusive).await?, Arc::<[u64]>::from([1]));
        let _unpolled = (epoch.rput(1, 0, Arc::clone(&values)), world.send(1, 0, values.to_vec()));
        drop(epoch.close());
        // The other rank takes part in this only after all of that is over.
        drop(world.all_gather_vec(Arc::clone(&flag)));
        idle_until_released(&flag);
    } else {
        assert!(world.receive_vec::<u64>(0, 0).await?.0 == *values);
        assert!(*window.local().await? == *values);
        assert_eq!(world.all_gather_vec([2u64]).await?, [1, 2]);
    }
    window.free().await
}

/// Counts the turns that a task gets on this runtime.
fn count_turns() -> Arc<AtomicUsize> {
    let turns = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&turns);
    tokio::spawn(async move {
        loop {
            counter.fetch_add(1, Ordering::Relaxed);
            yield_now().await;
        }
    });
    turns
}

#[rmpi_async::test(ranks = 1)]
async fn ready_futures_and_long_copies_let_other_tasks_run(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::<u64>::allocate(&world, 10 * LONG).await?;
    let (epoch, turns) = (window.lock_all().await?, count_turns());
    for _ in 0..10_000 {
        epoch.fetch_and_op(0, 0, 1, Op::Sum).await?;
    }
    assert!(turns.swap(0, Ordering::Relaxed) >= 30);
    epoch.get(0, 0, &mut vec![0; 10 * LONG]).await?;
    assert!(turns.swap(0, Ordering::Relaxed) >= 20);
    Ok(())
}

on_both_runtimes!(a_task_that_waits_long_sleeps_and_is_woken, ranks = 2);
async fn a_task_that_waits_long_sleeps_and_is_woken(world: AsyncComm) -> Result<()> {
    if world.rank() == 0 {
        sleep(Duration::from_millis(300)).await;
        return world.send(1, 0, 7u8).await.map(drop);
    }
    let (mut receive, mut polls) = (world.receive::<u8>(0, 0), 0);
    let counted = poll_fn(|context| {
        polls += 1;
        std::pin::Pin::new(&mut receive).poll(context)
    });
    assert_eq!(counted.await?.0, 7);
    assert!(polls < 1000, "it was polled {polls} times");
    Ok(())
}

on_both_runtimes!(tasks_run_beside_blocking_calls_on_other_threads, ranks = [2, 3]);
async fn tasks_run_beside_blocking_calls_on_other_threads(world: AsyncComm) -> Result<()> {
    const ROUNDS: i32 = 300;
    let (twin, route) = (world.duplicate().await?, Route::new(right(&world), left(&world)));
    let blocking = spawn_blocking(move || {
        (0..ROUNDS).try_for_each(|round| {
            assert_eq!(twin.blocking().exchange::<i32>(route, &round)?.0, round);
            twin.blocking().try_barrier()
        })
    });
    for round in 0..ROUNDS {
        let (_, (received, _)) =
            tokio::try_join!(world.send(right(&world), 0, -round), world.receive::<i32>(left(&world), 0))?;
        assert_eq!(world.all_reduce(received, Op::Max).await?, -round);
    }
    blocking.await.unwrap()
}
