//! Which receive gets which message.

use std::collections::VecDeque;
use std::thread;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rmpi_safe::Tag;
use rmpi_safe::point_to_point::PROC_NULL;
use rmpi_safe::prelude::*;

use super::{neighbours, pattern};

#[derive(Clone, Copy, Debug)]
enum Step {
    Send { tag: Tag, len: usize },
    Receive { tag: Tag, any_source: bool },
}

/// MPI's rule on plain lists: for each receive, the index and tag of the message that it gets.
fn model(steps: &[Step]) -> Vec<Option<(usize, Tag)>> {
    let admits = |wanted, tag| wanted == tag || wanted == ANY_TAG;
    let (mut early, mut posted, mut matches) = (VecDeque::new(), VecDeque::new(), Vec::new());
    for (index, &step) in steps.iter().enumerate() {
        match step {
            Step::Send { tag, .. } => match posted.iter().position(|&(_, wanted)| admits(wanted, tag)) {
                Some(place) => matches[posted.remove(place).unwrap().0] = Some((index, tag)),
                None => early.push_back((index, tag)),
            },
            Step::Receive { tag: wanted, .. } => {
                let message = early.iter().position(|&(_, tag)| admits(wanted, tag));
                if message.is_none() {
                    posted.push_back((matches.len(), wanted));
                }
                matches.push(message.and_then(|place| early.remove(place)));
            }
        }
    }
    matches
}

/// Every rank takes the same steps, sending to the next. With one sender, timing cannot change the matches.
fn follow(world: &SimpleCommunicator, steps: &[Step]) -> Result<()> {
    const LONGEST: usize = 300_000;
    let (comm, (next, previous)) = (world.duplicate(), neighbours(world));
    let (mut sends, mut receives) = (RequestSet::new(), Vec::new());
    for (index, &step) in (0..).zip(steps) {
        match step {
            Step::Send { tag, len } => drop(sends.insert(comm.start_send(next, tag, pattern(len, index))?)),
            Step::Receive { tag, any_source } => {
                let source = if any_source { ANY_SOURCE } else { previous };
                receives.push(comm.start_receive_into(source, tag, vec![0u8; LONGEST])?);
            }
        }
    }
    let mut left = sends.len();
    for (receive, expected) in receives.into_iter().zip(model(steps)) {
        let Some((index, tag)) = expected else {
            receive.cancel();
            assert!(receive.wait()?.1.is_cancelled());
            continue;
        };
        let (Step::Send { len, .. }, (buffer, status)) = (steps[index], receive.wait()?) else {
            unreachable!()
        };
        assert_eq!((status.source_rank(), status.tag(), status.byte_count()), (previous, tag, len));
        assert!(buffer[..len] == pattern(len, index as Rank));
        left -= 1;
    }
    for _ in 0..left {
        comm.receive_vec_from::<u8>(previous, ANY_TAG)?;
    }
    sends.wait_all().map(drop)
}

#[rmpi_safe::test(ranks = [1, 2, 3])]
fn messages_meet_receives_as_lists_would_have_it(world: SimpleCommunicator) {
    let len = prop_oneof![8 => 1..40usize, 2 => 4000..9000usize, 1 => Just(300_000)];
    let send = (0..4, len).prop_map(|(tag, len)| Step::Send { tag, len });
    let tag = prop_oneof![3 => 0..4, 1 => Just(ANY_TAG)];
    let receive = (tag, any::<bool>()).prop_map(|(tag, any_source)| Step::Receive { tag, any_source });
    let steps = prop::collection::vec(prop_oneof![send, receive], 0..60);
    // Ranks must draw the same cases, so none may shrink.
    let config = Config { cases: 60, rng_seed: RngSeed::Fixed(3), max_shrink_iters: 0, ..Config::default() };
    let mut runner = TestRunner::new(Config { failure_persistence: None, ..config });
    runner.run(&steps, |steps| Ok(follow(&world, &steps)?)).unwrap();
}

