//! Futures that are dropped and forgotten at random points. A lost wake-up shows as a hang.

use std::alloc::System;
use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use cap::Cap;
use fastrand::Rng;
use futures_util::poll;
use rmpi_async::prelude::*;
use tokio::task::yield_now;
use tokio::time::sleep;

use crate::ring::{LONG, left, pattern, right};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

/// Polls a future a few times or none, now and then with a pause in which the engine goes on alone. Then drops it.
async fn try_briefly<F: Future>(random: &mut Rng, future: F) -> Option<F::Output> {
    let mut future = Box::pin(future);
    for _ in 0..random.usize(0..5) {
        if let std::task::Poll::Ready(output) = poll!(&mut future) {
            return Some(output);
        }
        if random.u8(0..30) == 0 { sleep(Duration::from_micros(100)).await } else { yield_now().await }
    }
    None
}

/// Awaits a future, drops it or forgets it.
async fn mistreat<T>(
    random: &mut Rng,
    mut future: impl Future<Output = Result<T>> + Unpin,
) -> Result<Option<T>> {
    if let Some(outcome) = try_briefly(random, &mut future).await {
        return outcome.map(Some);
    }
    match random.u8(0..3) {
        0 => return future.await.map(Some),
        1 => drop(future),
        _ => mem::forget(future),
    }
    Ok(None)
}

fn any_len(random: &mut Rng) -> usize {
    [0, 1, 1, 1, 3, 3, 500, 500, 5000, LONG / 3][random.usize(0..10)]
}

on_both_runtimes!(no_message_is_lost_or_overtaken, ranks = [1, 2, 3]);
async fn no_message_is_lost_or_overtaken(world: AsyncComm) -> Result<()> {
    const MESSAGES: i32 = 500;
    let script = |rank: Rank| {
        let mut random = Rng::with_seed(rank as u64);
        (0..MESSAGES).map(move |number| (random.i32(0..3), pattern(number, any_len(&mut random))))
    };
    let sender = async {
        let mut random = Rng::with_seed(100 + world.rank() as u64);
        for (tag, values) in script(world.rank()) {
            let mode = if random.bool() { SendMode::Standard } else { SendMode::Synchronous };
            let mut send = world.send_in_mode(mode, right(&world), tag, values);
            try_briefly(&mut random, &mut send).await.transpose()?;
            if random.bool() {
                mem::forget(send);
            }
        }
        Ok(())
    };
    let receiver = async {
        let mut random = Rng::with_seed(200 + world.rank() as u64);
        let mut due: VecDeque<_> = script(left(&world)).collect();
        while !due.is_empty() {
            let tag = if random.bool() { ANY_TAG } else { due[random.usize(0..due.len().min(5))].0 };
            let source = if random.bool() { ANY_SOURCE } else { left(&world) };
            let receive = world.receive_vec::<u64>(source, tag);
            let message = match random.u8(0..4) {
                0 => Some(receive.await),
                _ => try_briefly(&mut random, receive).await,
            };
            if let Some((values, status)) = message.transpose()? {
                let oldest = due.iter().position(|&(other, _)| tag == ANY_TAG || tag == other);
                assert!(due.remove(oldest.unwrap()) == Some((status.tag(), values)), "{} are due", due.len());
            }
        }
        Ok(())
    };
    tokio::try_join!(sender, receiver).and(world.barrier().await)
}

