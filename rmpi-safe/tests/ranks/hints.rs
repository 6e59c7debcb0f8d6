//! A communicator's hints: those given, and those in use.

use rmpi_safe::collective::limit_shared_memory;
use rmpi_safe::error::ErrorClass;
use rmpi_safe::info::AccessStyle;
use rmpi_safe::prelude::*;
use rmpi_safe::topology::{SplitType, Topology};

use crate::communicators::{members, refusal};

const NO_ANY_TAG: &str = "mpi_assert_no_any_tag";
const STRICT: &str = "mpi_assert_strict_persistent_collective_ordering";
const EXACT: &str = "mpi_assert_exact_length";
const KINDS: &str = "mpi_assert_memory_alloc_kinds";
const SHARED: &str = "use_shared_memory";

fn defaults_with<const N: usize>(pairs: [(&str, &str); N]) -> Info {
    let mut info = Info::from([
        (NO_ANY_TAG, "false"),
        ("mpi_assert_no_any_source", "false"),
        (EXACT, "false"),
        ("mpi_assert_allow_overtaking", "false"),
        (STRICT, "false"),
        ("mpi_memory_alloc_kinds", "mpi,system"),
    ]);
    info.extend(pairs);
    info
}

#[rmpi_safe::test(ranks = 1)]
fn reserved_hints_are_reported_with_their_defaults(world: SimpleCommunicator) {
    assert_eq!(
        [world.info(), SimpleCommunicator::self_comm().info()],
        [defaults_with([]), defaults_with([])]
    );
    assert!(world.requested_info().is_empty());
    world.info().set(NO_ANY_TAG, "true");
    assert_eq!(world.info(), defaults_with([]));
}