#[rmpi_safe::test(ranks = [2, 3, 6])]
fn wildcards_keep_each_senders_order_across_protocols(world: SimpleCommunicator) -> Result<()> {
    const MESSAGES: Tag = 200;
    let len = |index: Tag| [8, 0, 5000, 400_000, 40][index as usize % 5];
    if world.rank() > 0 {
        let start = |index| world.start_send(0, index, pattern(len(index), world.rank()));
        return (0..MESSAGES).map(start).collect::<Result<RequestSet<_>>>()?.wait_all().map(drop);
    }
    let mut next = vec![0; world.size() as usize];
    for _ in 0..MESSAGES * (world.size() - 1) {
        let (bytes, status) = world.any_process().receive_vec::<u8>();
        let index = &mut next[status.source_rank() as usize];
        assert_eq!(status.tag(), *index);
        assert!(bytes == pattern(len(*index), status.source_rank()));
        *index += 1;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2])]
fn a_flood_beyond_the_receivers_buffer_can_be_received_backwards(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    let start = |tag| world.start_send(next, tag, vec![tag; 500]);
    let mut sends = (0..20_000).map(start).collect::<Result<RequestSet<_>>>()?;
    for tag in (0..20_000).rev() {
        assert_eq!(world.receive_vec_from::<Tag>(previous, tag)?.0[499], tag);
    }
    sends.wait_all().map(drop)
}

#[rmpi_safe::test(ranks = 2)]
fn wildcards_match_no_other_communicator_and_no_collective(world: SimpleCommunicator) -> Result<()> {
    let (other, peer) = (world.duplicate(), 1 - world.rank());
    let mut anything = world.start_receive::<i32>(ANY_SOURCE, ANY_TAG)?;
    other.send_to(peer, 0, &1)?;
    world.process_at_rank(0).broadcast_into(&mut 2);
    assert_eq!(other.receive_from::<i32>(ANY_SOURCE, ANY_TAG)?.0, 1);
    assert!(anything.test().is_none());
    world.barrier();
    world.send_to(peer, Tag::MAX, &3)?;
    let (value, status) = anything.wait()?;
    assert_eq!((value, status.tag()), (3, Tag::MAX));
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2])]
fn threads_exchange_side_by_side(world: SimpleCommunicator) {
    let (world, (next, previous)) = (&world, neighbours(&world));
    thread::scope(|threads| {
        for tag in 0..3 {
            threads.spawn(move || {
                for round in 0..200 {
                    let data = pattern([4, 6000, 300_000][round % 3], tag);
                    let route = Route::new(next, previous).with_tags(tag, tag);
                    assert!(world.exchange_vec(route, &data).unwrap().0 == data);
                }
            });
        }
    });
}

#[rmpi_safe::test(ranks = 1)]
fn the_null_process_answers_at_once_and_moves_nothing(world: SimpleCommunicator) -> Result<()> {
    for mode in [SendMode::Standard, SendMode::Synchronous, SendMode::Buffered, SendMode::Ready] {
        world.send_in_mode(mode, None, 0, &1)?;
        assert!(world.start_send_in_mode(mode, PROC_NULL, 0, 1)?.is_complete());
    }
    let mut buffer = [9];
    let message = world.matched_probe_from(None, 4)?;
    assert!(message.is_no_proc());
    let mut persistent = world.persistent_receive(None, 4, [9])?;
    persistent.start()?;
    let statuses = [
        world.receive_from_into(None, 4, &mut buffer)?,
        world.receive_vec_from::<i32>(PROC_NULL, 4)?.1,
        world.start_receive_into(None, 4, [9])?.wait()?.1,
        world.probe_from(None, 4)?,
        world.try_probe_from(None, 4)?.unwrap(),
        world.try_matched_probe_from(None, 4)?.unwrap().status(),
        message.receive_into(&mut buffer)?,
        world.exchange_in_place(Route::new(None, None), &mut buffer)?,
        persistent.wait()?,
    ];
    for status in statuses {
        assert_eq!((status.source_rank(), status.tag(), status.byte_count()), (PROC_NULL, ANY_TAG, 0));
    }
    assert_eq!((buffer, world.try_probe_from(ANY_SOURCE, ANY_TAG)?), ([9], None));
    Ok(())
}
