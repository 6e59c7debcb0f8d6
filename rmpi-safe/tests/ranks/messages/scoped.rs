//! rsmpi's requests, which borrow: completing them, and every way of failing to.
#![expect(unsafe_code, reason = "a request is taken apart")]

use std::mem;

use rmpi_safe::Tag;
use rmpi_safe::prelude::*;
use rmpi_safe::request::{self, CancelGuard, Request, StaticScope, WaitGuard, multiple_scope, scope};

use super::{LONG, neighbours, pattern};
use crate::failure::{assert_ends, assert_panics, panic_of};

/// Returns when the receives for these tags are complete.
fn satisfy(world: &SimpleCommunicator, tags: &[Tag]) {
    tags.iter().for_each(|&tag| world.this_process().synchronous_send_with_tag(&tag, tag));
}

#[rmpi_safe::test(ranks = 1)]
fn a_request_is_completed_in_every_form(world: SimpleCommunicator) {
    let mut values = [-1; 5];
    scope(|scope| {
        let mut tags = 0..;
        let start =
            |value| world.any_process().immediate_receive_into_with_tag(scope, value, tags.next().unwrap());
        let [a, b, c, d, e] = values.each_mut().map(start);
        let (a, b) = (a.test().unwrap_err(), b.test_with_data().unwrap_err());
        satisfy(&world, &[0, 1, 2, 3, 4]);
        assert_eq!((a.test().unwrap().tag(), *b.test_with_data().unwrap().1), (0, 1));
        assert_eq!((c.wait().tag(), *d.wait_for_data()), (2, 3));
        e.wait_without_status();
    });
    assert_eq!(values, [0, 1, 2, 3, 4]);
}

#[rmpi_safe::test(ranks = 1)]
fn wait_any_removes_a_request_from_its_vector(world: SimpleCommunicator) {
    let mut values = [-1; 3];
    scope(|scope| {
        let start = |(tag, value)| world.any_process().immediate_receive_into_with_tag(scope, value, tag);
        let mut requests: Vec<_> = (0..).zip(&mut values).map(start).collect();
        for (tag, index) in [(1, 1), (2, 1), (0, 0)] {
            world.this_process().send_with_tag(&tag, tag);
            let (found, status) = request::wait_any(&mut requests).unwrap();
            assert_eq!((found, status.tag()), (index, tag));
        }
        assert_eq!(request::wait_any(&mut requests), None);
    });
}

