//! What rsmpi programs rely on beyond the names and signatures of its calls.

use std::panic::{RefUnwindSafe, UnwindSafe};

use rmpi_safe::collective::UnsafeUserOperation;
use rmpi_safe::datatype::{DatatypeRef, DynBuffer, UserDatatype};
use rmpi_safe::prelude::*;
use rmpi_safe::topology::{
    CartesianCommunicator, CommunicatorRelation, GroupRelation, InterCommunicator, Process,
};

use crate::failure::assert_panics;

#[rmpi_safe::test(ranks = [1, 3])]
fn a_reduction_converts_its_results_to_narrower_integers(world: SimpleCommunicator) {
    let (rank, size, sum) = (world.rank(), world.size(), SystemOperation::sum());
    let mut results = [-1; 3];
    world.all_reduce_into(&[-2i64, 1], &mut results, sum);
    assert_eq!(results, [-2 * size, size, -1]);
    world.scan_into(&1usize, &mut results[0], sum);
    world.reduce_scatter_block_into(&vec![3u32; size as usize], &mut results[1], sum);
    world.exclusive_scan_into(&1usize, &mut results[2], sum);
    assert_eq!(results, [rank + 1, 3 * size, if rank == 0 { -1 } else { rank }]);

    let root = world.process_at_rank(0);
    if rank == 0 {
        root.reduce_into_root(&5u64, &mut results[0], sum);
        assert_eq!(results[0], 5 * size);
    } else {
        root.reduce_into(&5u64, sum);
    }
}

#[rmpi_safe::test(ranks = 2)]
fn a_result_that_cannot_be_converted_is_refused(world: SimpleCommunicator) {
    let (sum, mut results) = (SystemOperation::sum(), [7, 7]);
    assert_panics(|| world.all_reduce_into(&[1, 1u64 << 30], &mut results, sum), "result 2147483648");
    assert_panics(|| world.all_reduce_into(&[1f32, 1.0], &mut results, sum), "f32");
    assert_panics(|| world.all_reduce_into(&[1u64; 3], &mut results, sum), "");
    assert_eq!(results, [7, 7]);
}

mod facade {
    pub(super) use rmpi_safe as library;
}

#[test]
fn the_derive_can_be_told_where_the_crate_is() {
    #[derive(Equivalence)]
    #[mpi(crate = "self::facade::library")]
    struct Pair(u8, f64);
    assert_eq!(Pair::equivalent_datatype().size(), 9);
}

#[test]
fn relations_come_from_the_values_of_mpis_constants() {
    use CommunicatorRelation::{Congruent, Identical, Similar, Unequal};
    assert_eq!([0, 1, 2, 3].map(CommunicatorRelation::from), [Identical, Congruent, Similar, Unequal]);
    let groups = [GroupRelation::Identical, GroupRelation::Similar, GroupRelation::Unequal];
    assert_eq!([0, 2, 3].map(GroupRelation::from), groups);
    assert_panics(|| GroupRelation::from(1), "1 stands for no relation");
}

/// Handles can be used inside `catch_unwind`.
const _: fn() = || {
    fn unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}
    unwind_safe::<(SimpleCommunicator, CartesianCommunicator, InterCommunicator, Process<'_>)>();
    unwind_safe::<(UserDatatype, DatatypeRef<'_>, DynBuffer<'_>, UnsafeUserOperation)>();
};
