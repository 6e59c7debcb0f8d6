//! Locks exclude each other, and a future that is dropped or left alone keeps none.

use futures_util::poll;
use rmpi_async::prelude::*;
use tokio::task::yield_now;

on_both_runtimes!(an_exclusive_lock_loses_no_update, ranks = [1, 2, 5]);
async fn an_exclusive_lock_loses_no_update(world: AsyncComm) -> Result<()> {
    const ROUNDS: i32 = 100;
    let window = AsyncWindow::<i32>::allocate(&world, 1).await?;
    for round in 0..ROUNDS {
        if world.rank() == 0 && round % 2 == 0 {
            window.local().await?[0] += 1;
            continue;
        }
        let epoch = window.lock(0, LockKind::Exclusive).await?;
        let count = epoch.load(0, 0).await?;
        yield_now().await;
        epoch.store(0, 0, count + 1).await?;
        epoch.close().await?;
    }
    assert_eq!(window.into_vec().await?, [if world.rank() == 0 { ROUNDS * world.size() } else { 0 }]);
    Ok(())
}

on_both_runtimes!(a_dropped_request_holds_nothing, ranks = 2, nodes = [0, 1]);
async fn a_dropped_request_holds_nothing(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::<u8>::allocate(&world, 1).await?;
    // The request is dropped before the lock is free, or at about the time when it is granted.
    for drops_early in [true, false].repeat(10) {
        let held = if world.rank() == 0 { Some(window.local().await?) } else { None };
        world.barrier().await?;
        let mut request = Box::pin(window.lock(0, LockKind::Exclusive));
        assert!(world.rank() == 0 || poll!(&mut request).is_pending());
        let request = (!drops_early).then_some(request);
        world.barrier().await?;
        drop(held);
        world.barrier().await?;
        drop(request);
        window.lock(0, LockKind::Exclusive).await?.close().await?;
        world.barrier().await?;
    }
    window.free().await
}

on_both_runtimes!(a_request_that_is_not_polled_blocks_nobody, ranks = 2, nodes = [0, 1]);
async fn a_request_that_is_not_polled_blocks_nobody(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::<u8>::allocate(&world, 1).await?;
    if world.rank() == 0 {
        let held = window.local().await?;
        world.barrier().await?;
        world.barrier().await?;
        drop(held);
        // By the end of this the other rank's engine has taken the lock for it.
        world.barrier().await?;
        window.local().await?[0] = 7;
        world.barrier().await?;
    } else {
        let _never_polled = window.lock_all();
        world.barrier().await?;
        let mut request = Box::pin(window.lock(0, LockKind::Exclusive));
        assert!(poll!(&mut request).is_pending());
        for _ in 0..3 {
            world.barrier().await?;
        }
        assert_eq!(request.await?.load(0, 0).await?, 7);
    }
    window.free().await
}

on_both_runtimes!(a_transfer_that_waits_for_its_lock_holds_up_no_other_target, ranks = 2, nodes = [0, 1]);
async fn a_transfer_that_waits_for_its_lock_holds_up_no_other_target(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::<u8>::allocate(&world, 1).await?;
    if world.rank() == 0 {
        let mut held = window.local().await?;
        world.barrier().await?;
        world.barrier().await?;
        held[0] = 7;
    } else {
        world.barrier().await?;
        let epoch = window.lock_all().await?;
        let (mut first, second) = (epoch.fetch_and_op(0, 0, 1, Op::Sum), epoch.compare_and_swap(0, 0, 8, 9));
        epoch.store(1, 0, 1).await?;
        epoch.flush(1).await?;
        assert!(poll!(&mut first).is_pending());
        world.barrier().await?;
        assert_eq!((second.await?, first.await?), (8, 7));
    }
    window.free().await
}
