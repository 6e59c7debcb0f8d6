//! Groups, and the constructors of communicators within one group.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rmpi_safe::topology::{CommunicatorRelation, GroupRelation, SplitType, SystemGroup};

/// The world ranks of a communicator's members as its own collectives see them, checked against its group.
pub(crate) fn members(comm: &impl Communicator) -> Vec<Rank> {
    let world = SimpleCommunicator::world();
    let mut ranks = vec![0; comm.target_size() as usize];
    comm.all_gather_into(&world.rank(), &mut ranks[..]);
    if !comm.test_inter() {
        assert_eq!(comm.group(), world.group().include(&ranks));
        assert_eq!(ranks[comm.rank() as usize], world.rank());
    }
    ranks
}

/// The message with which `call` panics.
pub(crate) fn refusal<T>(call: impl FnOnce() -> T) -> String {
    *catch_unwind(AssertUnwindSafe(call)).err().expect("the call succeeded").downcast().unwrap()
}

fn mix(seed: i32, rank: Rank) -> i32 {
    (seed.wrapping_mul(0x2545_f491).wrapping_add(rank).wrapping_mul(0x5bd1_e995) >> 13) & 0xffff
}

#[rmpi_safe::test(ranks = 4)]
fn groups_follow_the_algebra_of_ordered_sets(world: SimpleCommunicator) -> Result<()> {
    let all = world.group();
    let (a, b) = (all.include(&[3, 0, 1]), all.exclude(&[0]));
    assert_eq!(a.rank(), [Some(1), Some(2), None, Some(0)][world.rank() as usize]);
    assert_eq!(a.union(&b), all.include(&[3, 0, 1, 2]));
    assert_eq!(a.intersection(&b), all.include(&[3, 1]));
    assert_eq!(a.difference(&b), all.include(&[0]));
    assert_eq!(a.translate_ranks(&[0, 1, 2], &b), [Some(2), None, Some(0)]);
    assert_eq!(a.union(&b).compare(&all), GroupRelation::Similar);
    assert_eq!(a.difference(&a).compare(&SystemGroup::empty()), GroupRelation::Identical);
    assert_eq!((SystemGroup::empty().size(), SystemGroup::empty().rank()), (0, None));
    assert_eq!(all.include_ranges(&[(3, 0, -2), (0, 0, 1)])?, all.include(&[3, 1, 0]));
    assert_eq!(all.exclude_ranges(&[(0, 3, 3)])?, all.include(&[1, 2]));
    assert_eq!(refusal(|| all.include(&[4])), "rank 4 is outside a group of 4");
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn a_duplicate_has_the_same_ranks_and_its_own_messages(world: SimpleCommunicator) -> Result<()> {
    let (first, second) = (world.duplicate(), world.try_duplicate()?);
    assert_eq!(members(&second), members(&world));
    assert_eq!(world.compare(&first), CommunicatorRelation::Congruent);
    assert_eq!(world.compare(&SimpleCommunicator::world()), CommunicatorRelation::Identical);
    let next = (world.rank() + 1) % world.size();
    for (comm, value) in [(&world, 0), (&first, 1), (&second, 2)] {
        comm.process_at_rank(next).send(&value);
    }
    for (comm, value) in [(&second, 2), (&first, 1), (&world, 0)] {
        assert_eq!(comm.any_process().receive::<i32>().0, value);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn freeing_is_local_and_a_stale_message_meets_no_later_communicator(world: SimpleCommunicator) -> Result<()> {
    let old = world.duplicate();
    if world.rank() == 0 {
        old.process_at_rank(1).send(&1);
        old.free()?;
    }
    for _ in 0..1000 {
        let new = world.duplicate();
        assert!(new.any_process().immediate_probe().is_none());
    }
    assert_eq!(SimpleCommunicator::world().free().unwrap_err().class(), ErrorClass::Comm);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 3, 7])]
fn splits_match_a_model(world: SimpleCommunicator) {
    for seed in 0..40 {
        let (color, key) = (|rank| mix(seed, rank) % 4, |rank| mix(seed + 99, rank) % 3 - 1);
        let own = color(world.rank());
        let chosen = if own == 3 { Color::undefined() } else { Color::with_value(i32::MAX - own) };
        let part = world.split_by_color_with_key(chosen, key(world.rank()));
        let mut expected: Vec<Rank> = (0..world.size()).filter(|&rank| color(rank) == own).collect();
        expected.sort_by_key(|&rank| key(rank));
        assert_eq!(part.as_ref().map(members), (own != 3).then_some(expected));
    }
}

#[rmpi_safe::test(ranks = 3, one_node = "it expects all ranks from `split_shared`")]
fn comparisons_see_order_and_members(world: SimpleCommunicator) -> Result<()> {
    let reversed = world.split_shared(-world.rank());
    assert_eq!(members(&reversed), [2, 1, 0]);
    assert_eq!(world.compare(&reversed), CommunicatorRelation::Similar);
    assert_eq!(world.compare(&SimpleCommunicator::self_comm()), CommunicatorRelation::Unequal);
    let kind = (world.rank() != 1).then_some(SplitType::Shared);
    assert_eq!(world.split_by_type(kind, 0, &Info::new())?.as_ref().map(members), kind.map(|_| vec![0, 2]));
    Ok(())
}

#[rmpi_safe::test(ranks = 5)]
fn one_call_makes_communicators_of_disjoint_groups(world: SimpleCommunicator) {
    let ranks: &[Rank] = [&[4, 0][..], &[1, 3], &[], &[1, 3], &[4, 0]][world.rank() as usize];
    let part = world.split_by_subgroup_collective(&world.group().include(ranks));
    assert_eq!(part.as_ref().map(members).unwrap_or_default(), ranks);
    let part = world.split_by_subgroup_collective(&world.group().include(&[2]));
    assert_eq!(part.as_ref().map(members), (world.rank() == 2).then(|| vec![2]));
}

#[rmpi_safe::test(ranks = 3)]
fn groups_that_do_not_fit_fail_on_every_rank(world: SimpleCommunicator) {
    let ranks: &[Rank] = if world.rank() == 0 { &[0, 1] } else { &[0, 1, 2] };
    let message = refusal(|| world.split_by_subgroup_collective(&world.group().include(ranks)));
    assert_eq!(message, "rank 0 gave a group that not all of its members gave");

    let own = SimpleCommunicator::self_comm();
    assert!(
        refusal(|| own.split_by_subgroup_collective(&world.group())).contains("the group holds world rank")
    );
    assert_eq!(members(&world.duplicate()), [0, 1, 2]);
}

#[rmpi_safe::test(ranks = 2)]
fn different_constructors_in_one_call_fail_on_every_rank(world: SimpleCommunicator) {
    let message = match world.rank() {
        0 => refusal(|| world.split_by_color(Color::with_value(0))),
        _ => refusal(|| world.create_cartesian_communicator(&[2], &[true], false)),
    };
    assert!(message.contains("made another call"), "{message}");
}

#[rmpi_safe::test(ranks = 4)]
fn only_members_take_part_in_making_a_groups_communicator(world: SimpleCommunicator) {
    let group = world.group().include(&[3, 1, 2]);
    if world.rank() == 0 {
        assert!(world.split_by_subgroup(&group).is_none());
        return;
    }
    // A message with the same tag is not taken for the constructor's.
    if world.rank() == 3 {
        world.process_at_rank(1).send_with_tag(&[7u64, 7], 1);
    }
    thread::scope(|scope| {
        for tag in 0..3 {
            let (world, group) = (&world, &group);
            scope.spawn(move || {
                let part = world.split_by_subgroup_with_tag(group, tag).unwrap();
                let mut tags = [0; 3];
                part.all_gather_into(&tag, &mut tags[..]);
                assert_eq!((members(&part), tags), (vec![3, 1, 2], [tag; 3]));
            });
        }
    });
    if world.rank() == 1 {
        assert_eq!(world.process_at_rank(3).receive_vec_with_tag::<u64>(1).0, [7, 7]);
    }
}

#[rmpi_safe::test(ranks = 3)]
fn threads_make_communicators_side_by_side(world: SimpleCommunicator) {
    thread::scope(|scope| {
        for index in 0..3 {
            let mut comm = world.duplicate();
            scope.spawn(move || {
                for _ in 0..30 {
                    comm =
                        comm.split_by_color_with_key(Color::with_value(0), -comm.rank()).unwrap().duplicate();
                    let mut sum = 0;
                    comm.all_reduce_into(&index, &mut sum, SystemOperation::sum());
                    assert_eq!(sum, 3 * index);
                }
            });
        }
    });
}

#[rmpi_safe::test(ranks = 2)]
fn names_are_local_and_stay_behind(world: SimpleCommunicator) {
    assert_eq!(
        [world.get_name(), SimpleCommunicator::self_comm().get_name()],
        ["MPI_COMM_WORLD", "MPI_COMM_SELF"]
    );
    world.set_name(&format!(" of rank {}  ", world.rank()));
    assert_eq!(world.duplicate().get_name(), "");
    assert_eq!(SimpleCommunicator::world().get_name(), format!(" of rank {}", world.rank()));
}

#[rmpi_safe::test(ranks = 1)]
#[expect(unsafe_code, reason = "rsmpi's signatures")]
fn raw_handles_and_packing_keep_rsmpis_forms(world: SimpleCommunicator) {
    let comm = world.duplicate();
    assert!(comm.as_raw() == comm.this_process().as_raw() && comm.as_raw() != world.as_raw());
    // SAFETY: `comm` is alive.
    let again = unsafe { SimpleCommunicator::from_raw(comm.as_raw()) };
    assert_eq!(again.compare(&comm), CommunicatorRelation::Identical);

    let mut packed = vec![0; 2 + world.pack_size(2, &i32::equivalent_datatype()) as usize];
    assert_eq!(world.pack_into(&[5, 6][..], &mut packed, 2), 10);
    assert_eq!(world.pack(&[5, 6][..]), packed[2..]);
    let mut values = [0; 2];
    // SAFETY: the call requires nothing.
    assert_eq!((unsafe { world.unpack_into(&packed, &mut values[..], 2) }, values), (10, [5, 6]));
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn started_constructors_keep_their_order_and_finish_on_any_thread(world: SimpleCommunicator) -> Result<()> {
    let parent = world.duplicate();
    let (copy, half) =
        (parent.start_duplicate()?, parent.start_split(Color::with_value(world.rank() % 2), 0)?);
    assert_eq!(members(&parent), members(&world));
    let nothing = parent.start_split(Color::undefined(), 0)?;
    drop(parent);
    assert!(nothing.wait()?.is_none());
    let half = thread::spawn(|| half.wait()).join().unwrap()?.unwrap();
    assert!(members(&half).into_iter().eq((world.rank() % 2..world.size()).step_by(2)));
    assert_eq!(members(&copy.wait()?), members(&world));
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn starting_a_constructor_waits_for_no_rank(world: SimpleCommunicator) -> Result<()> {
    if world.rank() == 0 {
        world.receive_from::<u8>(1, 0)?;
    }
    let (copy, part) = (world.start_duplicate()?, world.start_split(Color::with_value(0), -world.rank())?);
    if world.rank() == 1 {
        world.send_to(0, 0, &0u8)?;
    }
    assert_eq!([members(&copy.wait()?), members(&part.wait()?.unwrap())], [[0, 1], [1, 0]]);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_constructor_fails_if_a_rank_has_finalized(world: SimpleCommunicator) {
    if world.rank() == 0 {
        assert_eq!(world.try_split(Color::with_value(0), 0).unwrap_err().class(), ErrorClass::ProcAborted);
    }
}

#[rmpi_safe::test(ranks = 3)]
fn bad_ranks_ranges_colors_and_tags_are_named(world: SimpleCommunicator) {
    let all = world.group();
    for (message, expected) in [
        (refusal(|| all.include(&[1, 1])), "rank 1 is listed twice"),
        (refusal(|| all.exclude(&[-1])), "rank -1 is outside a group of 3"),
        (refusal(|| all.translate_rank(3, &all)), "rank 3 is outside a group of 3"),
        (all.include_ranges(&[(0, 2, 0)]).unwrap_err().to_string(), "stride"),
        (all.include_ranges(&[(2, 0, 1)]).unwrap_err().to_string(), "stride"),
        (all.exclude_ranges(&[(0, i32::MAX, 1)]).unwrap_err().to_string(), "is outside a group of 3"),
        (refusal(|| Color::with_value(-2)), "a color must not be negative, but is -2"),
        (refusal(|| world.split_by_subgroup_with_tag(&all, -1)), "tag must not be negative, but is -1"),
        (refusal(|| world.process_at_rank(-1).rank()), "rank -1 is outside the communicator's 3 ranks"),
    ] {
        assert!(message.contains(expected), "{message}");
    }
    assert!(world.split_by_subgroup_collective(&SystemGroup::empty()).is_none());
    assert_eq!(members(&world), [0, 1, 2]);
}

#[rmpi_safe::test(ranks = 1)]
fn errors_name_the_callers_line(world: SimpleCommunicator) {
    let bad = Info::from([("use_shared_memory", "perhaps")]);
    for (error, line) in [
        (world.duplicate_with_info(&bad).unwrap_err(), line!()),
        (world.set_info(&bad).unwrap_err(), line!()),
        (world.create_graph_communicator(&[[1]]).unwrap_err(), line!()),
        (world.group().include_ranges(&[(0, 1, 1)]).unwrap_err(), line!()),
        (SimpleCommunicator::world().free().unwrap_err(), line!()),
    ] {
        assert_eq!(error.location().map(|place| (place.file(), place.line())), Some((file!(), line)));
    }
}
