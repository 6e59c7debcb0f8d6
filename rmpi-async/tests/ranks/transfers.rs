//! Every form of transfer, on every flavour of window and with every kind of buffer.

use std::sync::Arc;

use futures_util::future::try_join_all;
use rmpi_async::prelude::*;
use rmpi_safe::error::ErrorClass;
use rmpi_safe::window::{Flavor, Location, Sink, Source};

use crate::failure::assert_fails;
use crate::ring::{LONG, left, pattern, right};

fn shared(values: &[u64]) -> Result<SharedBuffer<u64>> {
    let mut buffer = SharedBuffer::zeroed(values.len())?;
    buffer.copy_from_slice(values);
    Ok(buffer)
}

/// Runs the request forms with buffers that `source` and `sink` make of some values.
async fn request_forms<K, S, D>(
    (epoch, rank, at): (&AsyncEpoch<u64, K>, Rank, impl Location<u64, K> + Copy + Send + 'static),
    len: usize,
    source: impl Fn(&[u64]) -> Result<S>,
    sink: impl Fn(&[u64]) -> Result<D>,
) -> Result<()>
where
    S: Source<u64> + AsRef<[u64]> + Send + 'static,
    D: Sink<u64> + AsRef<[u64]> + Send + 'static,
{
    let (values, zeros) = (pattern(fastrand::i32(0..1000), len), vec![0; len]);
    let times = |factor: u64| values.iter().map(|value| factor * value).collect::<Vec<_>>();
    // All start before any is awaited, and they take effect in that order.
    let put = epoch.rput(rank, at, source(&values)?);
    let first = epoch.rget(rank, at, sink(&zeros)?);
    let add = epoch.raccumulate(rank, at, source(&values)?, Op::Sum);
    let fetch = epoch.rget_accumulate(rank, at, source(&values)?, sink(&zeros)?, Op::Sum);
    assert!(epoch.rget(rank, at, sink(&zeros)?).await?.as_ref() == times(3));
    let (operand, old) = fetch.await?;
    assert!(operand.as_ref() == values && old.as_ref() == times(2));
    assert!(
        add.await?.as_ref() == values && first.await?.as_ref() == values && put.await?.as_ref() == values
    );
    Ok(())
}

/// Runs all forms on `LONG` elements that no other rank uses.
async fn all_forms<K: 'static>(
    window: &AsyncWindow<u64, K>,
    rank: Rank,
    at: impl Location<u64, K> + Copy + Send + Sync + 'static,
) -> Result<()> {
    let epoch = window.lock_all().await?;
    for len in [LONG, 0, 1, 100] {
        let target = (&epoch, rank, at);
        let (vector, boxed) = (|all: &[u64]| Ok(all.to_vec()), |all: &[u64]| Ok(Box::<[u64]>::from(all)));
        request_forms(target, len, vector, boxed).await?;
        request_forms(target, len, boxed, shared).await?;
        request_forms(target, len, shared, vector).await?;
        request_forms(target, len, |all| Ok(Arc::<[u64]>::from(all)), vector).await?;

        let (values, mut found) = (pattern(rank, len), vec![0; len]);
        epoch.put(rank, at, &values).await?;
        epoch.accumulate(rank, at, &values, Op::BitwiseXor).await?;
        epoch.get_accumulate(rank, at, &values, &mut found, Op::Replace).await?;
        assert!(found == vec![0; len]);
        epoch.get(rank, at, &mut found).await?;
        assert!(found == values);
    }
    epoch.store(rank, at, 5).await?;
    assert_eq!(epoch.fetch_and_op(rank, at, 2, Op::Sum).await?, 5);
    assert_eq!(epoch.compare_and_swap(rank, at, 0, 1).await?, 7);
    assert_eq!(epoch.compare_and_swap(rank, at, 7, 8).await?, 7);
    assert_eq!((epoch.fetch(rank, at).await?, epoch.load(rank, at).await?), (8, 8));
    epoch.flush(rank).await?;
    epoch.close().await
}

