//! Messages that go from buffer to buffer.

use std::thread;

use rmpi_core::datatype::{Buffer, BufferMut};
use rmpi_core::ids;
use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rmpi_safe::request::scope;

use super::{LEAST, numbers, turn_on};
use crate::failure::assert_fails;

/// Counts of 8 bytes on both sides of the lengths at which a message is shared, waits for its receive, and has more pieces.
const COUNTS: [usize; 7] =
    [LEAST / 8 - 1, LEAST / 8, 5001, 32 << 10, (32 << 10) + 1, (64 << 10) + 1, 300_007];
/// More than a ring holds.
const LONG: usize = 600_011;

fn neighbours(world: &SimpleCommunicator) -> (Rank, Rank) {
    ((world.rank() + 1) % world.size(), (world.rank() + world.size() - 1) % world.size())
}

#[rmpi_safe::test(ranks = [1, 2, 3, 5])]
fn arrive_whole_in_every_mode_and_leave_the_rest_of_the_buffer_alone(
    world: SimpleCommunicator,
) -> Result<()> {
    turn_on();
    let (next, previous) = neighbours(&world);
    for (count, mode) in
        COUNTS.into_iter().flat_map(|it| [(it, SendMode::Standard), (it, SendMode::Synchronous)])
    {
        let expected = numbers(count, previous);
        let send = world.start_send_in_mode(mode, next, 0, numbers(count, world.rank()))?;
        let mut room = vec![7u64; count + 9];
        world.receive_from_into(previous, 0, &mut room[1..])?;
        assert!(room[1..=count] == expected && room[0] == 7 && room[count + 1..] == [7; 8]);

        let mut data = send.wait()?;
        assert!(world.exchange_vec(Route::new(next, previous), &data)?.0 == expected);
        world.exchange_in_place(Route::new(next, previous), &mut data)?;
        assert!(data == expected);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn arrive_in_buffers_that_cannot_be_lent_and_fail_in_those_that_do_not_fit(
    world: SimpleCommunicator,
) -> Result<()> {
    const COUNT: usize = 40_000;
    let mut private = vec![0u64; COUNT];
    turn_on();
    let data = numbers(COUNT, 0);
    if world.rank() == 0 {
        (0..4).try_for_each(|_| world.send_to(1, 0, &data))?;
        return world.as_core().send(
            ids::Rank(1),
            ids::Tag(0),
            SendMode::Standard,
            Buffer::bytes(&vec![2; LEAST]),
        );
    }
    world.receive_from_into(0, 0, &mut private)?;
    let mut wide = vec![0u64; 2 * COUNT];
    world.receive_from_into(0, 0, &mut Selection::strided(COUNT, 1, 2)?.of_mut(&mut wide)?)?;
    assert!(private == data && wide.iter().step_by(2).eq(&data));

    let (mut short, mut other) = (vec![0u64; COUNT - 1], vec![0.0f64; COUNT]);
    assert_fails(world.receive_from_into(0, 0, &mut short), ErrorClass::Truncate, "does not fit");
    assert_fails(world.receive_from_into(0, 0, &mut other), ErrorClass::Type, "receives");
    assert!(short == vec![0; COUNT - 1] && other == vec![0.0; COUNT]);

    let mut flags = vec![false; LEAST];
    world.receive_from_into(0, 0, &mut flags)?;
    assert!(flags == vec![true; LEAST]);
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 3])]
fn a_send_that_would_have_gone_unasked_still_returns_without_its_receive(
    world: SimpleCommunicator,
) -> Result<()> {
    turn_on();
    let (next, previous) = neighbours(&world);
    // In all they cost far more than a rank's credit, which must therefore come back.
    let (data, expected) = (numbers(32 << 10, world.rank()), numbers(32 << 10, previous));
    for _ in 0..40 {
        (0..3).try_for_each(|tag| world.send_to(next, tag, &data))?;
        for tag in (0..3).rev() {
            assert!(world.receive_vec_from::<u64>(previous, tag)?.0 == expected);
        }
    }
    Ok(())
}

/// Runs `work` on `worker` while the other rank makes no call that could move a message.
fn alone(flag: &mut Window<u8>, worker: Rank, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let (is_worker, epoch) = (flag.as_core().rank().0 == worker, flag.lock_all()?);
    let view = epoch.view(0)?;
    let await_step = |step| {
        while view.load(0)? != step {
            thread::yield_now();
        }
        Ok::<_, rmpi_safe::error::Error>(())
    };
    if is_worker {
        await_step(1)?;
        work()?;
        view.store(0, 2)
    } else {
        view.store(0, 1)?;
        await_step(2)
    }
}

