//! Several threads of a rank in the engine at once.

use std::thread;

use rmpi_safe::prelude::*;

use super::LONG;

const THREADS: u32 = 4;

fn on_threads<T: Send>(work: impl Fn(u32) -> Result<T> + Sync) -> Result<Vec<T>> {
    let work = &work;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[rmpi_safe::test(ranks = [2, 3])]
fn threads_that_compete_take_each_message_once_and_in_order(world: SimpleCommunicator) -> Result<()> {
    const EACH: u32 = 1500;
    let senders = (world.size() as u32 - 1) * THREADS;
    if world.rank() > 0 {
        let first = (world.rank() as u32 - 1) * THREADS;
        return on_threads(|thread| {
            (0..EACH).try_for_each(|number| world.send_to(0, 0, &[first + thread, number]))
        })
        .map(drop);
    }
    // Each thread receives in its own way.
    let receive = |thread| match thread {
        0 => world.receive_vec_from::<u32>(ANY_SOURCE, 0).map(|(values, _)| (values[0], values[1])),
        1 => world.start_receive(ANY_SOURCE, ANY_TAG)?.wait().map(|(pair, _)| pair),
        _ => world.receive_from(ANY_SOURCE, 0).map(|(pair, _)| pair),
    };
    let mut taken = on_threads(|thread| {
        (0..senders * EACH / THREADS).map(|_| receive(thread)).collect::<Result<Vec<(u32, u32)>>>()
    })?;
    for pairs in &mut taken {
        pairs.sort_by_key(|&(sender, _)| sender);
        assert!(pairs.is_sorted(), "a message overtook an earlier one of its sender");
    }
    let mut all = taken.concat();
    all.sort_unstable();
    assert!(
        all.into_iter().eq((0..senders).flat_map(|sender| (0..EACH).map(move |number| (sender, number))))
    );
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn threads_take_the_lock_from_its_owner(world: SimpleCommunicator) -> Result<()> {
    // A thread comes to own the lock within a burst, and loses it to the next that is scheduled.
    on_threads(|thread| {
        for number in 0..5000u32 {
            let request = world.start_receive::<u32>(0, thread as i32)?;
            world.send_to(0, thread as i32, &number)?;
            assert_eq!(request.wait()?.0, number);
            if number % 500 == 0 {
                thread::yield_now();
            }
        }
        Ok(())
    })
    .map(drop)
}

#[rmpi_safe::test(ranks = [1, 2, 3])]
fn threads_interleave_every_protocol_on_one_link(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) =
        ((world.rank() + 1) % world.size(), (world.rank() + world.size() - 1) % world.size());
    on_threads(|thread| {
        for round in 0..40 {
            let len = [0, 20, 5000, 70_000, LONG][(round + thread as usize) % 5];
            let mode = [SendMode::Standard, SendMode::Synchronous][round % 2];
            let data = |rank: Rank| vec![(round as u32 * 16 + thread * 4 + rank as u32) as u8; len];
            let send = world.start_send_in_mode(mode, next, thread as i32, data(world.rank()))?;
            assert!(world.receive_vec_from::<u8>(previous, thread as i32)?.0 == data(previous));
            send.wait()?;
        }
        Ok(())
    })
    .map(drop)
}
