//! Collectives, new communicators, keys and hints.

use rmpi_async::prelude::*;
use rmpi_safe::collective::{AllReduce, InPlace, Owned};
use rmpi_safe::error::ErrorClass;

use crate::failure::assert_fails;
use crate::ring::{LONG, left, pattern, right};

on_both_runtimes!(every_collective_gives_its_result, ranks = [1, 2, 5]);
async fn every_collective_gives_its_result(world: AsyncComm) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let (root, ranks, own) = (size - 1, (0..size).collect::<Vec<_>>(), vec![rank; rank as usize]);
    let parts: Vec<_> = ranks.iter().map(|&rank| vec![rank; rank as usize]).collect();
    let (is_root, sum) = (rank == root, |end| (0..end).sum::<Rank>());

    assert_eq!(world.broadcast(root, rank).await?, root);
    assert_eq!(world.broadcast_vec(root, own.clone()).await?, parts[root as usize]);
    assert_eq!(world.gather(root, rank).await?, is_root.then(|| ranks.clone()));
    assert_eq!(world.gather_vec(root, own.clone()).await?, is_root.then(|| parts.concat()));
    assert_eq!(world.gather_parts(root, own.clone()).await?, is_root.then(|| parts.clone()));
    assert_eq!(world.scatter(root, ranks.clone()).await?, rank);
    assert_eq!(world.scatter_parts(root, parts.clone()).await?, own);
    assert_eq!(world.all_gather(rank).await?, ranks);
    assert_eq!(world.all_gather_vec(own.clone()).await?, parts.concat());
    assert_eq!(world.all_gather_parts(own.clone()).await?, parts);
    assert_eq!(world.all_to_all(vec![rank; size as usize]).await?, ranks);
    assert_eq!(world.all_to_all_parts(vec![own; size as usize]).await?, parts);
    assert_eq!(world.reduce(root, rank, Op::Sum).await?, is_root.then_some(sum(size)));
    assert!(world.all_reduce(pattern(rank, LONG), Op::Max).await? == pattern(root, LONG));
    assert_eq!(world.reduce_scatter(ranks, Op::Sum).await?, [rank * size]);
    assert_eq!(world.scan(rank, Op::Sum).await?, sum(rank + 1));
    assert_eq!(world.exclusive_scan(rank, Op::Sum).await?, (rank > 0).then_some(sum(rank)));
    let call = AllReduce { send: InPlace, receive: Owned([rank, 1]), op: Op::Sum };
    assert_eq!(world.collective(call).await?.receive.0, [sum(size), size]);
    assert_fails(world.broadcast(size, 0u8).await, ErrorClass::Root);
    Ok(())
}

#[rmpi_async::test(ranks = 3)]
async fn neighbours_in_a_ring_exchange_values(world: AsyncComm) -> Result<()> {
    let (rank, sides) = (world.rank(), [left(&world), right(&world)]);
    let ring = AsyncComm::new(world.blocking().create_cartesian_communicator(&[3], &[true], false).unwrap())?;
    assert_eq!(ring.neighbor_all_gather(rank).await?, sides.map(Some));
    assert_eq!(ring.neighbor_all_gather_parts([rank; 2]).await?, sides.map(|side| [side; 2]));
    assert_eq!(ring.neighbor_all_to_all([-rank, rank]).await?, [Some(sides[0]), Some(-sides[1])]);
    assert_eq!(ring.neighbor_all_to_all_parts(vec![vec![], vec![rank]]).await?, [vec![sides[0]], vec![]]);
    Ok(())
}

on_both_runtimes!(collectives_keep_the_order_of_their_calls, ranks = [2, 5]);
async fn collectives_keep_the_order_of_their_calls(world: AsyncComm) -> Result<()> {
    let mut sums: Vec<_> = (0..60).map(|round| (round, world.all_reduce(round, Op::Sum))).collect();
    // Each rank drops others, and awaits the rest in an order of its own.
    fastrand::Rng::with_seed(world.rank() as u64).shuffle(&mut sums);
    sums.truncate(40);
    for (round, sum) in sums {
        assert_eq!(sum.await?, round * world.size());
    }
    Ok(())
}

on_both_runtimes!(new_communicators_have_their_own_traffic_keys_and_hints, ranks = [1, 4]);
async fn new_communicators_have_their_own_traffic_keys_and_hints(world: AsyncComm) -> Result<()> {
    let key = CommKey::<i32>::builder().on_duplicate(|_, value| Ok(Some(value + 1))).build();
    key.set(&world, 1)?;
    drop(world.duplicate());
    let strict = CommHints::builder().no_any_tag(true).build().into();
    let (twin, hinted) = tokio::try_join!(world.duplicate(), world.duplicate_with_info(&strict))?;
    assert_eq!(key.get_copy(&twin), Some(2));
    assert_eq!(hinted.requested_info(), strict);
    assert_fails(hinted.receive::<u8>(0, ANY_TAG).await, ErrorClass::Tag);

    tokio::try_join!(world.send(right(&world), 0, 1), twin.send(right(&world), 0, 2))?;
    assert_eq!(twin.receive::<i32>(ANY_SOURCE, ANY_TAG).await?.0, 2);
    assert_eq!(world.receive::<i32>(ANY_SOURCE, ANY_TAG).await?.0, 1);
    twin.set_info(&strict).await?;
    assert_eq!(twin.info().get("mpi_assert_no_any_tag"), Some("true"));

    let half = world.split(Color::with_value(world.rank() % 2), -world.rank()).await?.unwrap();
    let members = (0..world.size()).rev().filter(|rank| rank % 2 == world.rank() % 2);
    assert!(members.eq(half.all_gather(world.rank()).await?));
    assert!(world.split(Color::undefined(), 0).await?.is_none());
    Ok(())
}
