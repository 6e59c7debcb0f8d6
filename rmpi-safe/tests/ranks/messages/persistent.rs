//! Requests that are started again and again.

use rmpi_safe::error::ErrorClass;
use rmpi_safe::point_to_point::SendBuffer;
use rmpi_safe::prelude::*;

use super::{LONG, neighbours, pattern, poll};
use crate::failure::assert_fails;

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn each_start_moves_what_the_buffer_holds_then(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    SendBuffer::of_process().attach(SendBuffer::AUTOMATIC)?;
    for mode in [SendMode::Standard, SendMode::Synchronous, SendMode::Buffered, SendMode::Ready] {
        let receive = world.persistent_receive(previous, 2, vec![0u8; LONG])?;
        let mut pair = [receive, world.persistent_send(mode, next, 2, Vec::new())?];
        for (round, len) in (0..).zip([3, 0, LONG, 9000, 3]) {
            *pair[1].buffer_mut()? = pattern(len, round);
            pair.start_all()?;
            let statuses = if round % 2 == 0 { pair.wait_all() } else { poll(|| pair.test_all()) }?;
            assert_eq!((statuses[0].source_rank(), statuses[0].byte_count()), (previous, len));
            assert!(pair[0].buffer()?[..len] == pattern(len, round));
        }
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 3)]
fn a_restarted_wildcard_receive_reports_each_true_source_and_tag(world: SimpleCommunicator) -> Result<()> {
    let rank = world.rank();
    if rank > 0 {
        for index in 0..50 {
            if index == 20 {
                world.barrier();
            }
            world.send_to(0, 100 * rank + index, &(rank, index))?;
        }
        return Ok(());
    }
    let mut requests = [world.persistent_receive(ANY_SOURCE, ANY_TAG, (0, 0))?];
    let mut next = [0; 3];
    world.barrier();
    for _ in 0..100 {
        requests.start_all()?;
        let status = requests.wait_any().unwrap().1?;
        let (source, index) = (status.source_rank(), &mut next[status.source_rank() as usize]);
        assert_eq!((*requests[0].buffer()?, status.tag()), ((source, *index), 100 * source + *index));
        *index += 1;
    }
    assert_eq!(next, [0, 50, 50]);
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn an_active_request_keeps_its_buffer_to_itself(world: SimpleCommunicator) -> Result<()> {
    let mut request = world.persistent_receive(0, 0, 0)?;
    assert_eq!((request.wait()?.source_rank(), request.test().unwrap()?.tag()), (ANY_SOURCE, ANY_TAG));
    request.start()?;
    assert!(request.test().is_none() && !request.is_complete());
    assert_fails(request.start(), ErrorClass::Request, "cannot start a persistent request that is active");
    assert_fails(request.buffer(), ErrorClass::Request, "cannot read");
    assert_fails(request.buffer_mut(), ErrorClass::Request, "cannot change");
    world.send_to(0, 0, &4)?;
    poll(|| request.is_complete().then_some(()));
    assert!(request.is_active());
    assert_eq!(request.into_buffer()?, 4);
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_request_starts_again_after_a_cancel_or_a_failure(world: SimpleCommunicator) -> Result<()> {
    let mut request = world.persistent_receive(0, 0, 0)?;
    request.start()?;
    request.cancel();
    assert!(request.wait()?.is_cancelled());
    world.send_to(0, 0, &[1, 2])?;
    world.send_to(0, 0, &3)?;
    request.start()?;
    assert_fails(request.wait(), ErrorClass::Truncate, "8 bytes");
    request.start()?;
    assert!(!request.wait()?.is_cancelled() && *request.buffer()? == 3);
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn dropping_an_active_request_finishes_a_send_and_cancels_a_receive(world: SimpleCommunicator) -> Result<()> {
    world.persistent_receive(0, 0, vec![0u8; LONG])?.start()?;
    world.persistent_send(SendMode::Standard, 0, 0, pattern(LONG, 0))?.start()?;
    assert!(world.receive_vec_from::<u8>(0, 0)?.0 == pattern(LONG, 0));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn every_form_on_a_slice_passes_over_inactive_requests(world: SimpleCommunicator) -> Result<()> {
    let mut requests = (0..7).map(|tag| world.persistent_receive(0, tag, ())).collect::<Result<Vec<_>>>()?;
    let satisfy = |tags: [i32; 2]| {
        tags.into_iter().try_for_each(|tag| world.send_in_mode(SendMode::Synchronous, 0, tag, &()))
    };
    let tag = |(index, status): (usize, Result<Status>)| (index, status.unwrap().tag());
    assert!(requests.wait_any().is_none() && requests.wait_some().is_empty());
    requests[1..].start_all()?;
    assert!(
        requests.test_any().is_none() && requests.test_some().is_empty() && requests.test_all().is_none()
    );

    satisfy([5, 2])?;
    assert_eq!(
        [requests.test_any(), requests.wait_any()].map(|one| one.map(tag)),
        [Some((2, 2)), Some((5, 5))]
    );
    satisfy([6, 1])?;
    assert!(requests.wait_some().into_iter().map(tag).eq([(1, 1), (6, 6)]));
    satisfy([3, 4])?;
    assert!(requests.test_some().into_iter().map(tag).eq([(3, 3), (4, 4)]));
    assert_eq!(requests.test_all().unwrap()?.len(), 7);
    Ok(())
}
