//! Opening and ending epochs, with their futures awaited or dropped.

use std::sync::Arc;

use futures_util::poll;
use rmpi_async::prelude::*;
use rmpi_safe::error::ErrorClass;

use crate::failure::assert_fails;
use crate::ring::{LONG, left, pattern, right};

on_both_runtimes!(a_fence_completes_the_transfers_before_it, ranks = [1, 2, 5], nodes = [0, 1]);
async fn a_fence_completes_the_transfers_before_it(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::allocate(&world, LONG).await?;
    let (epoch, mut found) = (window.fence().await?, vec![0; LONG]);
    assert_fails(window.lock_all().await, ErrorClass::RmaSync);
    for round in 0..4 {
        epoch.put(right(&world), 0, &pattern(round + world.rank(), LONG)).await?;
        epoch.next().await?;
        epoch.get(world.rank(), 0, &mut found).await?;
        assert!(found == pattern(round + left(&world), LONG));
        epoch.next().await?;
    }
    drop(epoch.store(right(&world), 0, 9));
    epoch.close().await?;
    assert_eq!(window.local().await?[0], 9);
    window.free().await
}

on_both_runtimes!(a_start_waits_for_the_post_and_a_wait_for_the_close, ranks = [1, 2, 5], nodes = [0, 1]);
async fn a_start_waits_for_the_post_and_a_wait_for_the_close(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::allocate(&world, LONG).await?;
    // Nobody has posted, so this one is given up.
    assert!(poll!(window.start(&[right(&world)])).is_pending());
    assert_fails(window.post(&[world.size()]).await, ErrorClass::Rank);
    world.barrier().await?;
    for round in 0..4 {
        let (epoch, exposure) =
            tokio::try_join!(window.start(&[right(&world)]), window.post(&[left(&world)]))?;
        epoch.put(right(&world), 0, &pattern(round + world.rank(), LONG)).await?;
        epoch.close().await?;
        if round % 2 == 0 {
            exposure.wait().await?;
        } else {
            drop(exposure.wait());
        }
        assert!(*window.local().await? == pattern(round + left(&world), LONG));
    }
    window.free().await
}

on_both_runtimes!(a_frozen_window_lends_every_part, ranks = [1, 3]);
async fn a_frozen_window_lends_every_part(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::from_vec(&world, pattern(world.rank(), 10)).await?;
    let frozen = window.freeze().await?;
    let node = world.blocking().split_shared(0).group();
    match world.blocking().group().translate_rank(right(&world), &node) {
        Some(_) => assert_eq!(frozen.part(right(&world))?, pattern(right(&world), 10)),
        None => assert_fails(frozen.part(right(&world)), ErrorClass::RmaShared),
    }
    assert_fails(window.local().await, ErrorClass::RmaSync);
    frozen.thaw().await?;
    drop(window.freeze().await?);
    window.local().await?[0] = 3;
    assert_eq!(window.into_vec().await?[0], 3);
    Ok(())
}

on_both_runtimes!(the_next_call_waits_for_an_epoch_that_is_ending, ranks = [1, 3], nodes = [0, 1]);
async fn the_next_call_waits_for_an_epoch_that_is_ending(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::allocate(&world, LONG).await?;
    for round in 0..4 {
        let (epoch, values) = (window.lock_all().await?, Arc::<[u64]>::from(pattern(round, LONG)));
        drop(epoch.rput(right(&world), 0, Arc::clone(&values)));
        if round % 2 == 0 {
            drop(epoch.close());
        } else {
            drop(epoch);
        }
        let fenced = window.fence().await?;
        assert_eq!(fenced.load(world.rank(), LONG - 1).await?, values[LONG - 1]);
        match round {
            0 => drop(fenced.close()),
            1 => drop((fenced.next(), fenced)),
            _ => drop(fenced),
        }
    }
    window.free().await
}

on_both_runtimes!(the_next_call_waits_for_a_dropped_collective, ranks = [2, 3]);
async fn the_next_call_waits_for_a_dropped_collective(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::<u8>::allocate(&world, 1).await?;
    for _ in 0..20 {
        drop(window.fence());
        drop(window.freeze());
        drop(window.freeze().await?.thaw());
        window.local().await?[0] += 1;
        let hints = Info::new();
        tokio::try_join!(window.set_info(&hints), window.fence())?.1.close().await?;
    }
    assert_eq!(window.into_vec().await?, [20]);
    Ok(())
}

on_both_runtimes!(a_dropped_start_leaves_the_post, ranks = 2);
async fn a_dropped_start_leaves_the_post(world: AsyncComm) -> Result<()> {
    let (window, other) = (AsyncWindow::allocate(&world, 1).await?, right(&world));
    let mut exposed = window.post(&[other]).await?.wait();
    world.barrier().await?;
    drop(window.start(&[other]));
    world.barrier().await?;
    assert!(poll!(&mut exposed).is_pending());
    world.barrier().await?;
    window.start(&[other]).await?.store(other, 0, 7u8).await?;
    exposed.await?;
    assert_eq!(window.into_vec().await?, [7]);
    Ok(())
}

on_both_runtimes!(a_flush_waits_for_dropped_transfers, ranks = 2, nodes = [0, 1]);
async fn a_flush_waits_for_dropped_transfers(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::allocate(&world, 4 * LONG).await?;
    let epoch = window.lock_all().await?;
    for round in 0..4 {
        drop(epoch.rput(right(&world), 0, pattern(round, 4 * LONG)));
        if round % 2 == 0 { epoch.flush(right(&world)) } else { epoch.flush_all() }.await?;
        world.barrier().await?;
        assert_eq!(epoch.load(world.rank(), 4 * LONG - 1).await? >> 32, round as u64);
        world.barrier().await?;
    }
    Ok(())
}

#[rmpi_async::test(ranks = 1)]
async fn a_forgotten_waiter_does_not_keep_its_epoch_open(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::<u8>::allocate(&world, 1).await?;
    let epoch = window.lock_all().await?;
    let mut waiter = Box::pin(epoch.wait_until(0, |value| value > 0));
    assert!(poll!(&mut waiter).is_pending());
    std::mem::forget(waiter);
    drop(epoch);
    window.free().await
}

on_both_runtimes!(keys_and_hints_work_on_a_window, ranks = 2);
async fn keys_and_hints_work_on_a_window(world: AsyncComm) -> Result<()> {
    let (window, key, value) = (AsyncWindow::<u8>::allocate(&world, 1).await?, WindowKey::new(), Arc::new(7));
    key.set(&window, Arc::clone(&value))?;
    assert_eq!(key.get(window.clone().blocking()).as_deref(), Some(&value));
    window.set_info(&Info::from([("no_locks", "true")])).await?;
    assert_eq!(window.info().get("no_locks"), Some("true"));
    assert_fails(window.lock(0, LockKind::Shared).await, ErrorClass::RmaSync);
    window.free().await?;
    assert_eq!(Arc::strong_count(&value), 1);
    Ok(())
}
