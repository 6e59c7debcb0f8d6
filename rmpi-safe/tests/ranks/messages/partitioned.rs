//! Partitioned messages.

use std::{mem, thread};

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;

use super::{LONG, neighbours, pattern, poll};
use crate::failure::assert_fails;

#[rmpi_safe::test(ranks = [1, 2, 3, 5], nodes = [0, 0, 1])]
fn threads_fill_and_read_partitions_of_any_number_and_length(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    for (len, sent, received) in [(0, 2, 3), (12, 1, 1), (12, 12, 1), (60, 4, 6), (6000, 2, 3), (LONG, 3, 2)]
    {
        let mut send = world.partitioned_send(next, 3, vec![0u8; len], sent)?;
        let mut receive = world.partitioned_receive(previous, 3, vec![0u8; len], received)?;
        for run in 0..3 {
            let (ours, theirs) = (&pattern(len, world.rank() + run), &pattern(len, previous + run));
            receive.start()?;
            send.start()?;
            thread::scope(|threads| {
                for (index, receive) in (0..received).map(|index| (index, &receive)) {
                    let expected = &theirs[index * len / received..][..len / received];
                    threads.spawn(move || assert!(receive.wait_for(index).unwrap() == expected));
                }
                for mut partition in (0..sent).rev().map(|index| send.partition(index).unwrap()) {
                    threads.spawn(move || {
                        let start = partition.index() * len / sent;
                        partition.copy_from_slice(&ours[start..][..len / sent]);
                        partition.ready().unwrap();
                    });
                }
            });
            send.wait()?;
            let status = poll(|| receive.test())?;
            assert_eq!((status.source_rank(), status.tag(), status.byte_count()), (previous, 3, len));
            assert!(receive.buffer()? == &theirs[..]);
        }
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_partition_arrives_when_those_that_overlap_it_are_ready(world: SimpleCommunicator) -> Result<()> {
    let mut send = world.partitioned_send(0, 0, (0..12).collect(), 6)?;
    let mut receive = world.partitioned_receive(0, 0, vec![-1; 12], 4)?;
    assert_eq!(receive.arrived(1)?, Some(&[-1; 3][..]), "an inactive receive lacks nothing");
    send.start()?;
    receive.start()?;
    send.ready([5, 1])?;
    assert!((0..4).all(|index| receive.arrived(index) == Ok(None)));
    let second = receive.arrival(1);
    send.ready(2..=3)?;
    second.wait()?;
    assert_eq!(receive.arrived(1)?, Some(&[3, 4, 5][..]));
    assert!([0, 2, 3].iter().all(|&index| receive.arrived(index) == Ok(None)));
    assert!(receive.test().is_none() && send.test().is_none() && !send.is_ready());

    let mut ends = RequestSet::from_iter([send.completion(), receive.completion()]);
    assert!(ends.test_any().is_none());
    send.ready([0, 4])?;
    ends.wait_all()?;
    assert!(receive.is_active() && receive.test().is_some() && send.test().is_some() && !send.is_active());
    assert_eq!(receive.into_buffer(), send.into_buffer());
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn sends_match_in_the_order_of_their_setting_up_and_never_an_ordinary_receive(
    world: SimpleCommunicator,
) -> Result<()> {
    if world.rank() == 0 {
        drop(world.partitioned_send(1, 0, vec![0], 1)?);
        let mut sends =
            [world.partitioned_send(1, 0, vec![1], 1)?, world.partitioned_send(1, 0, vec![2], 1)?];
        for _ in 0..3 {
            for send in sends.iter_mut().rev() {
                send.start()?;
                send.ready([0])?;
                send.wait()?;
                send.buffer_mut()?[0] += 10;
            }
        }
        return world.send_to(1, 0, &-1);
    }
    drop(world.partitioned_receive(0, 0, vec![0], 1)?);
    assert_eq!(world.receive_from::<i32>(ANY_SOURCE, ANY_TAG)?.0, -1);
    for first in [1, 2] {
        let mut receive = world.partitioned_receive(0, 0, vec![0], 1)?;
        for run in 0..3 {
            receive.start()?;
            receive.wait()?;
            assert_eq!(receive.buffer()?, [first + 10 * run]);
        }
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_receive_that_starts_first_goes_on_during_other_calls(world: SimpleCommunicator) -> Result<()> {
    if world.rank() == 0 {
        world.try_barrier()?;
        let mut send = world.partitioned_send(1, 0, pattern(LONG, 1), 2)?;
        send.start()?;
        send.ready(0..2)?;
        send.wait()?;
        // These go on from a copy.
        send.start()?;
        send.ready(0..2)?;
        drop(send);
        return world.try_barrier();
    }
    let mut receive = world.partitioned_receive(0, 0, vec![0u8; LONG], 1)?;
    receive.start()?;
    world.try_barrier().and(world.try_barrier())?;
    receive.wait()?;
    receive.buffer_mut()?.fill(0);
    receive.start()?;
    assert!(receive.wait_for(0)? == pattern(LONG, 1));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_senders_partition_may_end_inside_a_receivers_element(world: SimpleCommunicator) -> Result<()> {
    let mut send = world.partitioned_send(
        0,
        0,
        vec![(true, 1u16), (false, 2), (true, 3), (true, 4), (false, 5), (false, 6)],
        2,
    )?;
    let mut receive = world.partitioned_receive(0, 0, vec![(false, 0u16, false, 0u16); 3], 3)?;
    send.start().and(receive.start())?;
    send.ready([1])?;
    assert_eq!(receive.wait_for(2)?, [(false, 5, false, 6)]);
    assert_eq!(receive.arrived(1)?, None);
    send.ready([0])?;
    assert_eq!(receive.wait_for(1)?, [(true, 3, true, 4)]);
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn buffers_that_differ_are_an_error_that_frees_the_sender(world: SimpleCommunicator) -> Result<()> {
    for (len, class, words) in [
        (8, ErrorClass::Truncate, "buffer of 32"),
        (LONG, ErrorClass::Count, "sends"),
        (LONG / 4, ErrorClass::Type, "f32"),
    ] {
        let mut send = world.partitioned_send(0, 0, vec![1u32; LONG / 4], 2)?;
        let mut receive = world.partitioned_receive(0, 0, vec![0f32; len], 2)?;
        send.start().and(receive.start())?;
        assert_fails(receive.wait_for(0), class, words);
        send.ready(0..2)?;
        assert_fails(receive.wait(), class, words);
        assert!(send.wait().is_ok() && receive.buffer()?.iter().all(|&value| value == 0.0));
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn bad_arguments_and_calls_out_of_turn_change_nothing(world: SimpleCommunicator) -> Result<()> {
    use ErrorClass::{Arg, Count, Rank, Request, Tag};
    assert_fails(world.partitioned_send(0, 0, vec![0; 4], 0), Arg, "not 0");
    assert_fails(world.partitioned_send(0, 0, vec![0; 4], 3), Count, "4 elements");
    assert_fails(world.partitioned_send(1, 0, vec![0; 4], 2), Rank, "rank 1");
    assert_fails(world.partitioned_receive(ANY_SOURCE, 0, vec![0; 4], 2), Rank, "ANY_SOURCE");
    assert_fails(world.partitioned_receive(0, ANY_TAG, vec![0; 4], 2), Tag, "ANY_TAG");

    let mut send = world.partitioned_send(0, 0, vec![1, 2, 3], 3)?;
    let mut receive = world.partitioned_receive(0, 0, vec![0; 3], 1)?;
    assert_fails(send.partition(0), Request, "until it is started");
    assert_eq!((send.wait()?, receive.wait()?), ((), Status::default()));
    send.start().and(receive.start())?;
    assert_fails(send.start(), Request, "is active");
    assert_fails(send.buffer_mut(), Request, "is active");
    assert_fails(receive.buffer(), Request, "is active");
    assert_fails(receive.arrived(1), Arg, "partition 1 is outside");
    assert_fails(send.ready(0..usize::MAX), Arg, "partition 3 is outside");
    assert_fails(send.ready([0, 1, 0]), Request, "ready already");

    drop(send.partition(1)?);
    mem::forget(send.partition(1)?);
    assert_fails(send.partition(1), Request, "being filled");
    assert_fails(send.ready(0..3), Request, "being filled");
    send.ready([0, 2])?;
    assert_fails(send.partition(0), Request, "ready already");
    assert_fails(send.wait(), Request, "partition 1 has not been marked");
    send.partition(1)?.ready()?;
    send.wait()?;
    assert_eq!(receive.wait_for(0)?, [1, 2, 3]);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn nobody_and_a_finalized_rank_send_nothing(world: SimpleCommunicator) -> Result<()> {
    let mut send = world.partitioned_send(None, 0, vec![1; 2], 2)?;
    let mut receive = world.partitioned_receive(None, 0, vec![7; 2], 1)?;
    send.start().and(receive.start()).and(send.ready(0..2)).and(send.wait())?;
    assert_eq!(receive.arrived(0)?, Some(&[7, 7][..]));
    assert_eq!(receive.wait()?.source_rank(), rmpi_safe::point_to_point::PROC_NULL);
    if world.rank() == 0 {
        let mut receive = world.partitioned_receive(1, 0, vec![0], 1)?;
        receive.start()?;
        assert_fails(receive.wait(), ErrorClass::ProcAborted, "finalized");
    }
    Ok(())
}
