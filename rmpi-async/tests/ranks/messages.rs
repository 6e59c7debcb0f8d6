//! Sends, receives and streams, and what dropping a receive leaves behind.

use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, poll};
use rmpi_async::prelude::*;
use rmpi_safe::error::ErrorClass;
use tokio::time::timeout;

use crate::failure::assert_fails;
use crate::ring::{LONG, left, pattern, right};

/// Lengths that go in one frame, in several, and only once they are accepted.
const LENGTHS: [usize; 5] = [0, 1, 700, 20_000, LONG];

on_both_runtimes!(messages_of_every_length_go_round, ranks = [1, 2, 5]);
async fn messages_of_every_length_go_round(world: AsyncComm) -> Result<()> {
    for (len, mode) in
        LENGTHS.into_iter().flat_map(|len| [(len, SendMode::Standard), (len, SendMode::Synchronous)])
    {
        let (ours, theirs) = (pattern(world.rank(), len), pattern(left(&world), len));
        // No receive is polled until the sends are complete.
        let unknown = world.receive_vec::<u64>(left(&world), 1);
        let known = world.receive_into(ANY_SOURCE, ANY_TAG, vec![7; len + 1]);
        let ours = world.send_in_mode(mode, right(&world), 1, ours).await?;
        world.send_in_mode(mode, right(&world), 2, ours).await?;
        let ((buffer, status), (values, _)) = tokio::try_join!(known, unknown)?;
        assert_eq!((status.source_rank(), status.tag()), (left(&world), 2));
        assert!(values == theirs && buffer[..len] == theirs && buffer[len] == 7);
    }
    world.send(right(&world), 3, 2.5).await?;
    assert_eq!(world.receive::<f64>(left(&world), 3).await?.0, 2.5);
    Ok(())
}

on_both_runtimes!(a_receive_may_start_before_the_send_that_it_answers, ranks = [1, 2, 3]);
async fn a_receive_may_start_before_the_send_that_it_answers(world: AsyncComm) -> Result<()> {
    let (from, to) = (left(&world), right(&world));
    for round in 0..300 {
        let len = [0, 1, 4, 5, 128, 1024, 1025][round as usize % 7];
        let (unknown, roomy) =
            (world.receive_vec::<u64>(from, 0), world.receive_into(from, 0, vec![7; len + 1]));
        let (misfit, dropped) = (world.receive::<u64>(from, 1), world.receive::<i32>(from, 2));
        let single = world.receive::<i32>(ANY_SOURCE, 3);
        tokio::try_join!(world.send(to, 0, pattern(round, len)), world.send(to, 0, pattern(round + 1, len)))?;
        tokio::try_join!(world.send(to, 1, [0u64; 0]), world.send(to, 2, -round), world.send(to, 3, round))?;
        assert!(unknown.await?.0 == pattern(round, len));
        assert!(roomy.await?.0 == [pattern(round + 1, len), vec![7]].concat());
        drop(dropped);
        assert_eq!(world.receive::<i32>(from, 2).await?.0, -round);
        assert_fails(misfit.await, ErrorClass::Count);
        assert_eq!(single.await?.0, round);
    }
    Ok(())
}

on_both_runtimes!(receives_match_in_the_order_of_their_calls, ranks = 2);
async fn receives_match_in_the_order_of_their_calls(world: AsyncComm) -> Result<()> {
    let receives: Vec<_> = (0..5000).map(|_| world.receive::<usize>(left(&world), 0)).collect();
    let tasks: Vec<_> = receives.into_iter().rev().map(tokio::spawn).collect();
    try_join_all((0..5000usize).map(|number| world.send(right(&world), 0, number))).await?;
    let numbers = try_join_all(tasks).await.unwrap().into_iter().map(|received| received.unwrap().0);
    assert!(numbers.rev().eq(0..5000));
    Ok(())
}

on_both_runtimes!(a_probe_waits_for_a_message_and_leaves_it, ranks = [1, 3]);
async fn a_probe_waits_for_a_message_and_leaves_it(world: AsyncComm) -> Result<()> {
    assert_fails(world.probe(world.size(), 0).await, ErrorClass::Rank);
    for len in LENGTHS {
        // Nothing has been sent, and the wait is long enough for the future to park.
        assert!(timeout(Duration::from_millis(2), world.probe(left(&world), 4)).await.is_err());
        let probe = tokio::spawn(world.probe(ANY_SOURCE, ANY_TAG));
        world.barrier().await?;
        let sent = world.send(right(&world), 4, pattern(world.rank(), len));
        let status = probe.await.unwrap()?;
        assert_eq!((status.source_rank(), status.count_of::<u64>()), (left(&world), Some(len)));
        assert!(world.receive_vec::<u64>(left(&world), 4).await?.0 == pattern(left(&world), len));
        sent.await?;
    }
    Ok(())
}

#[rmpi_async::test(ranks = 1)]
async fn bad_arguments_and_misfits_are_errors(world: AsyncComm) -> Result<()> {
    assert_fails(world.send(1, 0, 0u8).await, ErrorClass::Rank);
    assert_fails(world.receive::<u8>(0, -7).await, ErrorClass::Tag);
    assert_eq!(world.receive_vec::<u8>(None, 0).await?.0, []);
    for len in [3, LONG] {
        let sends = [(); 3].map(|()| world.send(0, 0, vec![1u8; 7 * len]));
        // A misfit is used up only by a receive that reports it.
        drop(world.receive_into(0, 0, [0u8]));
        assert_fails(world.receive_into(0, 0, [0u8]).await, ErrorClass::Truncate);
        assert_fails(world.receive_vec::<u32>(0, 0).await, ErrorClass::Count);
        assert_eq!(world.receive_vec::<u8>(0, 0).await?.0.len(), 7 * len);
        try_join_all(sends).await?;
    }
    Ok(())
}

