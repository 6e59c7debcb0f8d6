//! Collectives that go from buffer to buffer.

use rmpi_core::collective::{Collective, Reduction};
use rmpi_core::datatype::{Buffer, BufferMut};
use rmpi_core::message::Request;
use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;

use super::{LEAST, numbers, shared_ranges, turn_on};
use crate::failure::assert_fails;

fn with_board(world: &SimpleCommunicator) -> Result<SimpleCommunicator> {
    world.duplicate_with_info(&CommHints::builder().use_shared_memory(true).build().into())
}

fn sum_of(count: usize, size: Rank) -> Vec<u64> {
    let mut sum = vec![0; count];
    (0..size).for_each(|rank| sum.iter_mut().zip(numbers(count, rank)).for_each(|(sum, it)| *sum += it));
    sum
}

fn make_every_call(comm: &SimpleCommunicator, count: usize) -> Result<()> {
    let (rank, size, root) = (comm.rank(), comm.size(), comm.size() / 2);
    let (ours, whole) = (numbers(count, rank), count * size as usize);
    let all = (0..size).map(|rank| numbers(count, rank)).collect::<Vec<_>>().concat();
    let (part, sum) = (rank as usize * count..(rank as usize + 1) * count, sum_of(whole, size));
    let (at_root, blank) = (comm.process_at_rank(root), |count| vec![0u64; count]);

    assert!(comm.start_broadcast(root, ours.clone())?.wait()? == numbers(count, root));
    let (mut gathered, mut scattered) = (blank(whole), blank(count));
    if rank == root {
        at_root.gather_into_root(&ours, &mut gathered);
        at_root.scatter_into_root(&gathered, &mut scattered);
        assert!(gathered == all);
    } else {
        at_root.gather_into(&ours);
        at_root.scatter_into(&mut scattered);
    }
    assert!(scattered == ours);

    let mut room = blank(whole);
    comm.all_gather_into(&ours, &mut room);
    assert!(room == all);
    let uneven = |rank: Rank| numbers(count + rank as usize, rank);
    assert!(comm.all_gather_vec(uneven(rank))? == (0..size).map(uneven).collect::<Vec<_>>().concat());
    comm.all_to_all_into(&numbers(whole, rank), &mut room);
    assert!(room.chunks(count).zip(0..).all(|(got, source)| *got == numbers(whole, source)[part.clone()]));

    comm.all_reduce_into(&ours, &mut scattered, SystemOperation::sum());
    assert!(scattered == sum[..count] && comm.all_reduce(ours.clone(), Op::Sum)? == scattered);
    assert!(comm.reduce(root, ours.clone(), Op::Sum)? == (rank == root).then_some(scattered));
    assert!(comm.reduce_scatter(numbers(whole, rank), Op::Sum)? == sum[part]);
    let last = ElementOperation::associative(|_: &u64, right: &u64| *right);
    assert!(comm.all_reduce(ours, &last)? == numbers(count, size - 1));
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 3, 5], one_node = "it looks for other ranks' buffers among its mappings")]
fn every_call_gives_its_result_from_the_other_ranks_buffers(world: SimpleCommunicator) -> Result<()> {
    turn_on();
    let (comm, data) = (with_board(&world)?, numbers(LEAST, 0));
    let mapped = || shared_ranges().iter().map(|range| range.len()).sum::<usize>();
    let before = mapped();
    comm.all_reduce(data, Op::Max)?;
    assert!(mapped() > before);
    let long = if comm.size() < 5 { 70_001 } else { 20_001 };
    [LEAST / 8, long].into_iter().try_for_each(|count| make_every_call(&comm, count))
}

#[rmpi_safe::test(ranks = [2, 3])]
fn ranks_agree_on_the_way_when_only_some_have_shared_buffers(world: SimpleCommunicator) -> Result<()> {
    let comm = with_board(&world)?;
    for late in 0..=comm.size() {
        if comm.rank() < late {
            turn_on();
        }
        make_every_call(&comm, LEAST / 8 + 1)?;
    }
    make_every_call(&comm, LEAST / 8 + 1)
}

#[rmpi_safe::test(ranks = [3, 5])]
fn a_floating_point_sum_has_the_same_bits_in_any_buffer(world: SimpleCommunicator) -> Result<()> {
    let operand = || (1..=5000).map(|index| 0.1f64.powi(world.rank()) / f64::from(index)).collect::<Vec<_>>();
    let private = with_board(&world)?.all_reduce(operand(), Op::Sum)?;
    turn_on();
    assert!(with_board(&world)?.all_reduce(operand(), Op::Sum)? == private);
    Ok(())
}

#[rmpi_safe::test(ranks = 2, one_node = "only on a board do both ranks see the other's length")]
fn ranks_that_differ_get_the_errors_that_other_buffers_give(world: SimpleCommunicator) -> Result<()> {
    turn_on();
    let extra = world.rank() as usize;
    assert_fails(
        with_board(&world)?.all_reduce(numbers(LEAST + extra, 0), Op::Sum),
        ErrorClass::Count,
        "bytes",
    );
    let comm = with_board(&world)?;
    if world.rank() == 0 {
        assert_fails(comm.all_gather_vec(vec![0u64; LEAST]), ErrorClass::Type, "f64");
    } else {
        assert_fails(comm.all_gather_vec(vec![0f64; LEAST]), ErrorClass::Type, "u64");
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 3])]
fn a_rank_that_drops_its_call_at_any_moment_has_its_buffer_back(world: SimpleCommunicator) -> Result<()> {
    const COUNT: usize = 300_000;
    turn_on();
    let (operand, sum) = (numbers(COUNT, world.rank()), sum_of(COUNT, world.size()));
    for passes in 0..12 {
        let (comm, mut result) = (with_board(&world)?, vec![0u64; COUNT]);
        let reduction =
            Reduction::new(Some(Buffer::of(&operand)), BufferMut::of(&mut result), &Op::Sum.into())?;
        // SAFETY: the request is completed or dropped before the buffers are touched.
        let mut request = unsafe { comm.as_core().team().start(Collective::AllReduce(reduction)) }?;
        if world.rank() == 1 {
            (0..passes).for_each(|_| Request::progress());
        } else {
            assert!(
                request
                    .wait()
                    .map_or_else(|error| error.class() == ErrorClass::ProcAborted, |_| result == sum)
            );
        }
        drop(request);
        result.copy_from_slice(&vec![0; COUNT]);
        world.barrier();
        assert!(result == vec![0; COUNT]);
    }
    Ok(())
}
