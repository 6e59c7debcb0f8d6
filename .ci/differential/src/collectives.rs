//! Collective steps, each blocking or immediate.

use mpi::Count;
use mpi::collective::UserOperation;
use mpi::datatype::{Partition, PartitionMut};
use mpi::request::scope;
use mpi::traits::*;

use crate::element::Element;
use crate::step::Step;

/// Makes one of two calls with the same arguments, and waits for the second.
macro_rules! either {
    ($immediate:expr, $on:ident.$blocking:ident | $starting:ident($($argument:expr),*)) => {
        if $immediate {
            scope(|scope| $on.$starting(scope, $($argument),*).wait_without_status())
        } else {
            $on.$blocking($($argument),*)
        }
    };
}

pub fn movement<T: Element>(step: &mut Step) {
    let (comm, immediate, size) = (step.comm, step.shared.bool(), step.size as usize);
    let (root, count) = (comm.process_at_rank(step.shared.i32(0..step.size)), step.count());
    if step.shared.bool() {
        return uneven::<T>(step, immediate, root.rank(), count);
    }
    let (mut part, mut whole) = (step.values::<T>(count), step.values::<T>(count * size));
    let kind = step.shared.u8(..6);
    match (kind, root.is_self()) {
        (0, _) => either!(immediate, root.broadcast_into | immediate_broadcast_into(&mut part)),
        (1, true) => {
            either!(immediate, root.gather_into_root | immediate_gather_into_root(&part, &mut whole))
        }
        (1, false) => either!(immediate, root.gather_into | immediate_gather_into(&part)),
        (2, true) => {
            either!(immediate, root.scatter_into_root | immediate_scatter_into_root(&whole, &mut part))
        }
        (2, false) => either!(immediate, root.scatter_into | immediate_scatter_into(&mut part)),
        (3, _) => either!(immediate, comm.all_gather_into | immediate_all_gather_into(&part, &mut whole)),
        (4, _) => {
            let sent = step.values::<T>(count * size);
            either!(immediate, comm.all_to_all_into | immediate_all_to_all_into(&sent, &mut whole));
        }
        _ if immediate => comm.immediate_barrier().wait_without_status(),
        _ => comm.barrier(),
    }
    let name = ["broadcast", "gather", "scatter", "all_gather", "all_to_all", "barrier"][kind as usize];
    step.note_values(name, &[part, whole].concat());
}

fn uneven<T: Element>(step: &mut Step, immediate: bool, root: i32, limit: usize) {
    let (comm, root, size, rank) =
        (step.comm, step.comm.process_at_rank(root), step.size as usize, step.rank as usize);
    // What each rank has for each other. The rooted calls and the all-gather use the first row.
    let mut row = |_| Vec::from_iter((0..size).map(|_| step.shared.i32(0..=limit as Count)));
    let matrix: Vec<_> = (0..size).map(&mut row).collect();
    let kind = step.shared.u8(..4);
    let counts = if kind == 3 { matrix.iter().map(|row| row[rank]).collect() } else { matrix[0].clone() };
    let (displacements, len) = step.arrange(&counts);
    let (mut part, mut whole) = (step.values::<T>(counts[rank] as usize), step.values::<T>(len));
    let dealt = step.values::<T>(len);
    let source = &Partition::new(&dealt, &counts[..], &displacements[..]);
    let target = &mut PartitionMut::new(&mut whole, &counts[..], &displacements[..]);
    match (kind, root.is_self()) {
        (0, true) => either!(
            immediate,
            root.gather_varcount_into_root | immediate_gather_varcount_into_root(&part, target)
        ),
        (0, false) => either!(immediate, root.gather_varcount_into | immediate_gather_varcount_into(&part)),
        (1, true) => either!(
            immediate,
            root.scatter_varcount_into_root | immediate_scatter_varcount_into_root(source, &mut part)
        ),
        (1, false) => {
            either!(immediate, root.scatter_varcount_into | immediate_scatter_varcount_into(&mut part))
        }
        (2, _) => either!(
            immediate,
            comm.all_gather_varcount_into | immediate_all_gather_varcount_into(&part, target)
        ),
        _ => {
            let (displacements, len) = step.arrange(&matrix[rank]);
            let sent = step.values::<T>(len);
            let sent = Partition::new(&sent, &matrix[rank][..], displacements);
            either!(
                immediate,
                comm.all_to_all_varcount_into | immediate_all_to_all_varcount_into(&sent, target)
            );
        }
    }
    let name = ["gatherv", "scatterv", "all_gatherv", "all_to_allv"][kind as usize];
    step.note_values(name, &[part, whole].concat());
}

pub fn reduction<T: Element>(step: &mut Step) {
    let operator = step.shared.usize(..T::OPERATORS.len());
    step.note("operator", operator);
    let count = step.count();
    reduce::<T>(step, count, T::OPERATORS[operator]());
}

/// The composition of affine maps modulo 32, each packed into a number. It does not commute.
pub fn user_reduction(step: &mut Step) {
    let compose = UserOperation::associative(|left, right| {
        for (left, right) in left.downcast::<usize>().unwrap().iter().zip(right.downcast::<usize>().unwrap())
        {
            let ((a, b), (c, d)) = ((left / 32, left % 32), (*right / 32, *right % 32));
            *right = a * c % 32 * 32 + (a * d + b) % 32;
        }
    });
    step.note("is_commutative", (&compose).is_commutative());
    // For no elements Open MPI passes null pointers, from which rsmpi makes slices.
    let count = step.count() + 1;
    reduce::<usize>(step, count, &compose);
}

fn reduce<T: Element>(step: &mut Step, count: usize, op: impl Operation) {
    let (comm, immediate) = (step.comm, step.shared.bool());
    let root = comm.process_at_rank(step.shared.i32(0..step.size));
    let (sent, mut results) = (step.values::<T>(count), step.values::<T>(count));
    let kind = step.shared.u8(..6);
    match (kind, root.is_self()) {
        (0, true) => {
            either!(immediate, root.reduce_into_root | immediate_reduce_into_root(&sent, &mut results, op))
        }
        (0, false) => either!(immediate, root.reduce_into | immediate_reduce_into(&sent, op)),
        (1, _) => {
            either!(immediate, comm.all_reduce_into | immediate_all_reduce_into(&sent, &mut results, op))
        }
        (2, _) => either!(immediate, comm.scan_into | immediate_scan_into(&sent, &mut results, op)),
        (3, _) => {
            either!(
                immediate,
                comm.exclusive_scan_into | immediate_exclusive_scan_into(&sent, &mut results, op)
            );
            if step.rank == 0 {
                // MPI leaves this result undefined.
                results.clear();
            }
        }
        (4, _) => {
            let sent = step.values::<T>(count * step.size as usize);
            either!(
                immediate,
                comm.reduce_scatter_block_into | immediate_reduce_scatter_block_into(&sent, &mut results, op)
            );
        }
        _ => mpi::collective::reduce_local_into(&sent, &mut results, op),
    }
    let name =
        ["reduce", "all_reduce", "scan", "exclusive_scan", "reduce_scatter", "reduce_local"][kind as usize];
    step.note_values(name, &results);
}
