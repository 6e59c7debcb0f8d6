//! Every wait falls asleep, and whatever ends it wakes it. A test that fails here hangs.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;

use super::{LONG, Task};

/// Rank 0 runs `wait`, and rank 1 runs `end` once that sleeps.
fn wake_rank(
    world: &SimpleCommunicator,
    wait: impl FnOnce() -> Result<()>,
    end: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let sleeper = Task::of_rank(world, 0);
    match world.rank() {
        0 => wait(),
        1 => {
            sleeper.await_sleep();
            end()
        }
        _ => Ok(()),
    }
}

/// A new thread runs `wait`, and this one runs `end` once that sleeps.
fn wake_thread<T: Send>(wait: impl FnOnce() -> T + Send, end: impl FnOnce()) -> T {
    let (introduce, introduced) = mpsc::channel();
    thread::scope(|threads| {
        let sleeper = threads.spawn(move || {
            introduce.send(Task::current()).unwrap();
            wait()
        });
        introduced.recv().unwrap().await_sleep();
        end();
        sleeper.join().unwrap()
    })
}

#[rmpi_safe::test(ranks = [2, 5])]
fn a_message_wakes_its_receiver(world: SimpleCommunicator) -> Result<()> {
    for (len, source) in [(0, 1), (8, ANY_SOURCE), (100_000, 1), (LONG, ANY_SOURCE)] {
        let (sent, mut buffer) = (vec![7u8; len], vec![0u8; len]);
        let send = || world.send_to(0, 0, &sent);
        let receive = || world.receive_from_into(source, 0, &mut buffer).map(|_| assert!(buffer == sent));
        wake_rank(&world, receive, send)?;
        wake_rank(
            &world,
            || world.receive_vec_from::<u8>(source, 0).map(|got| assert!(got.0 == sent)),
            send,
        )?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 5])]
fn a_receive_wakes_its_sender(world: SimpleCommunicator) -> Result<()> {
    // Many short messages fill the ring, so that it is room in there that their sender waits for.
    let cases = [
        (SendMode::Synchronous, 0, 1),
        (SendMode::Standard, LONG, 1),
        (SendMode::Standard, 8, 1000),
        (SendMode::Standard, 5000, 300),
    ];
    for (mode, len, count) in cases {
        let sent = |number: usize| vec![number as u8; len];
        let send = || (0..count).try_for_each(|number| world.send_in_mode(mode, 1, 0, &sent(number)));
        let receive = |number| world.receive_vec_from::<u8>(0, 0).map(|got| assert!(got.0 == sent(number)));
        wake_rank(&world, send, || (0..count).try_for_each(receive))?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn finalizing_wakes_a_rank_that_waits_in_vain(world: SimpleCommunicator) -> Result<()> {
    let wait = || {
        assert_eq!(world.receive_from::<u8>(1, 0).unwrap_err().class(), ErrorClass::ProcAborted);
        Ok(())
    };
    wake_rank(&world, wait, || Ok(()))
}

#[rmpi_safe::test(ranks = 1)]
fn a_thread_wakes_another_of_its_own_rank(world: SimpleCommunicator) {
    let (me, long) = (world.this_process(), vec![3u8; LONG]);
    assert_eq!(wake_thread(|| me.receive::<u8>().0, || me.send(&5u8)), 5);
    assert!(wake_thread(|| me.receive_vec::<u8>().0, || me.send(&long)) == long);
    wake_thread(|| me.send(&long), || assert!(me.receive_vec::<u8>().0 == long));
    // The waker's own progress takes the frame, so the sleeper finds the ring empty.
    let send_and_look = || {
        me.send(&6u8);
        assert!(me.immediate_probe_with_tag(1).is_none());
    };
    assert_eq!(wake_thread(|| me.receive_with_tag::<u8>(0).0, send_and_look), 6);
}

#[rmpi_safe::test(ranks = 2)]
fn no_message_is_missed_while_its_receiver_falls_asleep(world: SimpleCommunicator) -> Result<()> {
    // The delays sweep across the moment at which a wait arms its doorbell.
    for delay in 400..700 {
        if world.rank() == 0 {
            let until = Instant::now() + Duration::from_micros(delay);
            while Instant::now() < until {}
            world.send_to(1, 0, &delay)?;
        }
        assert_eq!(world.receive_from::<u64>(1 - world.rank(), 0)?.0, delay);
        if world.rank() == 1 {
            world.send_to(0, 0, &delay)?;
        }
    }
    Ok(())
}
