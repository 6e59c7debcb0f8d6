//! Error handlers, and the classes, codes and strings that a program adds.

use std::sync::{Arc, Mutex};

use rmpi_safe::error::{Error, ErrorClass, ErrorCode};
use rmpi_safe::handler::{CommErrorHandler, Handled};
use rmpi_safe::prelude::*;
use rmpi_safe::request::scope;
use rmpi_safe::topology::MergeOrder;

use crate::failure::{assert_ends, assert_fails, panic_of};

/// What a handler has seen: the object's name and the error.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<(String, Error)>>>);

impl Log {
    pub(crate) fn handler<K: Handled>(&self, name: fn(&K::Handle) -> String) -> ErrorHandler<K> {
        let log = self.clone();
        ErrorHandler::new(move |object, error| log.0.lock().unwrap().push((name(object), error.clone())))
    }

    fn watch(comm: &impl Communicator) -> Self {
        let log = Self::default();
        comm.set_error_handler(&log.handler(SimpleCommunicator::get_name));
        log
    }

    /// Asserts one error since the last look, which was on this object and located in the caller's file.
    #[track_caller]
    pub(crate) fn saw(&self, name: &str, class: ErrorClass) {
        let seen = std::mem::take(&mut *self.0.lock().unwrap());
        let file = std::panic::Location::caller().file();
        let brief =
            seen.iter().map(|(name, error)| (&**name, error.class(), error.location().unwrap().file()));
        assert_eq!(brief.collect::<Vec<_>>(), [(name, class, file)], "{seen:?}");
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().unwrap().is_empty()
    }
}

const WORLD: &str = "MPI_COMM_WORLD";

