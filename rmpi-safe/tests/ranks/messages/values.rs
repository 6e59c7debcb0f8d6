//! Receives that return values, and what a status counts.

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use zerocopy::IntoBytes;

use super::{lengths, neighbours, pattern};
use crate::failure::{assert_fails, assert_panics};

#[derive(Equivalence, Clone, Copy, Debug, Default, PartialEq)]
struct Particle {
    alive: bool,
    position: [f64; 3],
    cell: u16,
}

fn particle(index: usize) -> Particle {
    Particle { alive: index.is_multiple_of(3), position: [index as f64, 0.5, -1.0], cell: index as u16 }
}

#[rmpi_safe::test(ranks = [1, 2, 3])]
fn padded_structs_arrive_alone_and_in_vectors(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    let route = Route::new(next, previous);
    assert_eq!(world.exchange::<Particle>(route, &particle(3))?.0, particle(3));
    for count in [0, 1, 200, 30_000] {
        let particles: Vec<_> = (0..count).map(particle).collect();
        let (received, status) = world.exchange_vec(route, &particles)?;
        assert!(received == particles);
        assert_eq!((status.byte_count(), status.count_of::<Particle>()), (27 * count, Some(count)));
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_future_gives_its_value_once_that_has_come(world: SimpleCommunicator) {
    let peer = world.process_at_rank(1 - world.rank());
    let mut future = peer.immediate_receive_with_tag::<Particle>(5).r#try().expect_err("nothing was sent");
    world.barrier();
    peer.send_with_tag(&particle(6), 5);
    let (value, status) = loop {
        match future.r#try() {
            Ok(outcome) => break outcome,
            Err(pending) => future = pending,
        }
    };
    assert_eq!((value, status.source_rank()), (particle(6), peer.rank()));
}

#[rmpi_safe::test(ranks = 1)]
fn a_status_counts_whole_elements_and_primitives(world: SimpleCommunicator) -> Result<()> {
    let mut pairs = [(0, 0); 3];
    let status = world.exchange_into(Route::new(0, 0), &[1, 2, 3], &mut pairs)?;
    assert_eq!(pairs, [(1, 2), (3, 0), (0, 0)]);
    let pair = <(i32, i32)>::equivalent_datatype();
    assert_eq!((status.count(i32::equivalent_datatype()), status.primitive_count(pair)), (3, Some(3)));
    assert!(status.count(pair) < 0 && status.count_of::<(i32, i32)>().is_none());
    assert_eq!(status.primitive_count(f64::equivalent_datatype()), None);
    Ok(())
}

/// It reads one block again and again, and keeps nothing. The test target `large` uses real memory.
#[rmpi_safe::test(ranks = 2)]
fn a_length_beyond_32_bits_is_carried_whole(world: SimpleCommunicator) -> Result<()> {
    const LEN: usize = 4097 << 20;
    if world.rank() == 0 {
        let repeated = Selection::strided(4097, 1 << 20, 0)?;
        world.send_to(1, 0, &repeated.of(&pattern(1 << 20, 0))?)?;
        return world.send_to(1, 0, &7);
    }
    assert_eq!(world.probe_from(0, 0)?.count_of::<u8>(), Some(LEN));
    let mut buffer = vec![0u8; LEN % (1 << 32)];
    assert_fails(world.receive_from_into(0, 0, &mut buffer), ErrorClass::Truncate, &LEN.to_string());
    assert_eq!(world.receive_from::<i32>(0, 0)?.0, 7);
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn part_of_a_value_is_never_returned(world: SimpleCommunicator) -> Result<()> {
    let me = world.this_process();
    (0..7).try_for_each(|_| world.send_to(0, 0, &[1, 2, 3]))?;
    type Four = (i32, i32, i32, i32);
    assert_fails(world.receive_from::<Four>(0, 0), ErrorClass::Count, "12 bytes from rank 0 with tag 0");
    assert_fails(world.start_receive::<Four>(0, 0)?.wait(), ErrorClass::Count, "too short for one");
    assert_fails(world.receive_vec_from::<(i32, i32)>(0, 0), ErrorClass::Count, "no whole number");
    assert_panics(|| me.receive::<Four>(), "too short for one");
    assert_panics(|| me.immediate_receive::<Four>().get(), "too short for one");
    assert_panics(|| me.matched_probe().0.matched_receive::<Four>(), "too short for one");
    assert_panics(|| me.matched_probe().matched_receive_vec::<(i32, i32)>(), "no whole number");
    assert_eq!(me.immediate_probe(), None);

    me.send::<[i32]>(&[]);
    assert_panics(|| me.receive::<i32>(), "0 bytes");
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn another_messages_status_does_not_size_a_vector(world: SimpleCommunicator) {
    let me = world.this_process();
    me.send(&[1]);
    me.send(&[2; 100]);
    let ((short, short_status), (long, long_status)) = (me.matched_probe(), me.matched_probe());
    assert_eq!((short, long_status).matched_receive_vec::<i32>().0, [1]);
    assert_eq!((long, short_status).matched_receive_vec::<i32>().0, [2; 100]);
}

#[rmpi_safe::test(ranks = [1, 2])]
fn a_foreign_byte_arrives_as_a_valid_bool(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    let route = Route::new(next, previous);
    assert_eq!(world.exchange::<bool>(route, &7u8)?.0.as_bytes(), [1]);
    assert_eq!(world.exchange::<(u8, bool)>(route, &(7u8, 7u8))?.0.1.as_bytes(), [1]);
    for len in lengths().filter(|&len| len < 300_000) {
        let bytes = pattern(len, 0);
        let expected: Vec<u8> = bytes.iter().map(|&byte| byte.min(1)).collect();
        let posted = world.start_receive_into(previous, 0, vec![false; len])?;
        world.barrier();
        world.send_to(next, 0, &bytes)?;
        assert!(posted.wait()?.0.as_bytes() == expected);

        let send = world.start_send(next, 0, bytes)?;
        assert!(world.receive_vec_from::<bool>(previous, 0)?.0.as_bytes() == expected);
        send.wait()?;
    }
    Ok(())
}
