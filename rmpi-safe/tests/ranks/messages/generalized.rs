//! Generalized requests, and the statuses that a program makes for them.

use std::sync::{Arc, mpsc};
use std::thread;

use rmpi_safe::datatype::UserDatatype;
use rmpi_safe::error::{Error, ErrorClass};
use rmpi_safe::prelude::*;

use crate::failure::assert_fails;

#[rmpi_safe::test(ranks = [1, 3])]
fn a_generalized_request_is_waited_for_with_others(world: SimpleCommunicator) -> Result<()> {
    let (mut request, completer) = OwnedRequest::generalized(|_| ())?;
    assert!(request.test().is_none());
    let mut requests = RequestSet::from_iter([request, world.start_all_reduce(1, Op::Sum)?]);
    assert_eq!(requests.wait_any(), Some((1, Ok(world.size()))));
    thread::spawn(|| {
        // Long enough for the waiter to fall asleep.
        thread::sleep(std::time::Duration::from_millis(20));
        completer.complete(Ok(-1));
    });
    assert_eq!(requests.wait_any(), Some((0, Ok(-1))));
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn cancelling_tells_the_program_and_its_state_goes_with_both_halves(
    _world: SimpleCommunicator,
) -> Result<()> {
    let (tell, told) = mpsc::channel();
    let (request, completer) = OwnedRequest::generalized(move |is_complete| tell.send(is_complete).unwrap())?;
    request.cancel();
    assert!(!request.is_complete());
    let mut status = Status::default();
    status.set_cancelled(true);
    completer.complete(Ok(status));
    request.cancel();
    assert!(request.wait()?.is_cancelled());
    assert_eq!(told.iter().collect::<Vec<_>>(), [false, true]);

    let state = Arc::new(());
    let held = Arc::clone(&state);
    let (request, completer) = OwnedRequest::generalized(move |_| drop(held.clone()))?;
    drop(request);
    assert_eq!(Arc::strong_count(&state), 2);
    completer.complete(Ok(Arc::clone(&state)));
    assert_eq!(Arc::strong_count(&state), 1);
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_generalized_request_can_fail(_world: SimpleCommunicator) -> Result<()> {
    let (request, completer) = OwnedRequest::<()>::generalized(|_| ())?;
    completer.complete(Err(Error::new(ErrorClass::Io, "the tape is torn")));
    assert_fails(request.wait(), ErrorClass::Io, "torn");
    let (request, _) = OwnedRequest::<()>::generalized(|_| ())?;
    assert_fails(request.wait(), ErrorClass::Request, "without completing");
    Ok(())
}

#[test]
fn a_status_says_what_it_has_been_told() -> Result<()> {
    let mut status = Status::default();
    assert_eq!((status.source_rank(), status.tag(), status.byte_count()), (ANY_SOURCE, ANY_TAG, 0));
    status.set_source_rank(4);
    status.set_tag(5);
    assert_eq!((status.source_rank(), status.tag(), status.is_cancelled()), (4, 5, false));

    let row = UserDatatype::contiguous(2, &<(u8, (f64, u16), u32)>::equivalent_datatype());
    for (count, len) in [0, 1, 9, 11, 15, 16, 24, 26, 30, 31, 39].into_iter().enumerate() {
        status.set_primitive_count(&row, count)?;
        assert_eq!((status.primitive_count(&row), status.byte_count()), (Some(count), len));
        assert_eq!(status.count(&row) >= 0, count % 8 == 0);
    }
    assert_fails(status.set_primitive_count(&row, usize::MAX), ErrorClass::Count, "no message");
    let empty = UserDatatype::contiguous(0, &row);
    assert_fails(status.set_primitive_count(&empty, 1), ErrorClass::Count, "no message");
    Ok(())
}
