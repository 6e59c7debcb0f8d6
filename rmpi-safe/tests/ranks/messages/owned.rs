//! Requests that own their buffers, alone and in sets.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::{mem, thread};

use rmpi_safe::Tag;
use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;

use super::{LONG, neighbours, pattern, poll};
use crate::failure::assert_fails;

struct Halo {
    sent: OwnedRequest<Vec<u8>>,
    received: OwnedRequest<(Vec<u8>, Status)>,
}

impl Halo {
    /// The communicator is gone before the requests are.
    fn start(world: &SimpleCommunicator, edge: Vec<u8>) -> Result<Self> {
        let (comm, (next, previous)) = (world.duplicate(), neighbours(world));
        let received = comm.start_receive_into(previous, 0, vec![0; edge.len()])?;
        Ok(Self { received, sent: comm.start_send(next, 0, edge)? })
    }
}

#[rmpi_safe::test(ranks = [1, 2, 3])]
fn requests_are_kept_in_a_struct_and_finished_by_another_thread(world: SimpleCommunicator) -> Result<()> {
    let edge = pattern(LONG, world.rank());
    let address = edge.as_ptr();
    let halo = Box::new(Halo::start(&world, edge)?);
    let (sent, received) = thread::spawn(move || (halo.sent.wait(), halo.received.wait())).join().unwrap();
    let sent = sent?;
    assert_eq!(sent.as_ptr(), address);
    assert!(received?.0 == pattern(LONG, neighbours(&world).1));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_test_takes_the_outcome_once_and_a_look_leaves_it(world: SimpleCommunicator) -> Result<()> {
    let mut request = world.start_receive::<f64>(0, 0)?;
    assert!(!request.is_complete() && request.test().is_none());
    world.send_to(0, 0, &0.5)?;
    poll(|| request.is_complete().then_some(()));
    assert_eq!(request.test().unwrap()?.0, 0.5);
    assert_fails(request.wait(), ErrorClass::Request, "already reported");
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2])]
fn dropped_and_forgotten_requests_lose_no_send_and_free_no_buffer(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    drop(world.start_send(next, 0, pattern(LONG, 0))?);
    mem::forget(world.start_send(next, 0, pattern(LONG, 1))?);
    mem::forget(world.start_receive_into(previous, 1, vec![0u8; LONG])?);
    mem::forget(world.process_at_rank(previous).immediate_receive_with_tag::<u64>(2));
    let reused = vec![vec![7u8; LONG]; 3];
    world.send_to(next, 1, &pattern(LONG, 2))?;
    world.send_in_mode(SendMode::Synchronous, next, 2, &u64::MAX)?;
    for seed in 0..2 {
        assert!(world.receive_vec_from::<u8>(previous, 0)?.0 == pattern(LONG, seed));
    }
    assert!(reused == vec![vec![7; LONG]; 3]);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2])]
fn a_receive_dropped_halfway_frees_its_sender(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    let send = world.start_send(next, 0, pattern(8 * LONG, 0))?;
    world.probe_from(previous, 0)?;
    let receive = world.start_receive_into(previous, 0, vec![0u8; 8 * LONG])?;
    receive.is_complete();
    drop(receive);
    send.wait()?;
    assert_eq!(world.exchange::<i32>(Route::new(next, previous), &5)?.0, 5);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2])]