#[rmpi_safe::test(ranks = 2)]
fn given_hints_stay_as_typed_and_only_honoured_ones_are_in_use(world: SimpleCommunicator) -> Result<()> {
    let given = Info::from([
        (NO_ANY_TAG, " Yes"),
        (SHARED, "NO"),
        ("colour", ""),
        ("mpi_memory_alloc_kinds", "cuda"),
    ]);
    world.set_info(&given)?;
    assert_eq!(world.requested_info(), given);
    assert_eq!(world.info(), defaults_with([(NO_ANY_TAG, " Yes"), (SHARED, "NO")]));
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn setting_merges_and_an_ignored_value_leaves_the_last(world: SimpleCommunicator) -> Result<()> {
    world.set_info(
        &CommHints::builder().no_any_tag(true).memory_alloc_kinds("system, mpi:alloc_mem").build().into(),
    )?;
    world.set_info(&Info::from([(STRICT, "true"), (KINDS, "system,cuda")]))?;
    world.set_info(&Info::new())?;
    assert_eq!(
        world.info(),
        defaults_with([(NO_ANY_TAG, "true"), (STRICT, "true"), (KINDS, "system, mpi:alloc_mem")])
    );
    assert_eq!(world.requested_info().get(KINDS), Some("system,cuda"));
    Ok(())
}

#[rmpi_safe::test(ranks = 3)]
fn a_bad_value_on_one_rank_changes_nothing_on_any(world: SimpleCommunicator) {
    let info = Info::from([(NO_ANY_TAG, if world.rank() == 1 { "maybe" } else { "true" })]);
    for error in [world.set_info(&info).unwrap_err(), world.duplicate_with_info(&info).unwrap_err()] {
        let expected = match world.rank() {
            1 => r#"the hint mpi_assert_no_any_tag must be true, false, yes or no, not "maybe""#,
            _ => "rank 1 gave invalid arguments",
        };
        assert!(error.to_string().starts_with(expected), "{error}");
    }
    assert_eq!((world.info(), world.requested_info()), (defaults_with([]), Info::new()));
}

#[rmpi_safe::test(ranks = 2)]
fn some_hints_must_agree_and_others_need_not(world: SimpleCommunicator) -> Result<()> {
    let own = ["yes", "no"][world.rank() as usize];
    for key in [STRICT, SHARED] {
        let error = world.set_info(&Info::from([(key, own)])).unwrap_err();
        assert!(error.class() == ErrorClass::InfoValue && error.to_string().contains(key));
    }
    world.set_info(&Info::from([(NO_ANY_TAG, own), (STRICT, ["yes", "TRUE"][world.rank() as usize])]))?;
    assert_eq!(world.info().get(NO_ANY_TAG), Some(own));
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_duplicate_gets_every_given_hint_but_no_assertion(world: SimpleCommunicator) -> Result<()> {
    world.set_info(&Info::from([
        (NO_ANY_TAG, "true"),
        (KINDS, "system"),
        (SHARED, "no"),
        ("colour", "blue"),
    ]))?;
    let copy = world.duplicate();
    assert_eq!(copy.requested_info(), Info::from([(SHARED, "no"), ("colour", "blue")]));
    assert_eq!(copy.info(), defaults_with([(SHARED, "no")]));
    assert!(world.split_shared(0).requested_info().is_empty());

    let faithful = world.duplicate_with_info(&world.info())?;
    assert_eq!((faithful.info(), faithful.requested_info().get("colour")), (world.info(), None));
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn constructors_take_only_the_hints_they_are_given(world: SimpleCommunicator) -> Result<()> {
    let ring = world.create_cartesian_communicator(&[2], &[true], false).unwrap();
    ring.set_info(&Info::from([(SHARED, "no")]))?;
    let given = Info::from([(NO_ANY_TAG, "true")]);
    let made: [SimpleCommunicator; 4] = [
        ring.duplicate_with_info(&given)?,
        ring.split_by_type(Some(SplitType::Shared), 0, &given)?.unwrap(),
        ring.create_adjacent_graph_communicator([ring.rank()], [ring.rank()], &given)?.into(),
        ring.create_distributed_graph_communicator([(0, 1)], &given)?.into(),
    ];
    assert_eq!(made[0].topology(), Topology::Cartesian);
    for comm in made {
        assert_eq!(
            (comm.requested_info(), comm.info()),
            (given.clone(), defaults_with([(NO_ANY_TAG, "true")]))
        );
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_wildcard_that_was_ruled_out_is_an_error(world: SimpleCommunicator) -> Result<()> {
    let comm = world
        .duplicate_with_info(&CommHints::builder().no_any_tag(true).no_any_source(true).build().into())?;
    assert!(refusal(|| comm.this_process().immediate_probe()).contains(NO_ANY_TAG));
    assert!(refusal(|| comm.any_process().receive_with_tag::<u8>(0)).contains("mpi_assert_no_any_source"));
    assert_eq!(members(&comm), [0, 1]);
    assert!(comm.duplicate().any_process().immediate_probe().is_none());
    comm.set_info(&CommHints::builder().no_any_tag(false).no_any_source(false).build().into())?;
    assert!(comm.any_process().immediate_probe().is_none());
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn allowing_overtaking_disturbs_nothing_in_flight(world: SimpleCommunicator) -> Result<()> {
    let comm = world.duplicate();
    let (other, allow) =
        (comm.process_at_rank(1 - comm.rank()), CommHints::builder().allow_overtaking(true).build());
    if comm.rank() == 0 {
        other.send(&1);
        other.send(&2);
        comm.set_info(&allow.into())?;
        other.synchronous_send(&3);
    } else {
        let first = other.receive::<i32>().0;
        comm.set_info(&allow.into())?;
        assert_eq!([first, other.receive().0, other.receive().0], [1, 2, 3]);
    }
    assert_eq!(members(&comm), [0, 1]);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 5], one_node = "it makes the shared memory of all ranks run out")]
fn a_hint_that_cannot_be_honoured_travels_and_comes_into_use_later(world: SimpleCommunicator) -> Result<()> {
    let is_shared = |comm: &SimpleCommunicator| comm.as_core().team().uses_shared_memory();
    let comm = world.duplicate();
    if world.rank() == world.size() - 1 {
        limit_shared_memory(Some(0));
    }
    comm.set_info(&Info::from([(SHARED, "Yes")]))?;
    assert_eq!((comm.info().get(SHARED), comm.requested_info().get(SHARED)), (None, Some("Yes")));
    assert_eq!(comm.duplicate().info().get(SHARED), None);
    assert!(members(&comm) == members(&world) && !is_shared(&comm));

    limit_shared_memory(None);
    let (copy, faithful) = (comm.duplicate(), comm.duplicate_with_info(&comm.info())?);
    assert_eq!([&comm, &copy, &faithful].map(is_shared), [false, true, false]);
    assert_eq!((copy.info().get(SHARED), comm.info().get(SHARED)), (Some("Yes"), None));
    assert_eq!((faithful.info().get(SHARED), faithful.requested_info().get(SHARED)), (None, None));
    assert_eq!(members(&copy), members(&world));

    copy.set_info(&CommHints::builder().use_shared_memory(false).build().into())?;
    (0..40).for_each(|_| copy.barrier());
    assert_eq!((copy.info().get(SHARED), is_shared(&copy)), (Some("false"), false));
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn an_empty_list_of_memory_kinds_is_a_value(world: SimpleCommunicator) -> Result<()> {
    world.set_info(&Info::from([(KINDS, ""), ("", "")]))?;
    assert_eq!((world.info(), world.requested_info().get("")), (defaults_with([(KINDS, "")]), Some("")));
    Ok(())
}

#[test]
fn the_builders_give_each_hint_under_its_reserved_key() {
    let comm =
        CommHints::builder().no_any_tag(true).no_any_source(false).exact_length(true).allow_overtaking(false);
    let comm =
        comm.strict_persistent_collective_ordering(true).memory_alloc_kinds("mpi").use_shared_memory(true);
    let mut expected = defaults_with([(NO_ANY_TAG, "true"), (EXACT, "true"), (STRICT, "true")]);
    expected.extend([(KINDS, "mpi"), (SHARED, "true")]);
    expected.delete("mpi_memory_alloc_kinds").unwrap();
    assert_eq!(Info::from(comm.build()), expected);

    let file = FileHints::builder()
        .access_style([AccessStyle::ReadMostly, AccessStyle::ReverseSequential])
        .memory_alloc_kinds("system")
        .collective_buffering(true)
        .cb_block_size(1)
        .cb_buffer_size(2)
        .cb_nodes(3)
        .chunked([40, 50])
        .chunked_item([8])
        .chunked_size([4, 5])
        .file_perm(0o640)
        .io_node_list(["a", "b"])
        .nb_proc(6)
        .num_io_nodes(7)
        .striping_factor(9)
        .striping_unit(10);
    let expected = "access_style=read_mostly,reverse_sequential mpi_assert_memory_alloc_kinds=system \
        collective_buffering=true cb_block_size=1 cb_buffer_size=2 cb_nodes=3 chunked=40,50 chunked_item=8 \
        chunked_size=4,5 file_perm=0640 io_node_list=a,b nb_proc=6 num_io_nodes=7 striping_factor=9 striping_unit=10";
    assert_eq!(
        Info::from(file.build()),
        expected.split(' ').filter_map(|pair| pair.split_once('=')).collect()
    );
    assert!(Info::from(FileHints::default()).is_empty() && Info::from(CommHints::default()).is_empty());
}
