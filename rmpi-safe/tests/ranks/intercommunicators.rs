//! Communicators between two groups.

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rmpi_safe::topology::{CommunicatorRelation, InterCommunicator, MergeOrder};

use crate::communicators::{members, refusal};

/// The world ranks of the same parity as `rank`.
pub(crate) fn side_of(world: &SimpleCommunicator, rank: Rank) -> Vec<Rank> {
    (rank % 2..world.size()).step_by(2).collect()
}

/// Joins the even ranks and the odd ones, each led by its last.
pub(crate) fn by_parity(world: &SimpleCommunicator) -> Result<InterCommunicator> {
    let side = world.split_by_color(Color::with_value(world.rank() % 2)).unwrap();
    let other_leader = *side_of(world, world.rank() + 1).last().unwrap();
    let leader = side.size() - 1;
    side.create_intercommunicator(
        leader,
        (side.rank() == leader).then(|| world.process_at_rank(other_leader)),
        5,
    )
}

#[rmpi_safe::test(ranks = [2, 3, 6])]
fn ranks_address_the_other_group(world: SimpleCommunicator) -> Result<()> {
    let (inter, others) = (by_parity(&world)?, side_of(&world, world.rank() + 1));
    assert!(inter.test_inter() && !world.test_inter());
    assert_eq!((inter.rank(), inter.remote_size()), (world.rank() / 2, others.len() as Rank));
    assert_eq!(inter.group(), world.group().include(&side_of(&world, world.rank())));
    assert_eq!(inter.remote_group(), world.group().include(&others));
    assert_eq!(members(&inter), others);
    for rank in 0..inter.remote_size() {
        inter.process_at_rank(rank).send(&world.rank());
    }
    for _ in &others {
        let (sender, status) = inter.any_process().receive::<Rank>();
        assert_eq!(sender, others[status.source_rank() as usize]);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 5])]
fn a_merge_puts_the_low_group_first(world: SimpleCommunicator) -> Result<()> {
    let inter = by_parity(&world)?;
    let (even, odd) = (side_of(&world, 0), side_of(&world, 1));
    let orders = [[&even[..], &odd].concat(), [&odd[..], &even].concat()];
    for (low, order) in (0..).zip(&orders) {
        let place = if world.rank() % 2 == low { MergeOrder::Low } else { MergeOrder::High };
        assert_eq!(&members(&inter.merge(place)), order);
    }
    assert!(orders.contains(&members(&inter.merge(MergeOrder::High))));
    Ok(())
}

#[rmpi_safe::test(ranks = 5)]
fn duplicates_and_parts_are_intercommunicators(world: SimpleCommunicator) -> Result<()> {
    let (inter, rank) = (by_parity(&world)?, world.rank() as usize);
    let copy = InterCommunicator::try_from(inter.duplicate()).unwrap();
    assert_eq!((inter.compare(&copy), members(&copy)), (CommunicatorRelation::Congruent, members(&inter)));
    assert_eq!(inter.compare(&world), CommunicatorRelation::Unequal);
    assert!(InterCommunicator::try_from(world.duplicate()).is_err());

    let reversed = inter.split_by_color_with_key(Color::with_value(0), -inter.rank()).unwrap();
    assert_eq!(inter.compare(&reversed), CommunicatorRelation::Similar);

    // Rank 4's color has no partner among the odd ranks.
    let pair = inter.split_by_color(Color::with_value(inter.rank()));
    assert_eq!(pair.as_ref().map(members), (rank < 4).then(|| vec![world.rank() ^ 1]));

    let chosen: &[Rank] = if rank % 2 == 0 { &[2, 0] } else { &[1] };
    let part = inter.split_by_subgroup_collective(&inter.group().include(chosen));
    assert_eq!(
        part.as_ref().map(members),
        [Some(vec![3]), None, None, Some(vec![4, 0]), Some(vec![3])][rank]
    );
    Ok(())
}

#[rmpi_safe::test(ranks = 4)]
fn what_needs_one_group_is_refused(world: SimpleCommunicator) -> Result<()> {
    let inter = by_parity(&world)?;
    let message = refusal(|| inter.create_cartesian_communicator(&[2], &[false], false));
    assert_eq!(message, "a topology cannot be made from an intercommunicator");
    assert!(refusal(|| inter.split_by_subgroup(&inter.group())).contains("from an intercommunicator"));
    assert!(
        refusal(|| inter.merge(if world.rank() == 0 { MergeOrder::Low } else { MergeOrder::High }))
            .contains("order")
    );
    Ok(())
}

#[rmpi_safe::test(ranks = 3)]
fn bad_leaders_and_overlapping_groups_fail_on_every_rank(world: SimpleCommunicator) {
    let class = |leader, remote| world.create_intercommunicator(leader, remote, 0).unwrap_err().class();
    let at_leader = |class| if world.rank() == 0 { class } else { ErrorClass::Arg };
    assert_eq!(class(3, None), ErrorClass::Rank);
    assert_eq!(class(0, None), ErrorClass::Arg);
    assert_eq!(class(0, Some(world.process_at_rank(1))), at_leader(ErrorClass::Group));

    // Rank 1 is in both groups, and so makes both calls.
    let pairs =
        [[0, 1], [2, 1]].map(|ranks| (world.split_by_subgroup(&world.group().include(&ranks)), 2 - ranks[0]));
    std::thread::scope(|scope| {
        for (pair, other_leader) in pairs {
            let (Some(pair), other_leader) = (pair, world.process_at_rank(other_leader)) else { continue };
            scope.spawn(move || {
                let error = pair.create_intercommunicator(0, Some(other_leader), 0).unwrap_err();
                assert_eq!(error.to_string(), "world rank 1 is in both groups of an intercommunicator");
            });
        }
    });
}
