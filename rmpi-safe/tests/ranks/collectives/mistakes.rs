//! Bad arguments, and ranks that disagree.

use rmpi_safe::collective::{
    AllGather, AllReduce, AllToAll, Broadcast, Gather, InPlace, Ranges, ReduceScatter, Selected,
};
use rmpi_safe::error::ErrorClass::{self, *};
use rmpi_safe::prelude::*;

use super::shared_memory;
use crate::failure::assert_fails;

#[rmpi_safe::test(ranks = [2])]
fn a_bad_argument_is_named_and_the_call_does_not_take_place(world: SimpleCommunicator) -> Result<()> {
    use rmpi_safe::prelude::Op::{BitwiseOr, Replace, Sum};

    assert_fails(world.broadcast(2, 0), Root, "root 2 is outside the communicator's 2 ranks");
    assert_fails(world.start_gather_vec(-1, [0]), Root, "root -1 is outside");
    assert_fails(world.all_reduce(1.0, BitwiseOr), Op, "is not defined on f64");
    assert_fails(world.all_reduce(1, Replace), Op, "for one-sided accumulates only");
    assert_fails(world.scatter(world.rank(), [0; 4]), Count, "one value for each of 2 ranks, not 4");
    assert_fails(world.all_to_all([1, 2, 3]), Count, "3 elements does not divide into 2 equal parts");
    assert_fails(world.all_to_all_parts([[1]]), Count, "there are 1 parts to send, but 2 are needed");
    assert_fails(world.reduce_scatter([1, 2, 3], Sum), Count, "3 elements do not divide among 2 ranks");
    assert_fails(
        world.collective(AllReduce { send: [1i32], receive: [0f32], op: Sum }),
        Type,
        "i32 cannot be received as f32",
    );
    assert_fails(
        world.collective(AllGather { send: [1, 2], receive: [0; 2] }),
        Count,
        "has 8 bytes for a receive buffer",
    );
    assert_fails(world.collective(Broadcast { root: 0, buffer: InPlace }), Buffer, "cannot be in place");
    let (root, counts) = (1 - world.rank(), Some(vec![1, 2]));
    assert_fails(world.collective(Gather { root, send: InPlace, receive: [0; 2] }), Buffer, "only the root");
    assert_fails(
        world.collective(ReduceScatter { send: [1, 2], receive: [0], counts, op: Sum }),
        Count,
        "sum to 3",
    );

    let gather = |ranges| AllGather { send: [1, 2], receive: Ranges { buffer: [0; 4], ranges } };
    assert_fails(
        world.collective(gather(vec![0..2, 1..3])),
        Buffer,
        "parts 0 and 1 of a receive buffer overlap",
    );
    assert_fails(
        world.collective(gather(vec![0..2, 3..5])),
        Buffer,
        "part 1, elements 3..5, is outside a buffer of 4",
    );
    assert_fails(world.persistent_collective(gather(vec![])), Count, "has 0 parts, but 2 are needed");
    let receive = Selected::new([0; 4], [Selection::indices([0, 2])?, Selection::indices([2, 3])?]);
    assert_fails(
        world.collective(AllGather { send: [1, 2], receive }),
        Buffer,
        "selections of a receive buffer overlap",
    );
    assert_eq!(world.all_reduce(1, Sum)?, 2);
    Ok(())
}

