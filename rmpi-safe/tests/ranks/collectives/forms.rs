//! Each of MPI's collective procedures: every call with even, `v` and `w` parts, blocking, nonblocking and persistent.

use rmpi_safe::collective::*;
use rmpi_safe::prelude::*;

/// Asserts that `part` of the call holds `expected` after each of the three ways to run it.
#[track_caller]
fn assert_gives<C: Call<Output = C> + Send + 'static>(
    comm: &impl Communicator,
    call: impl Fn() -> C,
    part: impl Fn(C) -> Vec<usize>,
    expected: impl IntoIterator<Item = usize>,
) {
    let expected = Vec::from_iter(expected);
    assert_eq!(part(comm.collective(call()).unwrap()), expected, "blocking");
    assert_eq!(part(comm.start_collective(call()).unwrap().wait().unwrap()), expected, "nonblocking");
    let mut request = comm.persistent_collective(call()).unwrap();
    request.start().and(request.wait()).unwrap();
    *request.buffer_mut().unwrap() = call();
    request.start().unwrap();
    assert_eq!(part(request.into_buffer().unwrap()), expected, "persistent");
}

fn place(comm: &impl Communicator) -> (usize, usize) {
    (comm.rank() as usize, comm.size() as usize)
}

/// Parts of one element each that lie in the opposite order.
fn reversed(buffer: Vec<usize>) -> Ranges<Vec<usize>> {
    Ranges { ranges: (0..buffer.len()).rev().map(|at| at..at + 1).collect(), buffer }
}

/// Parts of one element each, with a gap after each.
fn spaced(parts: usize) -> Selected<usize, Vec<usize>> {
    Selected::new(vec![0; 2 * parts], (0..parts).map(|part| Selection::indices([2 * part]).unwrap()))
}

#[rmpi_safe::test(ranks = [1, 2, 3, 5])]
fn movements_are_alike_in_every_form(world: SimpleCommunicator) {
    let ((rank, size), root) = (place(&world), world.size() - 1);
    let (blank, all) = (|| vec![0; size], || Vec::from_iter(1..=size));
    let at_root = |values: Vec<usize>| if rank == size - 1 { values } else { blank() };
    let backwards = || Vec::from_iter((1..=size).rev());

    assert_gives(&world, || Barrier, |_| vec![], []);
    assert_gives(&world, || Broadcast { root, buffer: vec![rank] }, |call| call.buffer, [size - 1]);
    let send = [rank + 1];
    assert_gives(&world, || Gather { root, send, receive: blank() }, |call| call.receive, at_root(all()));
    let gatherv = || Gather { root, send, receive: reversed(blank()) };
    assert_gives(&world, gatherv, |call| call.receive.buffer, at_root(backwards()));
    assert_gives(&world, || Scatter { root, send: all(), receive: vec![0] }, |call| call.receive, send);
    let scatterv = || Scatter { root, send: reversed(all()), receive: vec![0] };
    assert_gives(&world, scatterv, |call| call.receive, [size - rank]);
    assert_gives(&world, || AllGather { send, receive: blank() }, |call| call.receive, all());
    assert_gives(
        &world,
        || AllGather { send, receive: reversed(blank()) },
        |call| call.receive.buffer,
        backwards(),
    );

    let row = || Vec::from_iter((0..size).map(|to| 10 * rank + to));
    let column = || (0..size).map(|from| 10 * from + rank);
    assert_gives(&world, || AllToAll { send: row(), receive: blank() }, |call| call.receive, column());
    let alltoallv = || AllToAll { send: row(), receive: reversed(blank()) };
    assert_gives(&world, alltoallv, |call| call.receive.buffer, column().rev());
    let alltoallw = || AllToAll { send: row(), receive: spaced(size) };
    assert_gives(&world, alltoallw, |call| call.receive.values, column().flat_map(|value| [value, 0]));
}

#[rmpi_safe::test(ranks = [1, 2, 3, 5])]
fn reductions_are_alike_in_every_form(world: SimpleCommunicator) {
    let ((rank, size), op) = (place(&world), Op::Sum);
    let (send, sum) = ([rank + 1], |ranks: usize| ranks * (ranks + 1) / 2);
    let at_root = if rank == 0 { sum(size) } else { 0 };
    assert_gives(&world, || Reduce { root: 0, send, receive: vec![0], op }, |call| call.receive, [at_root]);
    assert_gives(&world, || AllReduce { send, receive: vec![0], op }, |call| call.receive, [sum(size)]);
    assert_gives(&world, || Scan { send, receive: vec![0], op }, |call| call.receive, [sum(rank + 1)]);
    assert_gives(&world, || ExclusiveScan { send, receive: vec![0], op }, |call| call.receive, [sum(rank)]);

    let block = || ReduceScatter { send: Vec::from_iter(0..size), receive: vec![0], counts: None, op };
    assert_gives(&world, block, |call| call.receive, [size * rank]);
    let (send, counts) = (|| Vec::from_iter(0..sum(size)), || Some(Vec::from_iter(1..=size)));
    let uneven = || ReduceScatter { send: send(), receive: vec![0; rank + 1], counts: counts(), op };
    assert_gives(&world, uneven, |call| call.receive, (sum(rank)..sum(rank + 1)).map(|at| size * at));
}

#[rmpi_safe::test(ranks = [1, 2, 3, 5])]
fn neighbourhood_calls_are_alike_in_every_form(world: SimpleCommunicator) {
    let ring = world.create_cartesian_communicator(&[world.size()], &[true], false).unwrap();
    let (rank, size) = place(&ring);
    let (left, right, blank) = ((rank + size - 1) % size, (rank + 1) % size, || vec![0; 2]);
    let allgather = || NeighborAllGather { send: [rank], receive: blank() };
    assert_gives(&ring, allgather, |call| call.receive, [left, right]);
    let allgatherv = || NeighborAllGather { send: [rank], receive: reversed(blank()) };
    assert_gives(&ring, allgatherv, |call| call.receive.buffer, [right, left]);

    let (send, from_left, from_right) = ([10 * rank + 1, 10 * rank + 2], 10 * left + 2, 10 * right + 1);
    let alltoall = || NeighborAllToAll { send, receive: blank() };
    assert_gives(&ring, alltoall, |call| call.receive, [from_left, from_right]);
    let alltoallv = || NeighborAllToAll { send, receive: reversed(blank()) };
    assert_gives(&ring, alltoallv, |call| call.receive.buffer, [from_right, from_left]);
    let alltoallw = || NeighborAllToAll { send, receive: spaced(2) };
    assert_gives(&ring, alltoallw, |call| call.receive.values, [from_left, 0, from_right, 0]);
}
