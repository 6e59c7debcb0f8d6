//! Probes and matched probes.

use std::thread;

use rmpi_safe::prelude::*;
use rmpi_safe::request::scope;

use super::{LONG, lengths, neighbours, pattern, poll};

#[rmpi_safe::test(ranks = [1, 2, 3])]
fn a_probe_describes_the_message_that_a_receive_would_take(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    let (source, any) = (world.process_at_rank(previous), world.any_process());
    for len in lengths() {
        assert_eq!(any.immediate_probe(), None);
        world.barrier();
        let sends = [world.start_send(next, 1, pattern(len, 0))?, world.start_send(next, 2, pattern(3, 0))?];
        let (second, first) = (poll(|| source.immediate_probe_with_tag(2)), any.probe());
        assert_eq!((second.byte_count(), first.byte_count(), first.tag()), (3, len, 1));
        assert_eq!(source.probe_with_tag(1), first);
        assert_eq!((any.receive_vec::<u8>().1, any.receive_vec::<u8>().1), (first, second));
        RequestSet::from_iter(sends).wait_all()?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 3)]
fn a_wildcard_probe_keeps_to_its_message_among_several_senders(world: SimpleCommunicator) -> Result<()> {
    for _ in 0..20 {
        world.barrier();
        if world.rank() > 0 {
            world.send_to(0, 0, &vec![1u8; world.rank() as usize])?;
            continue;
        }
        // Both messages are then likely to be in their rings.
        std::thread::sleep(std::time::Duration::from_millis(1));
        for _ in 1..world.size() {
            let status = world.probe_from(ANY_SOURCE, 0)?;
            assert_eq!(world.probe_from(ANY_SOURCE, 0)?, status);
            assert_eq!(world.receive_from_into(ANY_SOURCE, 0, &mut vec![0u8; status.byte_count()])?, status);
        }
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2])]
fn only_its_handle_receives_a_matched_message(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    let source = world.process_at_rank(previous);
    for len in [1, 50_000, LONG] {
        let start = |seed| world.start_send(next, 0, pattern(len, seed));
        let mut sends = (0..5).map(start).collect::<Result<RequestSet<_>>>()?;
        let (first, second) = (source.matched_probe(), poll(|| source.immediate_matched_probe()).0);
        let (third, fourth) = (source.matched_probe_with_tag(0).0, world.matched_probe_from(previous, 0)?);
        assert!(!third.is_no_proc());

        assert!(source.receive_vec::<u8>().0 == pattern(len, 4));
        assert!(fourth.start_receive_into(vec![0u8; len])?.wait()?.0 == pattern(len, 3));
        let mut buffer = vec![0u8; len];
        scope(|scope| third.immediate_matched_receive_into(scope, &mut buffer).wait());
        assert!(buffer == pattern(len, 2));
        assert_eq!(second.matched_receive_into(&mut buffer).byte_count(), len);
        assert!(buffer == pattern(len, 1));
        assert!(first.matched_receive_vec::<u8>().0 == pattern(len, 0));
        sends.wait_all()?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2])]
fn dropping_a_matched_message_discards_it_and_frees_its_sender(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    for len in lengths() {
        let send = world.start_send_in_mode(SendMode::Synchronous, next, 0, pattern(len, 0))?;
        drop(world.matched_probe_from(previous, 0)?);
        send.wait()?;
        world.send_to(next, 0, &len)?;
        assert_eq!(world.any_process().matched_probe().0.matched_receive::<usize>().0, len);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn threads_share_out_messages_of_unknown_length(world: SimpleCommunicator) -> Result<()> {
    if world.rank() == 0 {
        return (1..=600).chain([0; 3]).try_for_each(|len| world.send_to(1, 0, &vec![len; len]));
    }
    let take_until_empty = || {
        let messages = std::iter::repeat_with(|| world.any_process().receive_vec::<usize>().0);
        let checked = messages.inspect(|values| assert!(values.iter().all(|&value| value == values.len())));
        checked.map_while(|values| values.first().copied()).collect::<Vec<_>>()
    };
    let shares =
        thread::scope(|threads| [(); 3].map(|()| threads.spawn(take_until_empty)).map(|t| t.join().unwrap()));
    let mut lengths = shares.concat();
    lengths.sort_unstable();
    assert_eq!(lengths, Vec::from_iter(1..=600));
    Ok(())
}