#[rmpi_safe::test(ranks = 2, one_node = "it shares buffers")]
fn a_receiver_copies_all_by_itself_while_the_sender_computes(world: SimpleCommunicator) -> Result<()> {
    let mut flag = Window::allocate(&world, 1)?;
    // These need no shared heap.
    let mut buffer = SharedBuffer::zeroed(LONG)?;
    if world.rank() == 0 {
        buffer.copy_from_slice(&numbers(LONG, 0));
        return scope(|scope| {
            let send = world.process_at_rank(1).immediate_send(scope, &*buffer);
            alone(&mut flag, 1, || Ok(())).map(|()| send.wait_without_status())
        });
    }
    alone(&mut flag, 1, || world.receive_from_into(0, 0, &mut *buffer).map(drop))?;
    assert!(*buffer == numbers(LONG, 0));
    Ok(())
}

#[rmpi_safe::test(ranks = 2, one_node = "it shares buffers")]
fn a_sender_copies_the_rest_while_the_receiver_computes(world: SimpleCommunicator) -> Result<()> {
    turn_on();
    let mut flag = Window::allocate(&world, 1)?;
    if world.rank() == 0 {
        let send = world.start_send(1, 0, numbers(LONG, 0))?;
        return alone(&mut flag, 0, || send.wait().map(drop));
    }
    world.probe_from(0, 0)?;
    let receive = world.start_receive_into(0, 0, vec![0u64; LONG])?;
    alone(&mut flag, 0, || Ok(()))?;
    assert!(receive.wait()?.0 == numbers(LONG, 0));
    Ok(())
}

/// Rank 0 sends from `buffer` and rank 1 receives into its own, and either or both drop their requests on the way.
fn drop_at_any_moment(world: &SimpleCommunicator, mut buffer: Vec<u64>) -> Result<()> {
    let (context, peer, tag) = (world.as_core(), ids::Rank(1 - world.rank()), ids::Tag(0));
    let (expected, blank) = (numbers(LONG, 0), vec![0; LONG]);
    for round in 0..45 {
        let (passes, drops_send, drops_receive) = (round / 3, round % 3 != 0, round % 3 != 1);
        let mut request = if world.rank() == 0 {
            buffer.copy_from_slice(&expected);
            // SAFETY: the request is completed or dropped before the buffer is touched.
            unsafe { context.start_send(peer, tag, SendMode::Standard, Buffer::of(&buffer)) }?
        } else {
            world.probe_from(0, 0)?;
            // SAFETY: as above.
            unsafe { context.start_receive(peer, tag, BufferMut::of(&mut buffer)) }?
        };
        if [drops_send, drops_receive][world.rank() as usize] {
            (0..passes).for_each(|_| rmpi_core::message::Request::progress());
        } else {
            request.wait()?;
            assert!(buffer == expected);
        }
        drop(request);
        buffer.copy_from_slice(&blank);
        // The send has ended when a later long one has.
        world.exchange_vec(Route::new(peer.0, peer.0).with_tags(1, 1), &expected[..LONG / 8])?;
        assert!(buffer == blank);
    }
    Ok(())
}

/// With 5 ranks the rings are small, so that a receiver reads even a private buffer.
#[rmpi_safe::test(ranks = [2, 5])]
fn a_buffer_is_its_owners_again_when_its_request_is_dropped_at_any_moment(
    world: SimpleCommunicator,
) -> Result<()> {
    if world.rank() < 2 {
        let private = vec![0; LONG];
        if world.size() == 2 {
            turn_on();
            drop_at_any_moment(&world, vec![0; LONG])?;
        }
        drop_at_any_moment(&world, if world.rank() == 0 { vec![0; LONG] } else { private })?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_buffered_send_leaves_without_its_receive(world: SimpleCommunicator) -> Result<()> {
    turn_on();
    let data = numbers(LEAST / 2, 0);
    if world.rank() == 0 {
        world.send_buffer().attach(size_of_val(&*data) + 1024)?;
        for _ in 0..3 {
            world.send_in_mode(SendMode::Buffered, 1, 0, &data)?;
            world.send_buffer().flush();
        }
    }
    world.barrier();
    for _ in 0..3 * world.rank() {
        assert!(world.receive_vec_from::<u64>(0, 0)?.0 == data);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn more_messages_than_slots_can_wait_and_be_cancelled_or_taken_in_any_order(
    world: SimpleCommunicator,
) -> Result<()> {
    const MESSAGES: i32 = 1100;
    turn_on();
    let data = numbers(LEAST / 8 + MESSAGES as usize, 0);
    let part = |tag: i32| &data[tag as usize..][..LEAST / 8];
    for _ in 0..2 {
        if world.rank() == 1 {
            world.barrier();
            for tag in (1..MESSAGES).rev() {
                assert!(world.receive_vec_from::<u64>(0, tag)?.0 == part(tag));
            }
            continue;
        }
        scope(|scope| {
            let peer = world.process_at_rank(1);
            let cancelled = peer.immediate_synchronous_send(scope, part(0));
            cancelled.cancel();
            assert!(cancelled.wait().is_cancelled());
            let sends: Vec<_> =
                (1..MESSAGES).map(|tag| peer.immediate_send_with_tag(scope, part(tag), tag)).collect();
            world.barrier();
            sends.into_iter().for_each(|send| send.wait_without_status());
        });
    }
    Ok(())
}
