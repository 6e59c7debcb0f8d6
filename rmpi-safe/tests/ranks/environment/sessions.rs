//! Sessions, their process sets, and communicators from groups. The launcher's tests have their beginnings and ends.

use std::thread;

use rmpi_safe::error::ErrorClass;
use rmpi_safe::point_to_point::SendBuffer;
use rmpi_safe::prelude::*;
use rmpi_safe::session::{NODE_SET, SELF_SET, WORLD_SET};
use rmpi_safe::topology::{SplitType, SystemGroup};

use crate::failure::assert_fails;
use crate::handlers::Log;

#[rmpi_safe::test(ranks = [1, 3], nodes = [0, 1, 0])]
fn process_sets_are_the_job_the_process_and_the_node(world: SimpleCommunicator) -> Result<()> {
    let session = Session::new()?;
    assert_eq!(session.process_sets(), [WORLD_SET, SELF_SET, NODE_SET]);
    let groups = [world.group(), SimpleCommunicator::self_comm().group(), world.split_shared(0).group()];
    for (set, group) in session.process_sets().iter().zip(groups) {
        assert_eq!(session.group(set)?, group);
        assert_eq!(session.process_set_info(set)?.get("mpi_size"), Some(&*group.size().to_string()));
        let comm = session.communicator(set, "sets")?;
        assert_eq!((comm.all_reduce(1, Op::Sum)?, comm.tag_upper_bound()), (group.size(), i32::MAX));
    }
    assert_fails(session.group("mpi://world"), ErrorClass::Arg, "only mpi://WORLD");
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_session_reports_its_level_and_its_kinds_of_memory(_world: SimpleCommunicator) -> Result<()> {
    let info_of = |key, value| Session::new_with(&Info::from([(key, value)]), &ErrorHandler::returning());
    let usual =
        Info::from([("thread_level", "MPI_THREAD_MULTIPLE"), ("mpi_memory_alloc_kinds", "mpi,system")]);
    assert_eq!(Session::new()?.info(), usual);
    assert_eq!(info_of("mpi_memory_alloc_kinds", "")?.info(), usual);
    let kinds = info_of("mpi_memory_alloc_kinds", "cuda,mpi:alloc_mem")?.info();
    assert_eq!(kinds.get("mpi_memory_alloc_kinds"), Some("mpi,system,mpi:alloc_mem"));
    assert_eq!(
        info_of("thread_level", "MPI_THREAD_FUNNELED")?.info().get("thread_level"),
        Some("MPI_THREAD_FUNNELED")
    );
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_sessions_handler_gets_its_errors_from_the_start(_world: SimpleCommunicator) -> Result<()> {
    let log = Log::default();
    let handler = log.handler(|_: &Session| "session".into());
    let unknown = Info::from([("thread_level", "many")]);
    assert_fails(Session::new_with(&unknown, &handler), ErrorClass::InfoValue, "many");
    log.saw("session", ErrorClass::InfoValue);

    let session = Session::new_with(&Info::new(), &handler)?;
    assert_eq!(session.error_handler(), handler);
    assert!(session.process_set_info("none").is_err());
    log.saw("session", ErrorClass::Arg);
    session.call_error_handler(ErrorClass::Session.code());
    log.saw("session", ErrorClass::Session);
    assert!(session.communicator(SELF_SET, "")?.send_to(1, 0, &0).is_err());
    session.set_error_handler(&ErrorHandler::returning());
    assert!(session.group("none").is_err() && log.is_empty());
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn only_a_groups_members_make_its_communicator(world: SimpleCommunicator) -> Result<()> {
    let (session, hints) = (Session::new()?, Info::from([("mpi_assert_no_any_tag", "true")]));
    let even: Vec<Rank> = (0..world.size()).rev().filter(|rank| rank % 2 == 0).collect();
    let group = session.group(WORLD_SET)?.include(&even);
    match session.communicator_from_group(&group, "even", &hints)? {
        Some(comm) => {
            assert_eq!(comm.all_gather(world.rank())?, even);
            assert_eq!(comm.info().get("mpi_assert_no_any_tag"), Some("true"));
        }
        None => assert_eq!(world.rank() % 2, 1),
    }
    assert!(session.communicator_from_group(&SystemGroup::empty(), "none", &hints)?.is_none());
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 3])]
fn tags_keep_apart_the_calls_of_threads_and_of_requests(world: SimpleCommunicator) -> Result<()> {
    thread::scope(|threads| {
        for number in 0..4 {
            threads.spawn(move || {
                let session = Session::new().unwrap();
                let comm = session.communicator(WORLD_SET, &format!("thread {number}")).unwrap();
                assert!(comm.all_gather(number).unwrap().iter().all(|&theirs| theirs == number));
            });
        }
    });
    let (session, group) = (Session::new()?, world.group());
    let tags = if world.rank() == 0 { ["a", "b"] } else { ["b", "a"] };
    let mut requests =
        tags.map(|tag| (tag, session.start_communicator_from_group(&group, tag, &Info::new())));
    requests.sort_by_key(|(tag, _)| *tag);
    for (tag, request) in requests {
        let letter = tag.as_bytes()[0];
        assert_eq!(request?.wait()?.unwrap().all_reduce(letter, Op::BitwiseAnd)?, letter);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 3)]
fn members_that_disagree_all_get_an_error(world: SimpleCommunicator) -> Result<()> {
    let (session, none) = (Session::new()?, Info::new());
    let group = world.group().include(if world.rank() == 2 { &[0, 2, 1] } else { &[0, 1, 2] });
    assert_fails(session.communicator_from_group(&group, "t", &none), ErrorClass::Group, "the same group");
    let hints = Info::from([("use_shared_memory", if world.rank() == 1 { "yes" } else { "no" })]);
    let all = world.group();
    assert_fails(session.communicator_from_group(&all, "t", &hints), ErrorClass::InfoValue, "alike");
    assert_eq!(session.communicator(WORLD_SET, "t")?.size(), 3);
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 5], nodes = [0, 0, 1, 1])]
fn two_groups_make_an_intercommunicator(world: SimpleCommunicator) -> Result<()> {
    let (session, hints) = (Session::new()?, Info::from([("mpi_assert_no_any_source", "true")]));
    let side = |parity| (0..world.size()).filter(|rank| rank % 2 == parity % 2).collect::<Vec<_>>();
    let (ours, theirs) = (side(world.rank()), side(world.rank() + 1));
    let (local, remote) = (world.group().include(&ours), world.group().include(&theirs));
    let join = |local_leader, remote_leader| {
        session.intercommunicator_from_groups(
            (&local, local_leader),
            (&remote, remote_leader),
            "sides",
            &hints,
        )
    };
    assert_eq!(join(0, 9).unwrap_err().class(), ErrorClass::Rank);
    assert_eq!(join(9, 0).unwrap_err().class(), ErrorClass::Rank);
    let inter = join(local.size() - 1, remote.size() - 1)?.unwrap();
    assert_eq!(inter.all_gather(world.rank())?, theirs);
    assert_eq!((inter.group(), inter.info().get("mpi_assert_no_any_source")), (local.clone(), Some("true")));
    let empty = SystemGroup::empty();
    assert!(session.intercommunicator_from_groups((&local, 0), (&empty, 0), "sides", &hints)?.is_none());
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_buffered_send_uses_the_communicators_buffer_or_the_sessions_or_the_processs(
    world: SimpleCommunicator,
) -> Result<()> {
    const LONG: usize = 1 << 20;
    let session = Session::new()?;
    let comm = session.communicator(SELF_SET, "")?.duplicate();
    let send = |comm: &SimpleCommunicator, len| comm.send_in_mode(SendMode::Buffered, 0, 0, &vec![0u8; len]);
    let room = |comm| send(comm, 3 * LONG).unwrap_err().to_string();
    SendBuffer::of_process().attach(10)?;
    assert!(room(&comm).contains("of 10 bytes"));
    session.send_buffer().attach(LONG)?;
    assert!(room(&comm).contains("of 1048576 bytes") && room(&world).contains("of 10 bytes"));
    comm.send_buffer().attach(20)?;
    assert!(room(&comm).contains("of 20 bytes"));
    comm.send_buffer().detach();

    send(&comm, LONG)?;
    let mut flush = session.send_buffer().start_flush();
    assert!(flush.test().is_none());
    let receive = comm.start_receive_into(0, 0, vec![1u8; LONG])?;
    session.send_buffer().flush();
    flush.wait().and(receive.wait())?;
    assert_eq!((session.send_buffer().detach(), session.send_buffer().size()), (Some(LONG), None));
    Ok(())
}

#[rmpi_safe::test(ranks = 3, nodes = [0, 1, 0])]
fn a_guided_split_follows_a_process_set_or_a_kind_of_hardware(world: SimpleCommunicator) -> Result<()> {
    let session = Session::new()?;
    let all = session.communicator(WORLD_SET, "")?;
    let split = |comm: &SimpleCommunicator, hints: &[(&str, &str)]| {
        let part = comm.split_by_type(Some(SplitType::Guided), 0, &hints.iter().copied().collect());
        part.map(|part| part.map(|part| part.group()))
    };
    for set in session.process_sets() {
        assert_eq!(split(&all, &[("mpi_pset_name", set)])?, Some(session.group(set)?));
        assert_eq!(split(&world, &[("mpi_pset_name", set)])?, None);
    }
    let shared = ("mpi_hw_resource_type", "mpi_shared_memory");
    assert_eq!(split(&world, &[shared])?, Some(session.group(NODE_SET)?));
    assert_eq!(
        (split(&all, &[])?, split(&all, &[("mpi_hw_resource_type", "hwloc://L3Cache")])?),
        (None, None)
    );
    assert_eq!(
        split(&all, &[shared, ("mpi_pset_name", SELF_SET)]).unwrap_err().class(),
        ErrorClass::InfoValue
    );
    Ok(())
}
