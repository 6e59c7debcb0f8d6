//! Nonblocking and persistent collectives.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::thread;

use rmpi_safe::collective::{AllGather, AllReduce, Barrier, Broadcast, InPlace, Owned};
use rmpi_safe::prelude::*;

use super::{data, on_each_path, place};

fn spin<T>(future: impl Future<Output = T> + Send + 'static) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return value;
        }
        thread::yield_now();
    }
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn calls_keep_the_order_of_their_starts_whatever_that_of_their_waits(
    world: SimpleCommunicator,
) -> Result<()> {
    on_each_path(&world, |comm| {
        let (size, len) = (comm.size(), |call: i32| if call % 50 == 7 { 30_000 } else { 1 });
        let start =
            |call| comm.start_all_reduce(vec![call; len(call)], Op::Sum).map(|request| (call, request));
        let mut requests = (0..200).map(start).collect::<Result<Vec<_>>>()?;
        assert_eq!(comm.all_gather(1)?, vec![1; size as usize]);
        if comm.rank() % 2 == 1 {
            requests.reverse();
        }
        for (call, request) in requests {
            assert!(request.wait()? == vec![call * size; len(call)]);
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [2, 3])]
fn a_start_waits_for_nobody_and_a_barrier_for_everybody(world: SimpleCommunicator) -> Result<()> {
    on_each_path(&world, |comm| {
        for late in (0..comm.size()).cycle().take(20) {
            if comm.rank() == late {
                (1..comm.size()).try_for_each(|_| comm.receive_from::<u8>(ANY_SOURCE, late).map(drop))?;
            }
            let mut barrier = comm.start_barrier()?;
            if comm.rank() != late {
                assert!(barrier.test().is_none());
                comm.send_to(late, late, &0u8)?;
            }
            barrier.wait()?;
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [3])]
fn a_call_goes_on_while_its_rank_waits_for_a_message(world: SimpleCommunicator) -> Result<()> {
    on_each_path(&world, |comm| {
        let request = comm.start_all_gather_vec(data(0, 100_000))?;
        if comm.rank() == 0 {
            comm.receive_from::<u8>(1, 0)?;
        }
        assert!(request.wait()? == data(0, 100_000).repeat(3));
        if comm.rank() == 1 { comm.send_to(0, 0, &0u8) } else { Ok(()) }
    })
}

#[rmpi_safe::test(ranks = [2, 4])]
fn a_dropped_request_is_finished_even_without_its_communicator(world: SimpleCommunicator) -> Result<()> {
    on_each_path(&world, |comm| {
        let own = comm.try_duplicate()?;
        let requests = [comm, &own].map(|comm| comm.start_all_reduce(vec![1; 100_000], Op::Sum));
        drop(own);
        for request in requests.into_iter().filter(|_| comm.rank() != 0) {
            assert!(request?.wait()? == [comm.size(); 100_000]);
        }
        assert_eq!(comm.all_reduce(2, Op::Sum)?, 2 * comm.size());
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [2, 3])]
fn requests_are_futures_that_any_thread_can_finish(world: SimpleCommunicator) -> Result<()> {
    on_each_path(&world, |comm| {
        let (rank, size) = place(comm);
        let gather = comm.start_collective(AllGather { send: [rank], receive: vec![0; size] })?;
        let sum = comm.start_all_reduce(1, ElementOperation::commutative(|a: &usize, b| a + b))?;
        let other = thread::spawn(|| spin(gather));
        assert_eq!(spin(sum)?, size);
        assert!(other.join().unwrap()?.receive.into_iter().eq(0..size));
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [2, 3])]
fn threads_run_collectives_on_communicators_of_their_own(world: SimpleCommunicator) {
    let comms = [(); 3].map(|()| world.duplicate());
    thread::scope(|scope| {
        for (index, comm) in (1..).zip(&comms) {
            scope.spawn(move || {
                for call in 0..200 {
                    assert_eq!(comm.all_reduce(index * call, Op::Sum), Ok(index * call * comm.size()));
                }
            });
        }
    });
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn persistent_calls_run_many_times_and_start_in_any_order(world: SimpleCommunicator) -> Result<()> {
    on_each_path(&world, |comm| {
        let mut sum =
            comm.persistent_collective(AllReduce { send: InPlace, receive: vec![0], op: Op::Sum })?;
        let mut news = comm.persistent_collective(Broadcast { root: 0, buffer: Owned(0) })?;
        let mut barrier = comm.persistent_collective(Barrier)?;
        for step in 0..40 {
            sum.buffer_mut()?.receive = vec![step; 10 * step as usize];
            *news.buffer_mut()? = Broadcast { root: step % comm.size(), buffer: Owned(comm.rank()) };
            match comm.rank() % 2 {
                0 => [sum.start(), news.start(), barrier.start(), comm.try_barrier()],
                _ => [comm.start_barrier().map(drop), barrier.start(), news.start(), sum.start()],
            }
            .into_iter()
            .collect::<Result<()>>()?;
            assert!(sum.start().is_err() && sum.buffer().is_err());
            news.wait().and(barrier.wait()).and(sum.wait())?;
            assert_eq!(sum.buffer()?.receive, vec![step * comm.size(); 10 * step as usize]);
            assert_eq!(news.buffer()?.buffer.0, step % comm.size());
        }
        Ok(())
    })
}
