//! Cancelling: either the operation takes place whole, or not at all.

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rmpi_safe::request::{CancelGuard, scope};

use super::{LONG, lengths, neighbours, pattern};
use crate::failure::assert_fails;

#[rmpi_safe::test(ranks = 1)]
fn a_cancelled_receive_takes_no_message(world: SimpleCommunicator) -> Result<()> {
    let mut buffer = 9;
    scope(|scope| drop(CancelGuard::from(world.any_process().immediate_receive_into(scope, &mut buffer))));
    let status = scope(|scope| {
        let request = world.this_process().immediate_receive_into(scope, &mut buffer);
        request.cancel();
        request.cancel();
        request.wait()
    });
    assert!(status.is_cancelled());

    let value = world.start_receive::<i32>(0, 0)?;
    value.cancel();
    assert_fails(value.wait(), ErrorClass::Request, "cancelled, so it has no value");
    drop(world.start_receive::<i32>(0, 0)?);
    drop(world.this_process().immediate_receive::<i32>());

    world.send_to(0, 0, &1)?;
    assert_eq!((world.receive_from(0, 0)?.0, buffer), (1, 9));
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2])]
fn a_receive_that_has_matched_is_not_cancelled(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    for len in [8, LONG] {
        let send = world.start_send(next, 0, pattern(len, 0))?;
        world.probe_from(previous, 0)?;
        let receive = world.start_receive_into(previous, 0, vec![0u8; len])?;
        receive.cancel();
        let (buffer, status) = receive.wait()?;
        assert!(!status.is_cancelled() && buffer == send.wait()?);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2])]
fn a_send_that_waits_for_its_receive_can_be_taken_back(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    for (mode, len) in [(SendMode::Synchronous, 8), (SendMode::Synchronous, 9000), (SendMode::Standard, LONG)]
    {
        let send = world.start_send_in_mode(mode, next, 0, pattern(len, 0))?;
        world.send_to(next, 0, &len)?;
        send.cancel();
        assert_fails(send.wait(), ErrorClass::Request, "the send was cancelled");
        world.barrier();
        assert_eq!(world.receive_from::<usize>(previous, 0)?.0, len);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn both_sides_agree_on_a_cancel_that_races_with_the_receive(world: SimpleCommunicator) -> Result<()> {
    let modes = [SendMode::Standard, SendMode::Synchronous].repeat(4);
    for (mode, len) in modes.into_iter().flat_map(|mode| lengths().map(move |len| (mode, len))) {
        if world.rank() == 0 {
            let send = world.start_send_in_mode(mode, 1, 0, pattern(len, 0))?;
            send.cancel();
            world.send_in_mode(SendMode::Synchronous, 1, 1, &send.wait().is_err())?;
            world.receive_from::<()>(1, 2)?;
        } else {
            let receive = world.start_receive_into(0, 0, vec![0u8; len])?;
            let (cancelled, _) = world.receive_from::<bool>(0, 1)?;
            receive.cancel();
            let (buffer, status) = receive.wait()?;
            assert_eq!(status.is_cancelled(), cancelled);
            assert!(buffer == if cancelled { vec![0; len] } else { pattern(len, 0) });
            world.send_to(0, 2, &())?;
        }
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_send_that_waits_for_room_is_cancelled_at_once(world: SimpleCommunicator) -> Result<()> {
    // Together they are more than a ring holds, and nothing empties that meanwhile.
    let sends = (0..600).map(|tag| world.start_send(0, tag, vec![0u8; 8000])).collect::<Result<Vec<_>>>()?;
    let last = world.start_send_in_mode(SendMode::Synchronous, 0, 600, vec![0u8; 8000])?;
    sends.iter().skip(500).step_by(2).chain([&last]).for_each(OwnedRequest::cancel);
    assert_fails(last.wait(), ErrorClass::Request, "cancelled");
    for (tag, send) in (0..).zip(sends) {
        assert_eq!(send.wait().is_err(), tag >= 500 && tag % 2 == 0);
        if tag < 500 || tag % 2 == 1 {
            assert_eq!(world.receive_vec_from::<u8>(0, ANY_TAG)?.1.tag(), tag);
        }
    }
    assert_eq!(world.try_probe_from(0, ANY_TAG)?, None);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_wait_for_any_fails_on_a_finalized_rank_only_when_nothing_else_is_left(
    world: SimpleCommunicator,
) -> Result<()> {
    if world.rank() == 0 {
        let mut requests = [world.persistent_receive(1, 0, 0)?, world.persistent_receive(1, 1, 0)?];
        requests.start_all()?;
        let outcomes = [(); 2].map(|()| requests.wait_any().unwrap());
        assert_eq!(
            outcomes.map(|(index, outcome)| (index, outcome.err().map(|error| error.class()))),
            [(1, None), (0, Some(ErrorClass::ProcAborted))]
        );
        return Ok(());
    }
    world.send_to(0, 1, &7)
}
