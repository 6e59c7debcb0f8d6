//! Making and freeing communicators, and reading an attribute.

use std::hint::black_box;

use rmpi_safe::prelude::*;

use crate::harness::{Case, Harness};

/// Times a case that moves no data, if it is wanted.
fn measure<T>(harness: &Harness, name: &str, operation: impl Fn() -> T, verify: impl Fn(T)) -> Result<()> {
    if !harness.wants(name) {
        return Ok(());
    }
    verify(operation());
    harness.measure(Case { name, bytes: 0, operations: 1 }, |rounds| {
        (0..rounds).for_each(|_| drop(black_box(operation())));
        Ok(())
    })
}

pub(crate) fn run(harness: &Harness) -> Result<()> {
    let world = &harness.world;
    let (rank, size) = (world.rank(), world.size());
    let has_order = |comm: SimpleCommunicator, order: Vec<Rank>| {
        let mut members = vec![0; size as usize];
        comm.all_gather_into(&rank, &mut members[..]);
        assert_eq!(members, order);
    };
    measure(harness, "object/comm_dup", || world.duplicate(), |comm| has_order(comm, (0..size).collect()))?;
    measure(
        harness,
        "object/comm_split",
        || world.split_by_color_with_key(Color::with_value(0), -rank),
        |comm| has_order(comm.expect("every rank has a color"), (0..size).rev().collect()),
    )?;

    let key = CommKey::new();
    key.set(world, rank)?;
    // The C call copies a word out. `get` also keeps the value alive, which C has no counterpart for.
    let copy = || black_box(&key).get_copy(black_box(world));
    measure(harness, "object/attr_get", copy, |value| assert_eq!(value, Some(rank)))?;
    let share = || black_box(&key).get(black_box(world));
    measure(harness, "object/attr_get_arc", share, |value| assert_eq!(value.as_deref(), Some(&rank)))
}