on_both_runtimes!(no_transfer_lock_or_collective_is_lost, ranks = [1, 2, 3], nodes = [0, 1, 1]);
async fn no_transfer_lock_or_collective_is_lost(world: AsyncComm) -> Result<()> {
    const LEN: usize = LONG / 3;
    let (window, size) = (AsyncWindow::<u64>::allocate(&world, LEN).await?, world.size());
    let (mut random, mut added) = (Rng::with_seed(world.rank() as u64), vec![[0u64; 2]; size as usize]);
    for round in 0..150 {
        let rank = random.i32(0..size);
        let kind = if random.bool() { LockKind::Shared } else { LockKind::Exclusive };
        if let Some(epoch) = try_briefly(&mut random, window.lock(rank, kind)).await.transpose()? {
            for _ in 0..random.usize(0..5) {
                let len = if random.u8(0..4) == 0 { LEN } else { 1 };
                let sum = epoch.raccumulate(rank, 0, vec![1; len], Op::Sum);
                mistreat(&mut random, Box::pin(async { Ok(sum.await?) })).await?;
                added[rank as usize][0] += 1;
                added[rank as usize][1] += u64::from(len == LEN);
                if random.bool() {
                    mistreat(&mut random, epoch.flush(rank)).await?;
                }
            }
            if random.bool() {
                mistreat(&mut random, epoch.close()).await?;
            }
        }
        let sum = mistreat(&mut random, world.all_reduce(round, Op::Sum)).await?;
        assert!(sum.is_none_or(|sum| sum == round * size));
    }
    let totals = world.reduce_scatter(added.concat(), Op::Sum).await?;
    let part = window.into_vec().await?;
    assert!(part[0] == totals[0] && part[1..].iter().all(|&sum| sum == totals[1]));
    Ok(())
}

on_both_runtimes!(no_signal_is_missed, ranks = [2, 3]);
async fn no_signal_is_missed(world: AsyncComm) -> Result<()> {
    let window = AsyncWindow::<u64>::allocate(&world, 2).await?;
    let (epoch, mut random) = (window.lock_all().await?, Rng::with_seed(world.rank() as u64));
    for lap in 1..300 {
        // The pauses fall on both sides of the moment at which the next rank goes to sleep.
        if random.u8(0..4) == 0 {
            std::thread::sleep(Duration::from_micros(random.u64(0..1500)));
        }
        drop(epoch.rput_signal(right(&world), 1, [lap], (0, 1, Op::Sum)));
        try_briefly(&mut random, epoch.wait_until(0, |count| count >= lap)).await.transpose()?;
        epoch.wait_until(0, |count| count >= lap).await?;
        assert!(epoch.load(world.rank(), 1).await? >= lap);
    }
    world.barrier().await
}

on_both_runtimes!(dropped_futures_leak_nothing, ranks = 2);
async fn dropped_futures_leak_nothing(world: AsyncComm) -> Result<()> {
    const CYCLES: usize = 400;
    let window = AsyncWindow::<u64>::allocate(&world, LONG / 3).await?;
    let (mut random, mut sizes, mut is_flat) = (Rng::with_seed(world.rank() as u64), Vec::new(), false);
    // A leak grows in every phase. The pool of packets to other nodes may grow in as many as it has packets.
    for _ in 0..20 {
        for _ in 0..CYCLES {
            let len = any_len(&mut random);
            try_briefly(&mut random, world.send(right(&world), 0, vec![0u64; len])).await;
            while try_briefly(&mut random, world.receive_vec::<u64>(left(&world), 0)).await.is_none() {}
            try_briefly(&mut random, world.receive::<u8>(left(&world), 1)).await;
            try_briefly(&mut random, world.all_gather(0u8)).await;
            try_briefly(&mut random, window.lock(0, LockKind::Exclusive)).await;
            let epoch = window.lock_all().await?;
            try_briefly(&mut random, epoch.rget(right(&world), 0, vec![0; len])).await;
            try_briefly(&mut random, epoch.wait_until(0, |value| value > 0)).await;
            try_briefly(&mut random, epoch.close()).await;
        }
        drop(window.fence().await?);
        window.local().await?;
        // The engine may be about to drop the buffer of an operation that is over.
        let mut size = usize::MAX;
        for _ in 0..10 {
            sleep(Duration::from_millis(1)).await;
            size = HEAP.allocated().min(size);
        }
        // That is less than one operation's bookkeeping in each cycle.
        is_flat |= sizes.last().is_some_and(|last| size < last + 32 * CYCLES);
        sizes.push(size);
        if world.all_reduce(is_flat, Op::LogicalAnd).await? {
            return Ok(());
        }
    }
    assert!(is_flat, "the heap kept growing: {sizes:?}");
    Ok(())
}
