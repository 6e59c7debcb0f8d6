//! rsmpi's calls, each blocking and immediate.

use rmpi_safe::Count;
use rmpi_safe::collective::UserOperation;
use rmpi_safe::datatype::{Partition, PartitionMut};
use rmpi_safe::prelude::*;
use rmpi_safe::request::scope;

use crate::failure::assert_panics;

/// Makes a call and then its immediate form, each on a new `$room` that must come to equal `$expected`.
macro_rules! both {
    ($on:ident.$blocking:ident / $immediate:ident($($argument:expr),*) $(, $room:ident = $start:expr => $expected:expr)?) => {{
        $(let mut $room = $start;)?
        $on.$blocking($($argument),*);
        $(assert_eq!($room, $expected, stringify!($blocking)); $room = $start;)?
        both!(@start $on.$immediate [] $($argument,)*);
        $(assert_eq!($room, $expected, stringify!($immediate));)?
    }};
    (@start $on:ident.$immediate:ident [$($bound:ident)*] $argument:expr, $($rest:tt)*) => {
        match $argument {
            argument => both!(@start $on.$immediate [$($bound)* argument] $($rest)*),
        }
    };
    (@start $on:ident.$immediate:ident [$($bound:ident)*]) => {
        scope(|scope| $on.$immediate(scope, $($bound),*).wait_without_status())
    };
}

/// Counts and displacements in which rank `r` has `r` elements, and those elements.
fn staircase(size: Rank) -> (Vec<Count>, Vec<Count>, Vec<Rank>) {
    let steps = (0..size).flat_map(|rank| vec![rank; rank as usize]).collect();
    ((0..size).collect(), (0..size).map(|rank| rank * (rank - 1) / 2).collect(), steps)
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn calls_without_a_root(world: SimpleCommunicator) {
    let (rank, size, sum) = (world.rank(), world.size(), SystemOperation::sum());
    let ((counts, displs, steps), len) = (staircase(size), size as usize);
    let (ranks, own): (Vec<Rank>, _) = ((0..size).collect(), vec![rank; rank as usize]);
    world.barrier();
    world.immediate_barrier().wait();
    both!(world.all_gather_into / immediate_all_gather_into(&rank, &mut got), got = vec![-1; len] => ranks);
    both!(
        world.all_gather_varcount_into / immediate_all_gather_varcount_into(
            &own, &mut PartitionMut::new(&mut got, &counts[..], &displs[..])
        ),
        got = vec![-1; steps.len()] => steps
    );
    both!(world.all_to_all_into / immediate_all_to_all_into(&ranks, &mut got), got = vec![-1; len] => vec![rank; len]);
    let starts: Vec<_> = (0..size).map(|from| from * rank).collect();
    both!(
        world.all_to_all_varcount_into / immediate_all_to_all_varcount_into(
            &Partition::new(&steps, &counts[..], &displs[..]),
            &mut PartitionMut::new(&mut got, vec![rank; len], &starts[..])
        ),
        got = vec![-1; len * own.len()] => own.repeat(len)
    );
    both!(world.all_reduce_into / immediate_all_reduce_into(&1, &mut got, sum), got = [-1; 2] => [size, -1]);
    both!(
        world.reduce_scatter_block_into / immediate_reduce_scatter_block_into(&ranks, &mut got, sum),
        got = -1 => rank * size
    );
    both!(world.scan_into / immediate_scan_into(&1, &mut got, sum), got = -1 => rank + 1);
    both!(world.exclusive_scan_into / immediate_exclusive_scan_into(&1, &mut got, sum), got = 0 => rank);
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn calls_with_a_root(world: SimpleCommunicator) {
    let (rank, size) = (world.rank(), world.size());
    let ((counts, displs, steps), root) = (staircase(size), world.process_at_rank(size / 2));
    let (ranks, own): (Vec<Rank>, _) = ((0..size).collect(), vec![rank; rank as usize]);
    let leftmost = UserOperation::associative(|left, right| {
        right.downcast::<Rank>().unwrap().copy_from_slice(left.downcast().unwrap());
    });
    both!(root.broadcast_into / immediate_broadcast_into(&mut got), got = rank => size / 2);
    if !root.is_self() {
        both!(root.gather_into / immediate_gather_into(&rank));
        both!(root.gather_varcount_into / immediate_gather_varcount_into(&own));
        both!(root.scatter_into / immediate_scatter_into(&mut got), got = -1 => rank);
        both!(root.scatter_varcount_into / immediate_scatter_varcount_into(&mut got), got = vec![-1; own.len()] => own);
        return both!(root.reduce_into / immediate_reduce_into(&rank, &leftmost));
    }
    both!(root.gather_into_root / immediate_gather_into_root(&rank, &mut got), got = vec![-1; ranks.len()] => ranks);
    both!(
        root.gather_varcount_into_root / immediate_gather_varcount_into_root(
            &own, &mut PartitionMut::new(&mut got, &counts[..], &displs[..])
        ),
        got = vec![-1; steps.len()] => steps
    );
    both!(root.scatter_into_root / immediate_scatter_into_root(&ranks, &mut got), got = -1 => rank);
    both!(
        root.scatter_varcount_into_root / immediate_scatter_varcount_into_root(
            &Partition::new(&steps, &counts[..], &displs[..]), &mut got
        ),
        got = vec![-1; own.len()] => own
    );
    both!(root.reduce_into_root / immediate_reduce_into_root(&rank, &mut got, &leftmost), got = -1 => 0);
}

#[rmpi_safe::test(ranks = [2])]
fn bad_arguments_panic_at_the_line_of_the_call(world: SimpleCommunicator) {
    let (own, other, sum) = (world.this_process(), world.process_at_rank(1 - world.rank()), Op::Sum);
    assert_panics(|| world.all_reduce_into(&[1, 2, 3], &mut [0, 0], sum), "12 bytes for a receive buffer");
    assert_panics(|| own.reduce_into_root(&[1, 2], &mut 0, sum), "8 bytes for a receive buffer");
    assert_panics(|| world.scan_into(&1f32, &mut 0i32, sum), "cannot be received as i32");
    assert_panics(|| own.gather_into(&1), "is the root, so its call must end in `_root`");
    assert_panics(|| other.scatter_into_root(&[1, 2], &mut 0), "made the root's call");
    assert_panics(|| scope(|scope| own.immediate_gather_into(scope, &1).wait()), "is the root");
    world.barrier();
}