#[rmpi_safe::test(ranks = [1, 3])]
fn a_handler_sees_each_failing_call_once(world: SimpleCommunicator) -> Result<()> {
    let (log, unattached) = (Log::watch(&world), Log::watch(&SimpleCommunicator::self_comm()));
    assert_eq!(world.all_reduce(1, Op::Sum)?, world.size());
    assert!(log.is_empty());

    assert_fails(world.send_to(9, 0, &1), ErrorClass::Rank, "rank 9");
    log.saw(WORLD, ErrorClass::Rank);
    assert_fails(world.start_receive::<u8>(0, -5), ErrorClass::Tag, "-5");
    log.saw(WORLD, ErrorClass::Tag);
    assert_fails(world.broadcast(9, 0), ErrorClass::Root, "9");
    log.saw(WORLD, ErrorClass::Root);
    assert_fails(world.start_broadcast(9, 0), ErrorClass::Root, "9");
    log.saw(WORLD, ErrorClass::Root);
    assert!(world.set_info(&Info::from([("use_shared_memory", "maybe")])).is_err());
    log.saw(WORLD, ErrorClass::InfoValue);

    panic_of(|| world.this_process().send_with_tag(&1, -2));
    log.saw(WORLD, ErrorClass::Tag);
    panic_of(|| world.any_process().receive_with_tag::<u8>(-2));
    log.saw(WORLD, ErrorClass::Tag);
    panic_of(|| world.create_cartesian_communicator(&[9], &[false], false));
    assert_eq!(std::mem::take(&mut *log.0.lock().unwrap()).len(), 1);
    assert!(unattached.is_empty());

    panic_of(|| world.group().include(&[9]));
    unattached.saw("MPI_COMM_SELF", ErrorClass::Rank);
    assert!(log.is_empty());
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn the_errors_of_a_request_go_to_its_communicator(world: SimpleCommunicator) -> Result<()> {
    let comm = world.duplicate();
    comm.set_name("copy");
    let early = comm.start_receive_into(0, 0, [0u8])?;
    let (log, other) = (Log::watch(&comm), Log::watch(&world));
    (0..6).try_for_each(|_| comm.send_to(0, 0, &[0u8; 2]))?;

    assert!(early.wait().is_err());
    log.saw("copy", ErrorClass::Truncate);
    let mut set = RequestSet::from_iter([comm.start_receive::<u8>(0, 0)?]);
    assert!(set.wait_all().is_err());
    log.saw("copy", ErrorClass::Truncate);
    let mut persistent = [comm.persistent_receive(0, 0, 0u8)?];
    persistent.start_all()?;
    assert!(persistent.wait_all().is_err());
    log.saw("copy", ErrorClass::Truncate);
    assert!(comm.matched_probe_from(0, 0)?.receive::<u8>().is_err());
    log.saw("copy", ErrorClass::Truncate);
    let mut byte = 0u8;
    panic_of(|| scope(|scope| comm.this_process().immediate_receive_into(scope, &mut byte).wait()));
    log.saw("copy", ErrorClass::Truncate);
    panic_of(|| comm.this_process().immediate_receive::<u8>().get());
    log.saw("copy", ErrorClass::Truncate);
    assert!(other.is_empty());
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_new_communicator_inherits_the_handler(world: SimpleCommunicator) -> Result<()> {
    assert_eq!(world.error_handler(), ErrorHandler::returning());
    let log = Log::watch(&world);
    let handler = world.error_handler();
    let alone = world.split_by_color(Color::with_value(world.rank())).unwrap();
    let inter = alone.create_intercommunicator(0, Some(world.process_at_rank(1 - world.rank())), 0)?;
    let mut children = vec![
        inter.merge(MergeOrder::Low),
        inter.into(),
        alone,
        world.duplicate_with_info(&Info::new())?,
        world.split_by_subgroup(&world.group()).unwrap(),
        world.split_by_subgroup_collective(&world.group()).unwrap(),
        world.create_cartesian_communicator(&[2], &[true], false).unwrap().into(),
    ];
    let late = world.start_duplicate()?;
    world.set_error_handler(&ErrorHandler::returning());
    children.push(late.wait()?);

    assert!(world.send_to(9, 0, &0).is_err() && log.is_empty());
    for child in children {
        assert_eq!(child.error_handler(), handler);
        child.set_name("child");
        assert!(child.send_to(9, 0, &0).is_err());
        log.saw("child", ErrorClass::Rank);
    }
    drop(handler);
    assert_eq!(Arc::strong_count(&log.0), 1, "the handler goes with its last user");
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_window_has_a_handler_of_its_own(world: SimpleCommunicator) -> Result<()> {
    let (of_world, log) = (Log::watch(&world), Log::default());
    assert!(Window::<u8>::allocate(&world, usize::MAX).is_err());
    of_world.saw(WORLD, ErrorClass::NoMem);

    let window = Window::<u8>::allocate(&world, 1)?;
    assert_eq!(window.error_handler(), ErrorHandler::returning());
    window.set_name("table");
    window.set_error_handler(&log.handler(rmpi_safe::window::AnyWindow::name));
    assert!(window.lock(5, LockKind::Shared).is_err());
    log.saw("table", ErrorClass::Rank);
    let epoch = window.lock_all()?;
    assert!(epoch.put(0, 1, &[0]).is_err());
    log.saw("table", ErrorClass::RmaRange);
    assert!(epoch.rget(0, 1, [0]).is_err());
    log.saw("table", ErrorClass::RmaRange);
    assert!(epoch.flush(5).is_err());
    log.saw("table", ErrorClass::Rank);
    epoch.close()?;
    window.call_error_handler(ErrorClass::Win.code());
    log.saw("table", ErrorClass::Win);
    assert!(of_world.is_empty());
    window.free()
}

#[rmpi_safe::test(ranks = 1)]
fn a_handler_may_fail_itself_and_pass_an_error_on(world: SimpleCommunicator) {
    let (comm, log) = (world.duplicate(), Log::watch(&world));
    comm.set_error_handler(&CommErrorHandler::new(|comm, error| {
        assert!(comm.send_to(0, -1, &0).is_err());
        SimpleCommunicator::world().call_error_handler(error.clone());
    }));
    assert_fails(comm.send_to(9, 0, &0), ErrorClass::Rank, "rank 9");
    log.saw(WORLD, ErrorClass::Rank);

    comm.set_error_handler(&ErrorHandler::new(|_, _| panic!("in the handler")));
    for _ in 0..2 {
        assert_eq!(panic_of(|| comm.send_to(9, 0, &0)).0, "in the handler");
    }
}

#[test]
fn the_fatal_handler_ends_the_job_with_the_error() {
    assert_ends(1, "1 ranks (Rank) at rmpi-safe/tests/ranks/handlers.rs", || {
        let universe = rmpi_safe::initialize().unwrap();
        universe.world().set_error_handler(&ErrorHandler::fatal());
        let _ = universe.world().send_to(1, 0, &0);
    });
}

#[test]
fn predefined_classes_have_the_numbers_of_the_standard_abi() {
    for (class, number) in [(ErrorClass::Buffer, 1), (ErrorClass::Truncate, 15), (ErrorClass::Session, 60)] {
        assert_eq!((class.code(), ErrorCode(number).class()), (ErrorCode(number), Some(class)));
        assert_eq!(Error::new(class, "").code(), class.code());
    }
    assert_eq!(ErrorClass::NoMem.code().string().unwrap(), "Memory has run out.");
    assert_eq!((ErrorCode(-1).class(), ErrorCode(-1).string()), (None, None));
    assert_fails(ErrorClass::Arg.code().set_string("mine"), ErrorClass::Arg, "has not been added");
    assert_fails(ErrorClass::Arg.remove(), ErrorClass::Arg, "has not been added");
}

#[rmpi_safe::test(ranks = 1)]
fn classes_codes_and_strings_are_added_and_removed_in_order(world: SimpleCommunicator) -> Result<()> {
    assert_eq!(ErrorCode::last_used(), ErrorCode::LAST_PREDEFINED);
    let (first, class) = (ErrorClass::add()?, ErrorClass::add()?);
    let (code, of_io) = (class.add_code()?, ErrorClass::Io.add_code()?);
    assert!(ErrorCode::LAST_PREDEFINED < first.code() && ErrorCode::last_used() == class.code());
    assert_eq!([class.code(), code, of_io].map(ErrorCode::class), [class, class, ErrorClass::Io].map(Some));

    assert_eq!(code.string().unwrap(), "");
    code.set_string("old")?;
    code.set_string("the mesh is torn")?;
    let error = Error::from(code);
    assert_eq!((error.class(), error.code(), &*error.to_string()), (class, code, "the mesh is torn"));
    let log = Log::watch(&world);
    world.call_error_handler(code);
    log.saw(WORLD, class);

    assert_fails(class.remove(), ErrorClass::Arg, "before its 1 codes");
    assert_fails(class.code().remove(), ErrorClass::Arg, "stands for a class");
    assert_fails(code.remove(), ErrorClass::Arg, "before its string");
    code.remove_string()?;
    assert_fails(code.remove_string(), ErrorClass::Arg, "has no string");
    code.remove()?;
    assert_fails(code.remove(), ErrorClass::Arg, "has been removed");
    class.remove()?;
    assert_fails(class.add_code(), ErrorClass::Arg, "has been removed");
    assert_eq!((code.class(), ErrorCode::last_used()), (None, first.code()));
    of_io.remove()
}