#[rmpi_safe::test(ranks = 1)]
fn a_collection_reports_each_request_once_in_every_form(world: SimpleCommunicator) {
    let indices = |reports: &[(usize, Status, &Tag)]| -> Vec<usize> {
        assert!(
            reports.iter().all(|&(index, status, &value)| index as Tag == value && status.tag() == value)
        );
        reports.iter().map(|&(index, ..)| index).collect()
    };
    let mut values = [-1; 9];
    multiple_scope(2, |scope, requests| {
        let mut result = Vec::new();
        for (tag, value) in (0..).zip(&mut values) {
            let index = requests.add(world.any_process().immediate_receive_into_with_tag(scope, value, tag));
            assert_eq!(index, tag as usize);
        }
        requests.test_some(&mut result);
        assert!(result.is_empty() && requests.test_any().is_none());
        satisfy(&world, &[5, 2]);
        assert_eq!(indices(&[requests.wait_any().unwrap(), requests.test_any().unwrap()]), [5, 2]);
        satisfy(&world, &[7, 0]);
        requests.wait_some(&mut result);
        assert_eq!(indices(&result), [0, 7]);
        satisfy(&world, &[8, 1]);
        assert!(!requests.test_all(&mut result));
        requests.test_some(&mut result);
        assert_eq!((indices(&result), requests.incomplete()), (vec![1, 8], 3));
        satisfy(&world, &[6, 4, 3]);
        assert!(requests.test_all(&mut result));
        assert_eq!(indices(&result), [3, 4, 6]);
        requests.wait_all(&mut result);
        assert!(result.is_empty() && requests.wait_any().is_none());
    });
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn guards_complete_their_requests(world: SimpleCommunicator) {
    let (next, previous) = neighbours(&world);
    let (sent, mut received) = (pattern(LONG, world.rank()), vec![0u8; LONG]);
    scope(|scope| {
        let _send = WaitGuard::from(world.process_at_rank(next).immediate_send(scope, &sent));
        let receive = world.process_at_rank(previous).immediate_receive_into(scope, &mut received);
        let _receive = WaitGuard::from(CancelGuard::from(receive));
    });
    assert!(received == pattern(LONG, previous));
}

#[rmpi_safe::test(ranks = 1)]
fn a_request_moves_between_scopes_and_through_its_handle(world: SimpleCommunicator) {
    let request = world.this_process().immediate_synchronous_send(StaticScope, &6);
    scope(|scope| {
        // SAFETY: a send does not write its data, and the handle goes back at once.
        let request = unsafe {
            let (handle, data, scope) = request.shrink_scope_to(scope).into_raw();
            Request::from_raw(handle, data, scope)
        };
        assert_eq!(world.this_process().receive::<i32>().0, 6);
        assert_eq!(*request.wait_for_data(), 6);
    });
}

#[rmpi_safe::test(ranks = 1)]
fn a_dropped_request_panics_with_the_line_that_started_it(world: SimpleCommunicator) {
    let start =
        || scope(|scope| drop(world.this_process().immediate_receive_into(scope, Box::leak(Box::new(0)))));
    let line = line!();
    let (message, ..) = panic_of(start);
    assert!(message.contains("dropped without being completed"), "{message}");
    assert!((line - 4..line).any(|line| message.contains(&format!("{}:{line}:", file!()))), "{message}");
}

/// Runs `unwind`, which starts a receive into one buffer and a send from the other, and then panics.
fn assert_unwinding_lets_go(world: &SimpleCommunicator, unwind: impl FnOnce(&mut [u8], &[u8])) {
    let (mut received, mut sent) = (vec![0; LONG], pattern(LONG, 0));
    panic_of(|| unwind(&mut received, &sent));
    sent.fill(9);
    let (late, _) = world.exchange_vec(Route::new(0, 0).with_tags(1, 1), &sent).unwrap();
    assert!(late == sent && received == vec![0; LONG], "the receive is still posted");
    assert!(world.this_process().receive_vec::<u8>().0 == pattern(LONG, 0), "the send read freed memory");
}

#[rmpi_safe::test(ranks = 1)]
fn no_way_of_unwinding_leaves_a_buffer_in_use(world: SimpleCommunicator) {
    let me = world.this_process();
    assert_unwinding_lets_go(&world, |received, sent| {
        scope(|scope| {
            let _requests =
                [me.immediate_receive_into_with_tag(scope, received, 1), me.immediate_send(scope, sent)];
            panic!("past requests");
        })
    });
    assert_unwinding_lets_go(&world, |received, sent| {
        scope(|scope| {
            let _receive = WaitGuard::from(me.immediate_receive_into_with_tag(scope, received, 1));
            let _send = WaitGuard::from(me.immediate_send(scope, sent));
            panic!("past guards");
        })
    });
    for panics_itself in [true, false] {
        assert_unwinding_lets_go(&world, |received, sent| {
            multiple_scope(2, |scope, requests| {
                requests.add(me.immediate_receive_into_with_tag(scope, received, 1));
                requests.add(me.immediate_send(scope, sent));
                assert!(!panics_itself, "past a collection");
            });
        });
    }
}

#[rmpi_safe::test(ranks = 1)]
fn a_failure_in_a_collection_ends_its_other_requests(world: SimpleCommunicator) {
    let (me, mut short) = (world.this_process(), [0u8]);
    me.send_with_tag(&[1u8, 2], 2);
    assert_unwinding_lets_go(&world, |received, sent| {
        multiple_scope(3, |scope, requests| {
            requests.add(me.immediate_receive_into_with_tag(scope, &mut short[..], 2));
            requests.add(me.immediate_receive_into_with_tag(scope, received, 1));
            requests.add(me.immediate_send(scope, sent));
            requests.wait_all(&mut Vec::new());
        });
    });
}

#[rmpi_safe::test(ranks = 1)]
fn an_unfinished_collection_panics_at_its_scope(world: SimpleCommunicator) {
    let send = || world.this_process().immediate_synchronous_send(StaticScope, &1);
    assert_panics(|| multiple_scope(1, |_, requests| requests.add(send())), "1 of the collection's requests");
    assert_eq!(world.this_process().receive::<i32>().0, 1);
}

#[test]
fn a_forgotten_request_ends_the_job_before_its_buffer_is_free() {
    assert_ends(101, "a scope ended with 1 of its requests forgotten", || {
        rmpi_safe::launch(2, |world| {
            let mut buffer = 0;
            let forget =
                || scope(|scope| mem::forget(world.any_process().immediate_receive_into(scope, &mut buffer)));
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(forget));
        });
    });
}

#[test]
fn so_does_a_forgotten_guard_when_its_scope_unwinds() {
    assert_ends(101, "forgotten", || {
        let (universe, mut buffer) = (rmpi_safe::initialize().unwrap(), 0);
        let world = universe.world();
        panic_of(|| {
            scope(|scope| {
                mem::forget(WaitGuard::from(world.any_process().immediate_receive_into(scope, &mut buffer)));
                panic!("past the scope");
            })
        });
    });
}
