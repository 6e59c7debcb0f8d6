//! The four send modes, and the buffers of the buffered one.
#![expect(unsafe_code, reason = "rsmpi declares the ready mode unsafe")]

use rmpi_safe::error::ErrorClass;
use rmpi_safe::point_to_point::SendBuffer;
use rmpi_safe::prelude::*;
use rmpi_safe::request::scope;

use super::{LONG, lengths, neighbours, pattern};
use crate::failure::{assert_ends, assert_fails, assert_panics};

const MODES: [SendMode; 4] = [SendMode::Standard, SendMode::Synchronous, SendMode::Buffered, SendMode::Ready];

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn every_mode_delivers_every_length_to_a_waiting_receive(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    SendBuffer::of_process().attach(SendBuffer::AUTOMATIC)?;
    for (mode, len) in MODES.into_iter().flat_map(|mode| lengths().map(move |len| (mode, len))) {
        let receive = world.start_receive_into(previous, 3, vec![0xEE_u8; len + 2])?;
        world.barrier();
        world.send_in_mode(mode, next, 3, &pattern(len, world.rank()))?;
        let (buffer, status) = receive.wait()?;
        assert_eq!((status.source_rank(), status.tag(), status.byte_count()), (previous, 3, len));
        assert!(buffer[..len] == pattern(len, previous) && buffer[len..] == [0xEE; 2], "{mode:?}, {len}");
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 3])]
fn every_mode_delivers_every_length_to_a_late_receive(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    SendBuffer::of_process().attach(SendBuffer::AUTOMATIC)?;
    for (mode, len) in MODES.into_iter().flat_map(|mode| lengths().map(move |len| (mode, len))) {
        let send = world.start_send_in_mode(mode, next, 3, pattern(len, world.rank()))?;
        world.barrier();
        assert!(world.receive_vec_from::<u8>(previous, 3)?.0 == pattern(len, previous), "{mode:?}, {len}");
        assert!(send.wait()? == pattern(len, world.rank()));
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn each_of_rsmpis_sends_carries_its_value_and_tag(world: SimpleCommunicator) -> Result<()> {
    let peer = world.process_at_rank(1 - world.rank());
    SendBuffer::of_process().attach(64)?;
    let receives: Vec<_> = (0..16).map(|_| peer.immediate_receive::<i32>()).collect();
    world.barrier();
    peer.send(&0);
    peer.send_with_tag(&1, 1);
    peer.buffered_send(&2);
    peer.buffered_send_with_tag(&3, 3);
    peer.synchronous_send(&4);
    peer.synchronous_send_with_tag(&5, 5);
    scope(|scope| {
        // SAFETY: all receives started before the barrier.
        unsafe {
            peer.ready_send(&6);
            peer.ready_send_with_tag(&7, 7);
            peer.immediate_ready_send(scope, &8).wait();
            peer.immediate_ready_send_with_tag(scope, &9, 9).wait();
        }
        peer.immediate_send(scope, &10).wait();
        peer.immediate_send_with_tag(scope, &11, 11).wait();
        peer.immediate_buffered_send(scope, &12).wait();
        peer.immediate_buffered_send_with_tag(scope, &13, 13).wait();
        peer.immediate_synchronous_send(scope, &14).wait();
        peer.immediate_synchronous_send_with_tag(scope, &15, 15).wait();
    });
    for (index, receive) in (0..).zip(receives) {
        let (value, status) = receive.get();
        assert_eq!((value, status.tag()), (index, index % 2 * index));
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2])]
fn a_synchronous_send_completes_only_when_it_is_received(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    for len in [0, 8, 100_000] {
        let mut send = world.start_send_in_mode(SendMode::Synchronous, next, 0, pattern(len, 0))?;
        world.probe_from(previous, 0)?;
        world.barrier();
        assert!(send.test().is_none(), "a probe is no receive");
        world.barrier();
        world.receive_vec_from::<u8>(previous, 0)?;
        send.wait()?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_buffered_send_holds_its_room_until_it_is_received(world: SimpleCommunicator) -> Result<()> {
    let (peer, buffer) = (1 - world.rank(), SendBuffer::of_process());
    let mut data = pattern(LONG, 1);
    assert_fails(
        world.send_in_mode(SendMode::Buffered, peer, 0, &1),
        ErrorClass::Buffer,
        "needs an attached",
    );
    buffer.attach(LONG + 3)?;
    assert_fails(buffer.attach(1), ErrorClass::Buffer, "of 1 bytes beside one of");

    world.send_in_mode(SendMode::Buffered, peer, 0, &data)?;
    data.fill(0);
    assert_fails(world.send_in_mode(SendMode::Buffered, peer, 0, &1), ErrorClass::Buffer, "has 3 of");
    let mut flush = buffer.start_flush();
    assert!(flush.test().is_none());
    world.barrier();
    assert!(world.receive_vec_from::<u8>(peer, 0)?.0 == pattern(LONG, 1));
    flush.wait()?;

    world.send_in_mode(SendMode::Buffered, peer, 0, &data)?;
    let receive = world.start_receive_into(peer, 0, pattern(LONG, 1))?;
    assert_eq!((buffer.detach(), buffer.detach()), (Some(LONG + 3), None));
    assert!(receive.wait()?.0 == data);
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_communicators_own_buffer_comes_before_the_processs(world: SimpleCommunicator) -> Result<()> {
    let other = world.duplicate();
    SendBuffer::of_process().attach(8)?;
    other.send_buffer().attach(4)?;
    assert_fails(other.send_in_mode(SendMode::Buffered, 0, 0, &0.5), ErrorClass::Buffer, "4 of 4 bytes");
    world.send_in_mode(SendMode::Buffered, 0, 0, &0.5)?;
    other.send_buffer().flush();
    assert_eq!(other.send_buffer().detach(), Some(4));
    other.send_in_mode(SendMode::Buffered, 0, 0, &1.5)?;
    assert_eq!((other.receive_from(0, 0)?.0, world.receive_from(0, 0)?.0), (1.5, 0.5));
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn finalizing_delivers_what_is_still_buffered(world: SimpleCommunicator) -> Result<()> {
    if world.rank() == 0 {
        SendBuffer::of_process().attach(LONG)?;
        world.send_in_mode(SendMode::Buffered, 1, 0, &pattern(LONG, 0))?;
        return world.send_to(1, 1, &());
    }
    world.receive_from::<()>(0, 1)?;
    assert!(world.receive_vec_from::<u8>(0, 0)?.0 == pattern(LONG, 0));
    Ok(())
}

#[test]
fn the_universe_sets_the_processs_buffer() {
    assert_ends(0, "", || {
        let mut universe = rmpi_safe::initialize().unwrap();
        let world = universe.world();
        assert_eq!(universe.buffer_size(), 0);
        universe.set_buffer_size(2);
        universe.set_buffer_size(4);
        assert_eq!(universe.buffer_size(), 4);
        world.this_process().buffered_send(&7);
        assert_eq!(world.this_process().receive::<i32>().0, 7);
        universe.detach_buffer();
        assert_panics(|| world.this_process().buffered_send(&7), "needs an attached buffer");
    });
}