on_both_runtimes!(a_dropped_receive_leaves_its_message_in_its_place, ranks = [1, 2]);
async fn a_dropped_receive_leaves_its_message_in_its_place(world: AsyncComm) -> Result<()> {
    let source = left(&world);
    for (len, is_complete) in LENGTHS.into_iter().flat_map(|len| [(len, false), (len, true)]) {
        let sends = [0, 1, 2, 3].map(|tag| world.send(right(&world), tag, pattern(tag, len)));
        let (third, second) =
            (world.receive_vec::<u64>(source, 2), world.receive_into(source, 1, vec![0u64; len]));
        world.send(right(&world), 9, 0u8).await?;
        world.receive::<u8>(source, 9).await?;
        let [first, received @ .., last] = sends;
        if is_complete {
            try_join_all(received).await?;
            world.barrier().await?;
        }
        drop(second);
        drop((world.receive_vec::<u64>(source, 1), third));
        for tag in 0..4 {
            // Blocking receives find them too.
            let (values, status) = match tag {
                2 => world.blocking().receive_vec_from::<u64>(source, ANY_TAG)?,
                _ => world.receive_vec(source, ANY_TAG).await?,
            };
            assert!(status.tag() == tag && values == pattern(tag, len), "{len} values, tag {tag}");
        }
        tokio::try_join!(first, last)?;
        world.barrier().await?;
    }
    Ok(())
}

#[rmpi_async::test(ranks = [1, 2])]
async fn a_receive_of_another_type_frees_the_sender_and_alters_nothing(world: AsyncComm) -> Result<()> {
    let (source, bytes) = (left(&world), vec![7u8; 8 * LONG]);
    let bools = world.receive_vec::<bool>(source, 0);
    let too_short = world.receive_into(source, 1, vec![0u8; 4]);
    let (refused, kept) = (world.receive::<u8>(source, 2), world.receive_vec::<bool>(source, 3));
    try_join_all([0, 1, 2, 3].map(|tag| world.send(right(&world), tag, bytes.clone()))).await?;
    world.barrier().await?;
    drop((bools, too_short));
    for tag in [0, 1] {
        assert!(world.receive_vec::<u8>(source, tag).await?.0 == bytes);
    }
    assert_fails(refused.await, ErrorClass::Truncate);
    assert!(kept.await?.0 == vec![true; bytes.len()]);
    Ok(())
}

#[rmpi_async::test(ranks = 1)]
async fn a_message_that_is_put_back_goes_to_a_receive_that_waits(world: AsyncComm) -> Result<()> {
    for len in LENGTHS {
        let first = world.receive_vec::<u64>(0, 0);
        let (second, mut third) =
            (world.receive_vec::<u64>(0, 0), world.blocking().start_receive_into(0, 0, vec![0; len])?);
        world.send(0, 0, pattern(1, len)).await?;
        assert!(poll!(&mut third).is_pending());
        drop((first, second));
        assert!(Completion::from(third).await?.0 == pattern(1, len));
    }
    Ok(())
}

on_both_runtimes!(receives_that_keep_timing_out_come_to_an_end, ranks = 2);
async fn receives_that_keep_timing_out_come_to_an_end(world: AsyncComm) -> Result<()> {
    let sent = world.send(right(&world), 0, pattern(world.rank(), 10 * LONG));
    let (values, _) = loop {
        if let Ok(message) = timeout(Duration::ZERO, world.receive_vec::<u64>(left(&world), 0)).await {
            break message?;
        }
    };
    assert!(values == pattern(left(&world), 10 * LONG));
    sent.await.map(drop)
}

on_both_runtimes!(a_stream_gives_each_message_and_ends_with_its_source, ranks = 2);
async fn a_stream_gives_each_message_and_ends_with_its_source(world: AsyncComm) -> Result<()> {
    if world.rank() == 1 {
        world.barrier().await?;
        world.send(0, 0, 1.5f32).await?;
        return try_join_all(LENGTHS.map(|len| world.send(0, 0, pattern(1, len)))).await.map(drop);
    }
    assert!(poll!(world.incoming::<u64>(1, 0).next()).is_pending());
    world.barrier().await?;
    let mut items = world.incoming::<u64>(1, ANY_TAG).collect::<Vec<_>>().await;
    assert_fails(items.pop().unwrap(), ErrorClass::ProcAborted);
    assert_fails(items.remove(0), ErrorClass::Count);
    assert!(items.into_iter().map(|item| item.unwrap().0).eq(LENGTHS.map(|len| pattern(1, len))));
    Ok(())
}

#[cfg(feature = "serde")]
#[rmpi_async::test(ranks = 3)]
async fn serialized_values_go_in_messages_and_collectives(world: AsyncComm) -> Result<()> {
    let name = |rank: Rank| "x".repeat(rank as usize);
    world.send_serialized(right(&world), 0, &name(world.rank())).await?;
    drop(world.receive_serialized::<bool>(left(&world), 0));
    assert_eq!(world.receive_serialized::<String>(left(&world), 0).await?.0, name(left(&world)));
    assert_eq!(world.all_gather_serialized(&name(world.rank())).await?, ["", "x", "xx"]);
    Ok(())
}