/// Has the last rank make another call than the rest. Some rank must find `cause`, and none may go on or hang.
fn disagree<T>(
    world: &SimpleCommunicator,
    (classes, cause): (&[ErrorClass], &str),
    call: impl Fn(&SimpleCommunicator, bool) -> Result<T>,
) -> Result<()> {
    for shared in [false, true] {
        let comm = world.duplicate_with_info(&shared_memory(shared))?;
        let outcome = call(&comm, comm.rank() == comm.size() - 1).and_then(|_| comm.try_barrier());
        let error = outcome.expect_err(cause);
        assert_fails(comm.try_barrier(), error.class(), "an earlier collective of this communicator failed");
        let found = classes.contains(&error.class()) && error.to_string().contains(cause);
        assert!(world.all_reduce(found, rmpi_safe::prelude::Op::LogicalOr)?, "{cause}, {shared}: {error:?}");
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 3, 4])]
fn ranks_that_disagree_get_errors(world: SimpleCommunicator) -> Result<()> {
    use rmpi_safe::prelude::Op::{Max, Sum};

    disagree(&world, (&[Op], "the operator"), |comm, odd| comm.all_reduce(1, if odd { Max } else { Sum }))?;
    disagree(&world, (&[Type], "f32"), |comm, odd| {
        if odd { comm.all_reduce(1f32, Sum).map(drop) } else { comm.all_reduce(1i32, Sum).map(drop) }
    })?;
    disagree(&world, (&[Type], "f32"), |comm, odd| {
        if odd { comm.all_gather_vec([1f32]).map(drop) } else { comm.all_gather_vec([1i32]).map(drop) }
    })?;
    disagree(&world, (&[Other, Count], "a barrier"), |comm, odd| {
        if odd { comm.try_barrier() } else { comm.all_reduce(1, Sum).map(drop) }
    })?;
    disagree(&world, (&[Other, Count], "a barrier"), |comm, odd| {
        let receive = Ranges::consecutive(vec![0; 4], vec![1; comm.size() as usize]);
        if odd { comm.collective(AllToAll { send: InPlace, receive }).map(drop) } else { comm.try_barrier() }
    })?;
    disagree(&world, (&[Root, Other], "root"), |comm, odd| {
        comm.broadcast(if odd { comm.rank() } else { 0 }, 1)
    })?;
    disagree(&world, (&[Count], "has other counts"), |comm, odd| {
        let (size, mut counts) = (comm.size() as usize, vec![2; comm.size() as usize]);
        counts[..2].copy_from_slice(if odd { &[3, 1] } else { &[2, 2] });
        comm.collective(ReduceScatter {
            send: InPlace,
            receive: vec![1; 2 * size],
            counts: Some(counts),
            op: Sum,
        })
    })?;
    for (usual, other) in [(1, 2), (2, 0), (3, 100_000), (100_000, 3), (100_000, 100_001)] {
        let (values, wrong) = (|odd| vec![1; if odd { other } else { usual }], (&[Count][..], ""));
        disagree(&world, wrong, |comm, odd| comm.all_reduce(values(odd), Sum))?;
        disagree(&world, wrong, |comm, odd| comm.scan(values(odd), Sum))?;
        // Long data takes another tree, so a rank may get the next call's message in its place.
        disagree(&world, (&[Count, Other], ""), |comm, odd| comm.broadcast(0, values(odd)))?;
        disagree(&world, wrong, |comm, odd| comm.all_to_all(values(odd).repeat(comm.size() as usize)))?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [3])]
fn waiting_for_a_rank_that_has_finalized_is_an_error(world: SimpleCommunicator) -> Result<()> {
    let comms =
        [world.duplicate_with_info(&shared_memory(false))?, world.duplicate_with_info(&shared_memory(true))?];
    if world.rank() != 1 {
        comms.iter().for_each(|comm| assert_fails(comm.try_barrier(), ProcAborted, "rank"));
    }
    Ok(())
}

/// The counts decide how much shared memory each rank lays out, so ranks that differ in them must not go on.
#[rmpi_safe::test(ranks = [2], one_node = "it waits until the two ranks share memory")]
fn ranks_that_would_lay_out_shared_memory_differently_get_errors(world: SimpleCommunicator) -> Result<()> {
    for even_rank in [1, 0] {
        let comm = world.duplicate();
        while !comm.as_core().team().uses_shared_memory() {
            comm.try_barrier()?;
        }
        let counts = if comm.rank() == even_rank { vec![1000, 1000] } else { vec![1900, 100] };
        let (send, receive) = (vec![1u64; 2000], vec![0u64; counts[comm.rank() as usize]]);
        let call = ReduceScatter { send, receive, counts: Some(counts), op: rmpi_safe::prelude::Op::Sum };
        assert_fails(comm.collective(call), Count, "has other counts");
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [2])]
fn a_users_call_cannot_pass_for_part_of_a_constructor(world: SimpleCommunicator) -> Result<()> {
    disagree(&world, (&[Other], "that is part of another call"), |comm, odd| {
        if odd { comm.try_duplicate().map(drop) } else { comm.broadcast(0, [0u8; 8]).map(drop) }
    })
}

#[rmpi_safe::test(ranks = [2], one_node = "it is the board that tells")]
fn a_root_with_uneven_parts_refuses_other_lengths_types_and_divisions(
    world: SimpleCommunicator,
) -> Result<()> {
    fn gather<T: Equivalence + Default + Clone>(
        comm: &SimpleCommunicator,
        len: usize,
        is_even: bool,
    ) -> Result<()> {
        let (send, buffer) = (vec![T::default(); len], vec![T::default(); 2 * len]);
        match is_even {
            true => comm.collective(Gather { root: 0, send, receive: buffer }).map(drop),
            false => comm
                .collective(Gather { root: 0, send, receive: Ranges::consecutive(buffer, [len; 2]) })
                .map(drop),
        }
    }
    for (expected, sent, is_even, class) in [
        (1, 2, false, Count),
        (1, 900, false, Count),
        (900, 1, false, Count),
        (900, 900, true, Count),
        (1, 1, false, Type),
    ] {
        let comm = world.duplicate_with_info(&shared_memory(true))?;
        match world.rank() {
            0 => {
                let error = gather::<u64>(&comm, expected, false).unwrap_err();
                assert_eq!(error.class(), class, "{expected} and {sent} values: {error}");
            }
            // Whether a rank that only sends hears of the failure depends on who is first.
            _ if class == Type => drop(gather::<i64>(&comm, sent, is_even)),
            _ => drop(gather::<u64>(&comm, sent, is_even)),
        }
        world.try_barrier()?;
    }
    Ok(())
}
