//! Collectives of all ranks.

use std::hint::black_box;

use rmpi_safe::prelude::*;
use rmpi_safe::request::scope;

use crate::harness::{Case, Harness};
use crate::pages::Pages;

type Body = fn(&Harness, Case) -> Result<()>;

pub(crate) fn run(harness: &Harness) -> Result<()> {
    let moving: [(&str, Body); _] = [
        ("coll/bcast", broadcast),
        ("coll/allreduce", all_reduce),
        ("coll/allgather", all_gather),
        ("coll/alltoall", all_to_all),
    ];
    let sized =
        [8, 8 << 10, 1 << 20].into_iter().flat_map(|bytes| moving.map(|(name, body)| (name, body, bytes)));
    let first = ("coll/barrier", barrier as Body, 0);
    let last = ("coll/iallreduce", immediate_all_reduce as Body, 8);
    let shared = ["shared/bcast", "shared/allreduce", "shared/allgather", "shared/alltoall"];
    let shared = shared.into_iter().zip(moving).map(|(name, (_, body))| (name, body, 1 << 20));
    let cases = [first].into_iter().chain(sized).chain([last]).chain(shared);
    cases
        .filter(|(name, ..)| harness.wants(name))
        .try_for_each(|(name, body, bytes)| body(harness, Case { name, bytes, operations: 1 }))
}

/// Measures `operation`, which gets the number of the round.
fn repeat(harness: &Harness, case: Case, mut operation: impl FnMut(usize)) -> Result<()> {
    harness.measure(case, |rounds| {
        (0..rounds).for_each(&mut operation);
        Ok(())
    })
}

fn barrier(harness: &Harness, case: Case) -> Result<()> {
    repeat(harness, case, |_| harness.world.barrier())
}

fn broadcast(harness: &Harness, case: Case) -> Result<()> {
    let (world, size) = (&harness.world, harness.world.size() as usize);
    let mut data = Pages::of_rank(world.rank(), case.bytes).placed(case)?;
    repeat(harness, case, |round| {
        world.process_at_rank((round % size) as Rank).broadcast_into(black_box(&mut *data));
    })?;
    assert!(*data == *Pages::of_rank(0, case.bytes), "{} got wrong data", case.name);
    Ok(())
}

/// Measures a sum of `f64`, which `reduce` carries out.
fn sum(harness: &Harness, case: Case, reduce: impl Fn(&[f64], &mut [f64])) -> Result<()> {
    let (rank, size, len) = (harness.world.rank() as usize, harness.world.size() as usize, case.bytes / 8);
    let operand = Pages::from_fn(len, |index| (index + rank) as f64).placed(case)?;
    let mut result = Pages::from_fn(len, |_| f64::NAN).placed(case)?;
    repeat(harness, case, |_| reduce(black_box(&operand), black_box(&mut result)))?;
    let expected = (0..len).map(|index| (size * index + size * (size - 1) / 2) as f64);
    assert!(result.iter().copied().eq(expected), "{} got wrong data", case.name);
    Ok(())
}

fn all_reduce(harness: &Harness, case: Case) -> Result<()> {
    sum(harness, case, |operand, result| {
        harness.world.all_reduce_into(operand, result, SystemOperation::sum())
    })
}

fn immediate_all_reduce(harness: &Harness, case: Case) -> Result<()> {
    sum(harness, case, |operand, result| {
        scope(|scope| {
            harness.world.immediate_all_reduce_into(scope, operand, result, SystemOperation::sum()).wait();
        });
    })
}

/// Measures `exchange`, which sends `parts` parts and gets the one with the index `ours` from every rank.
fn collect(
    harness: &Harness,
    case: Case,
    (parts, ours): (usize, usize),
    exchange: impl Fn(&[u8], &mut [u8]),
) -> Result<()> {
    let sent_by = |rank| Pages::of_rank(rank, parts * case.bytes);
    let sent = sent_by(harness.world.rank()).placed(case)?;
    let mut received = Pages::blank(harness.world.size() as usize * case.bytes).placed(case)?;
    repeat(harness, case, |_| exchange(black_box(&sent), black_box(&mut received)))?;
    for (rank, part) in (0..).zip(received.chunks(case.bytes)) {
        assert!(*part == sent_by(rank)[ours * case.bytes..][..case.bytes], "{} got wrong data", case.name);
    }
    Ok(())
}

fn all_gather(harness: &Harness, case: Case) -> Result<()> {
    collect(harness, case, (1, 0), |sent, received| harness.world.all_gather_into(sent, received))
}

fn all_to_all(harness: &Harness, case: Case) -> Result<()> {
    let world = &harness.world;
    let parts = (world.size() as usize, world.rank() as usize);
    collect(harness, case, parts, |sent, received| world.all_to_all_into(sent, received))
}