fn a_dropped_exchange_still_sends(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    drop(world.start_exchange_into(Route::new(next, previous).with_tags(0, 1), pattern(LONG, 0), [0u8])?);
    assert!(world.receive_vec_from::<u8>(previous, 0)?.0 == pattern(LONG, 0));
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_request_wakes_an_executor_that_sleeps(world: SimpleCommunicator) -> Result<()> {
    struct Unpark(thread::Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    if world.rank() == 0 {
        thread::sleep(std::time::Duration::from_millis(30));
        return world.send_to(1, 0, &pattern(LONG, 0));
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut request = pin!(world.start_receive_into(0, 0, vec![0u8; LONG])?);
    loop {
        match request.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(outcome) => break assert!(outcome?.0 == pattern(LONG, 0)),
            Poll::Pending => thread::park(),
        }
    }
    Ok(())
}

type Receives = RequestSet<(Tag, Status)>;

/// Receives for the tags `0..count`, whose keys are their tags.
fn receives(world: &SimpleCommunicator, count: Tag) -> Result<Receives> {
    (0..count).map(|tag| world.start_receive(0, tag)).collect()
}

/// Returns when these receives are complete.
fn satisfy(world: &SimpleCommunicator, tags: &[Tag]) -> Result<()> {
    tags.iter().try_for_each(|&tag| world.send_in_mode(SendMode::Synchronous, 0, tag, &tag))
}

fn keys(reports: impl IntoIterator<Item = (usize, Result<(Tag, Status)>)>) -> Vec<usize> {
    let checked = |(key, outcome): (usize, Result<(Tag, Status)>)| {
        assert_eq!(outcome.unwrap().0 as usize, key);
        key
    };
    reports.into_iter().map(checked).collect()
}

#[rmpi_safe::test(ranks = 1)]
fn a_set_reports_each_request_once_in_every_form(world: SimpleCommunicator) -> Result<()> {
    let mut set = receives(&world, 9)?;
    assert!(set.test_any().is_none() && set.test_some().is_empty() && set.test_all().is_none());
    satisfy(&world, &[5, 2])?;
    assert_eq!((keys(set.wait_any()), keys(set.test_any())), (vec![5], vec![2]));
    satisfy(&world, &[7, 0])?;
    assert_eq!(keys(set.wait_some()), [7, 0]);
    satisfy(&world, &[1, 8])?;
    assert!(set.test_all().is_none());
    assert_eq!((keys(set.test_some()), set.len()), (vec![1, 8], 3));

    let removed = set.remove(4).unwrap();
    satisfy(&world, &[6, 4, 3])?;
    let rest: Vec<_> = set.test_all().unwrap()?.into_iter().map(|(value, _)| value).collect();
    assert_eq!((rest, removed.wait()?.0), (vec![3, 6], 4));
    assert!(set.is_empty() && set.wait_any().is_none() && set.wait_some().is_empty());
    assert_eq!(set.wait_all()?, []);
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 5])]
fn a_set_serves_workers_as_it_is_refilled(world: SimpleCommunicator) -> Result<()> {
    const LAST: i32 = 299;
    if world.rank() > 0 {
        return (0..=LAST).try_for_each(|step| world.send_in_mode(SendMode::Synchronous, 0, 0, &step));
    }
    let mut set = (1..world.size())
        .map(|rank| world.start_receive::<i32>(rank, 0))
        .collect::<Result<RequestSet<_>>>()?;
    let mut steps = vec![Vec::new(); set.len()];
    while let Some((_, outcome)) = set.wait_any() {
        let (step, status) = outcome?;
        steps[status.source_rank() as usize - 1].push(step);
        if step < LAST {
            set.insert(world.start_receive(status.source_rank(), 0)?);
        }
    }
    assert!(steps.into_iter().all(|steps| steps.into_iter().eq(0..=LAST)));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_failure_in_a_set_belongs_to_its_request(world: SimpleCommunicator) -> Result<()> {
    let mut set = receives(&world, 3)?;
    world.send_to(0, 1, &[1, 1])?;
    assert_fails(set.wait_any().unwrap().1, ErrorClass::Truncate, "with tag 1");
    satisfy(&world, &[2, 0])?;
    assert_eq!(set.wait_all()?.len(), 2);
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_set_tells_which_requests_are_complete_and_keeps_them(world: SimpleCommunicator) -> Result<()> {
    let mut set = (0..3).map(|tag| world.start_receive::<u8>(0, tag)).collect::<Result<RequestSet<_>>>()?;
    assert!(set.complete_keys().is_empty());
    world.send_to(0, 2, &2u8).and(world.send_to(0, 0, &0u8))?;
    assert_eq!((set.complete_keys(), set.is_complete(), set.len()), (vec![0, 2], false, 3));
    world.send_to(0, 1, &1u8)?;
    assert!(set.is_complete() && set.wait_all()?.iter().map(|(value, _)| *value).eq(0..3));
    Ok(())
}