on_both_runtimes!(every_form_works_on_fixed_windows, ranks = [1, 3], nodes = [0, 1]);
async fn every_form_works_on_fixed_windows(world: AsyncComm) -> Result<()> {
    let buffer = SharedBuffer::zeroed(LONG + 9)?.expose();
    let mut windows = vec![
        (AsyncWindow::allocate(&world, LONG + 2).await?, Flavor::Allocate),
        (AsyncWindow::from_vec(&world, vec![0; LONG + 2]).await?, Flavor::Create),
        (AsyncWindow::over(&world, &buffer, 7..LONG + 9).await?, Flavor::Create),
    ];
    let shared = AsyncWindow::allocate_shared(&world, LONG + 2).await;
    if world.blocking().split_shared(0).size() == world.size() {
        windows.push((shared?, Flavor::Shared));
    } else {
        assert_fails(shared, ErrorClass::RmaShared);
    }
    for (window, flavor) in windows {
        assert_eq!((window.flavor(), window.len(), window.len_at(0)?), (flavor, LONG + 2, LONG + 2));
        all_forms(&window, right(&world), 2).await?;
        window.free().await?;
    }
    assert_eq!(buffer.reclaim()?[9], 8);
    Ok(())
}

on_both_runtimes!(every_form_works_on_dynamic_windows, ranks = [1, 3], nodes = [0, 1]);
async fn every_form_works_on_dynamic_windows(world: AsyncComm) -> Result<()> {
    let window = AsyncDynamicWindow::new(&world).await?;
    let (region, short) = (window.attach(vec![0; LONG]).await?, window.attach(vec![4]).await?);
    let at = world.all_gather(region.address()).await?[right(&world) as usize];
    all_forms(&window, right(&world), at).await?;
    world.barrier().await?;
    let values = AsyncDynamicWindow::detach(region).await;
    assert_eq!((values.len(), values[0]), (LONG, 8));
    assert_eq!(AsyncDynamicWindow::detach(short).await, [4]);
    world.barrier().await?;
    assert_fails(window.lock_all().await?.load(right(&world), at).await, ErrorClass::RmaRange);
    window.free().await
}

on_both_runtimes!(datatypes_and_the_own_part_are_ends_of_transfers, ranks = 2, nodes = [0, 1]);
async fn datatypes_and_the_own_part_are_ends_of_transfers(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::from_vec(&world, pattern(world.rank(), 3 * LONG)).await?;
    let (epoch, every_other) = (window.lock_all().await?, Selection::<u64>::strided(LONG, 1, 2)?);
    epoch.rput(right(&world), every_other.on(LONG), Own(0..LONG)).await?;
    let spread = epoch.rget(right(&world), 0, every_other.on(vec![0; 2 * LONG])).await?.into_inner();
    assert!(spread.into_iter().step_by(2).eq(pattern(right(&world), LONG)));
    epoch.close().await?;
    assert!(window.into_vec().await?.into_iter().skip(LONG).step_by(2).eq(pattern(left(&world), LONG)));
    Ok(())
}

on_both_runtimes!(a_failed_transfer_gives_its_buffers_back, ranks = 2, nodes = [0, 1]);
async fn a_failed_transfer_gives_its_buffers_back(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::<u64>::allocate(&world, LONG).await?;
    let epoch = window.lock_all().await?;
    for (rank, at, class) in [(1, LONG, ErrorClass::RmaRange), (2, 0, ErrorClass::Rank)] {
        for values in [pattern(1, 1), pattern(2, LONG)] {
            let failure = epoch.rput(rank, at, values.clone()).await.unwrap_err();
            assert!(failure.buffer == values);
            assert_fails(epoch.rget(rank, at, failure.buffer).await, class);
            let failure =
                epoch.rget_accumulate(rank, at, values.clone(), values.clone(), Op::Sum).await.unwrap_err();
            assert!(failure.buffer == (values.clone(), values.clone()));
            assert_fails(epoch.put(rank, at, &values).await, class);
        }
    }
    assert_eq!(epoch.rget(None, LONG, [3]).await?, [3]);
    epoch.clone().close().await?;
    assert_fails(epoch.rput(0, 0, pattern(0, LONG)).await, ErrorClass::RmaSync);
    assert_fails(epoch.load(0, 0).await, ErrorClass::RmaSync);
    assert_fails(epoch.flush_all().await, ErrorClass::RmaSync);
    assert_fails(epoch.close().await, ErrorClass::RmaSync);
    assert!(window.into_vec().await? == vec![0; LONG]);

    let hints = Info::from([("no_locks", "perhaps")]);
    assert_eq!(AsyncWindow::from_vec_with(&world, vec![1u8, 2], &hints).await.unwrap_err().buffer, [1, 2]);
    Ok(())
}

