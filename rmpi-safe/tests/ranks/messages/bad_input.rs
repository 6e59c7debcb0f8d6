//! Wrong arguments and wrong moments. Each failure names its cause and the caller's line.

use rmpi_safe::error::ErrorClass;
use rmpi_safe::point_to_point::{PROC_NULL, send_receive};
use rmpi_safe::prelude::*;
use rmpi_safe::request::StaticScope;

use super::{LONG, lengths, neighbours, pattern};
use crate::failure::{assert_ends, assert_fails, assert_panics};

#[rmpi_safe::test(ranks = 2)]
fn a_rank_out_of_range_is_named(world: SimpleCommunicator) -> Result<()> {
    let class = ErrorClass::Rank;
    for rank in [2, -7, Rank::MAX, Rank::MIN] {
        let outside = format!("rank {rank} is outside the communicator's 2 ranks");
        let (to, from) = (&format!("destination {outside}"), &format!("source {outside}"));
        assert_fails(world.send_to(rank, 0, &1), class, to);
        assert_fails(world.start_send(rank, 0, 1), class, to);
        assert_fails(world.persistent_send(SendMode::Standard, rank, 0, 1), class, to);
        assert_fails(world.receive_from::<i32>(rank, 0), class, from);
        assert_fails(world.receive_vec_from::<i32>(rank, 0), class, from);
        assert_fails(world.receive_from_into(rank, 0, &mut 0), class, from);
        assert_fails(world.start_receive::<i32>(rank, 0), class, from);
        assert_fails(world.start_receive_into(rank, 0, 0), class, from);
        assert_fails(world.persistent_receive(rank, 0, 0), class, from);
        assert_fails(world.probe_from(rank, 0), class, from);
        assert_fails(world.try_probe_from(rank, 0), class, from);
        assert_fails(world.matched_probe_from(rank, 0), class, from);
        assert_fails(world.try_matched_probe_from(rank, 0), class, from);
        for (route, words) in [(Route::new(rank, 0), to), (Route::new(0, rank), from)] {
            assert_fails(world.exchange::<i32>(route, &1), class, words);
            assert_fails(world.exchange_vec(route, &[1]), class, words);
            assert_fails(world.exchange_into(route, &1, &mut 0), class, words);
            assert_fails(world.exchange_in_place(route, &mut 0), class, words);
            assert_fails(world.start_exchange_into(route, 1, 0), class, words);
            assert_fails(world.start_exchange_in_place(route, 0), class, words);
        }
        assert_panics(|| world.process_at_rank(rank), &outside);
    }
    assert_fails(world.send_to(ANY_SOURCE, 0, &1), class, "destination rank");
    assert_fails(world.receive_from::<i32>(PROC_NULL, 0), class, "PROC_NULL has no value");
    world.barrier();
    assert_eq!(world.try_probe_from(ANY_SOURCE, ANY_TAG)?, None, "a refused call sent something");
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_negative_tag_is_named(world: SimpleCommunicator) {
    let (me, words) = (world.this_process(), "tag must not be negative, but is -5");
    assert_fails(world.send_to(0, ANY_TAG, &1), ErrorClass::Tag, "a send's tag");
    assert_fails(world.send_to(None, -5, &1), ErrorClass::Tag, words);
    assert_fails(world.exchange::<i32>(Route::new(0, 0).with_tags(0, -5), &1), ErrorClass::Tag, words);
    assert_panics(|| me.send_with_tag(&1, -5), words);
    assert_panics(|| me.immediate_synchronous_send_with_tag(StaticScope, &1, -5), words);
    assert_panics(|| me.receive_with_tag::<i32>(-5), words);
    assert_panics(|| me.receive_vec_with_tag::<i32>(-5), words);
    assert_panics(|| me.immediate_receive_with_tag::<i32>(-5), words);
    assert_panics(|| me.immediate_receive_into_with_tag::<_, [i32]>(StaticScope, &mut [], -5), words);
    assert_panics(|| me.probe_with_tag(-5), words);
    assert_panics(|| me.immediate_matched_probe_with_tag(-5), words);
}

#[rmpi_safe::test(ranks = 1)]
#[expect(unsafe_code)]
fn a_negative_count_is_named(world: SimpleCommunicator) {
    use rmpi_safe::datatype::View;
    let datatype = i32::equivalent_datatype();
    // SAFETY: no elements name no bytes.
    assert_panics(
        || world.this_process().send(&unsafe { View::with_count_and_datatype(&1, -3, &datatype) }),
        "-3",
    );
}

#[rmpi_safe::test(ranks = [1, 2])]
fn a_message_that_does_not_fit_is_consumed_and_writes_nothing(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    for len in lengths().filter(|&len| len > 0) {
        let (mut buffer, send) = (vec![0u8; len], world.start_send(next, 4, pattern(len, 1))?);
        let words =
            format!("{len} bytes from rank {previous} with tag 4 does not fit a buffer of {} bytes", len - 1);
        assert_fails(world.receive_from_into(previous, 4, &mut buffer[1..]), ErrorClass::Truncate, &words);
        send.wait()?;
        assert!(buffer == vec![0; len]);
    }
    let send = world.start_send(next, 4, 1u64)?;
    assert_fails(world.receive_from::<i32>(previous, 4), ErrorClass::Truncate, "u64, and the buffer i32");
    send.wait()?;
    for count in [1, LONG / 4] {
        let (mut buffer, send) = (vec![0; count], world.start_send(next, 4, vec![1f32; count])?);
        assert_panics(
            || world.any_process().receive_into(&mut buffer),
            &format!("sent f32 with tag 4, but rank {} receives i32", world.rank()),
        );
        send.wait()?;
        assert!(buffer == vec![0; count]);
    }
    assert_eq!(world.exchange::<i32>(Route::new(next, previous).with_tags(4, 4), &5)?.0, 5);
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_short_buffer_fails_the_call_that_completes_the_receive(world: SimpleCommunicator) -> Result<()> {
    let me = world.this_process();
    let scoped = me.immediate_receive_into::<_, [i32]>(StaticScope, &mut []);
    let owned = world.start_receive_into(0, 0, [0])?;
    (0..3).for_each(|_| me.send(&[1, 2]));
    assert_panics(|| scoped.wait(), "8 bytes");
    assert_fails(owned.wait(), ErrorClass::Truncate, "8 bytes");
    assert_fails(me.matched_probe().0.receive_into(&mut 0), ErrorClass::Truncate, "8 bytes");
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_send_receive_stays_within_one_communicator(world: SimpleCommunicator) {
    let other = world.duplicate();
    let (to, from) = (world.this_process(), other.this_process());
    assert_panics(|| send_receive::<i32, _, _, _>(&1, &to, &from), "different communicators");
}

#[rmpi_safe::test(ranks = [2, 3])]
fn waiting_for_a_rank_that_has_finalized_is_an_error(world: SimpleCommunicator) -> Result<()> {
    if world.rank() > 0 {
        return world.send_to(0, 0, &7);
    }
    let (class, words) = (ErrorClass::ProcAborted, "world rank 1");
    assert_fails(world.receive_from::<i32>(1, 1), class, words);
    assert_fails(world.probe_from(1, 1), class, words);
    assert_fails(world.send_in_mode(SendMode::Synchronous, 1, 0, &1), class, words);
    assert_fails(world.send_to(1, 0, &pattern(LONG, 0)), class, words);
    assert_fails(
        RequestSet::from_iter([world.start_receive::<i32>(1, 1)?]).wait_any().unwrap().1,
        class,
        words,
    );
    assert_eq!(world.receive_from::<i32>(1, 0)?.0, 7);
    Ok(())
}

#[test]
fn handles_fail_after_finalize() {
    assert_ends(0, "", || {
        let universe = rmpi_safe::initialize().unwrap();
        let world = universe.world();
        let me = world.this_process();
        (0..2).for_each(|_| me.send(&1));
        let (message, _) = me.matched_probe();
        let pending = world.start_receive::<i32>(ANY_SOURCE, 1).unwrap();
        let mut persistent = world.persistent_receive(0, 0, 0).unwrap();
        drop(universe);

        let (class, words) = (ErrorClass::Other, "MPI has been finalized");
        assert_panics(|| me.send(&1), words);
        assert_panics(|| me.buffered_send(&1), words);
        assert_panics(|| me.receive::<i32>(), words);
        assert_panics(|| me.immediate_probe(), words);
        assert_panics(|| me.immediate_send(StaticScope, &1), words);
        assert_fails(world.start_receive::<i32>(0, 0), class, words);
        assert_fails(world.exchange::<i32>(Route::new(0, 0), &1), class, words);
        assert_fails(world.persistent_send(SendMode::Standard, 0, 0, 1), class, words);
        assert_fails(message.receive::<i32>(), class, words);
        assert_fails(persistent.start(), class, words);
        assert_fails(pending.wait(), class, words);
    });
}

#[test]
fn an_error_that_ends_a_job_prints_the_line_of_its_call() {
    assert_ends(1, &format!("2 ranks (Rank) at {}:{}:", file!(), line!() + 1), || {
        let _ = rmpi_safe::launch(2, |world| world.send_to(2, 0, &1));
    });
}

#[rmpi_safe::test(ranks = 1)]
fn a_short_message_breaks_the_promise_of_exact_lengths(world: SimpleCommunicator) -> Result<()> {
    const HINT: &str = "mpi_assert_exact_length";
    let comm = world.duplicate_with_info(&CommHints::builder().exact_length(true).build().into())?;
    // Repeating lets this thread own the engine's lock, which the short cuts need.
    for len in [1, 3000].repeat(50) {
        let (sent, mut room) = (vec![1; len], vec![0; len + 1]);
        comm.send_to(0, 0, &sent)?;
        assert_fails(comm.receive_from_into(0, 0, &mut room), ErrorClass::Count, HINT);
        let request = comm.start_receive_into(0, 0, room.clone())?;
        comm.send_to(0, 0, &sent)?;
        assert_fails(request.wait(), ErrorClass::Count, HINT);
        comm.send_to(0, 0, &sent)?;
        assert_fails(comm.matched_probe_from(0, 0)?.receive_into(&mut room), ErrorClass::Count, HINT);
        assert!(room.iter().all(|&value| value == 0));
        comm.send_to(0, 0, &sent)?;
        comm.receive_from_into(0, 0, &mut room[..len])?;
        assert_eq!(room[..len], sent);
    }
    Ok(())
}