on_both_runtimes!(many_tasks_share_one_epoch, ranks = [1, 2, 5]);
async fn many_tasks_share_one_epoch(world: AsyncComm) -> Result<()> {
    const TASKS: u64 = 8;
    const ROUNDS: u64 = 300;
    let window = AsyncWindow::<u64>::allocate(&world, LONG).await?;
    let epoch = window.lock_all().await?;
    let count = |epoch: AsyncEpoch<u64>| async move {
        let long = epoch.raccumulate(0, 1, vec![1; LONG - 1], Op::Sum);
        let mut tickets = Vec::new();
        for _ in 0..ROUNDS {
            tickets.push(epoch.fetch_and_op(0, 0, 1, Op::Sum).await.unwrap());
        }
        long.await.unwrap();
        tickets
    };
    let tickets = try_join_all((0..TASKS).map(|_| tokio::spawn(count(epoch.clone())))).await.unwrap();
    epoch.close().await?;
    let (mut tickets, tasks) = (world.all_gather_vec(tickets.concat()).await?, TASKS * world.size() as u64);
    tickets.sort_unstable();
    assert!(tickets.into_iter().eq(0..tasks * ROUNDS));
    let part = window.into_vec().await?;
    assert!(world.rank() > 0 || part[1..].iter().all(|&sum| sum == tasks));
    Ok(())
}

on_both_runtimes!(a_signal_follows_its_data, ranks = [1, 2, 5], nodes = [0, 1]);
async fn a_signal_follows_its_data(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::<u64>::allocate(&world, 1 + LONG).await?;
    let epoch = window.lock_all().await?;
    for (round, len) in (1..).zip([3, LONG, 0, LONG, 1]) {
        let sent = epoch.rput_signal(right(&world), 1, pattern(round, len), (0, 1, Op::Sum));
        assert_eq!(epoch.wait_until(0, |signals| signals >= round as u64).await?, round as u64);
        assert!(epoch.rget(world.rank(), 1, vec![0; len]).await? == sent.await?);
        world.barrier().await?;
    }
    assert_fails(epoch.rput_signal(world.rank(), LONG, [1, 2], (0, 1, Op::Sum)).await, ErrorClass::RmaRange);
    assert_fails(epoch.rput_signal(world.rank(), 0, [9], (1 + LONG, 1, Op::Sum)).await, ErrorClass::RmaRange);
    assert_fails(epoch.rput_signal(world.rank(), 0, [9], (1, 1, Op::MaxLoc)).await, ErrorClass::Op);
    assert_eq!(epoch.fetch(world.rank(), 0).await?, 5);
    Ok(())
}

on_both_runtimes!(each_waiter_wakes_for_its_own_cell_or_for_the_close, ranks = 2);
async fn each_waiter_wakes_for_its_own_cell_or_for_the_close(world: AsyncComm) -> Result<()> {
    const CELLS: usize = 200;
    let window = AsyncWindow::<u64>::allocate(&world, CELLS).await?;
    let epoch = window.lock_all().await?;
    let wait = |at| {
        let epoch = epoch.clone();
        tokio::spawn(async move { epoch.wait_until(at, |value| value > 0).await })
    };
    let mut waiters: Vec<_> = (0..CELLS).map(wait).collect();
    for at in (1..CELLS).rev() {
        epoch.compare_and_swap(right(&world), at, 0, at as u64).await?;
        assert_eq!(waiters.pop().unwrap().await.unwrap()?, at as u64);
    }
    epoch.flush_all().await?;
    epoch.close().await?;
    assert_fails(waiters.pop().unwrap().await.unwrap(), ErrorClass::RmaSync);
    window.free().await
}
