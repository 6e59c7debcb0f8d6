//! Neighbourhood collectives, on each kind of topology.

use rmpi_safe::collective::{NeighborAllToAll, Selected};
use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rmpi_safe::topology::balance_dimensions;

use super::shared_memory;

/// Tries each call. A source is a rank, and the index of the part in which that rank sends to this one.
fn compare(comm: &impl Communicator, destinations: usize, sources: &[Option<(Rank, usize)>]) -> Result<()> {
    let rank = comm.rank();
    for (shared, len) in [(false, 1), (true, 1), (true, 20_000)] {
        comm.set_info(&shared_memory(shared))?;
        let run = |(rank, index): (Rank, usize)| vec![(rank, index); len * ((rank as usize + index) % 3)];
        let ranks: Vec<_> = sources.iter().map(|source| source.map(|(rank, _)| rank)).collect();
        assert_eq!(comm.neighbor_all_gather(rank)?, ranks);
        let expected = ranks.iter().map(|rank| rank.map(|rank| run((rank, 1))).unwrap_or_default());
        assert!(comm.neighbor_all_gather_parts(run((rank, 1)))?.into_iter().eq(expected));

        let labels: Vec<_> = (0..destinations).map(|index| (rank, index)).collect();
        assert_eq!(comm.neighbor_all_to_all(&labels)?, sources);
        let request =
            comm.start_neighbor_all_to_all_parts(labels.into_iter().map(run).collect::<Vec<_>>())?;
        assert!(
            request.wait()?.into_iter().eq(sources.iter().map(|source| source.map(run).unwrap_or_default()))
        );
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 6])]
fn on_a_grid_what_goes_down_comes_from_above(world: SimpleCommunicator) -> Result<()> {
    let dims = balance_dimensions(world.size(), [0; 2])?;
    for periods in [[true, false], [false, true]] {
        let grid = world.create_cartesian_communicator(&dims, &periods, false).unwrap();
        let sources = (0..2).flat_map(|dimension| {
            let (lower, upper) = grid.shift(dimension as Rank, 1);
            [lower.zip(Some(2 * dimension + 1)), upper.zip(Some(2 * dimension))]
        });
        compare(&grid, 4, &sources.collect::<Vec<_>>())?;
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [4])]
fn a_graph_keeps_the_order_of_its_lists_and_of_double_edges(world: SimpleCommunicator) -> Result<()> {
    let graph = world.create_graph_communicator(&[vec![2, 1, 2], vec![0], vec![0, 0], vec![]])?.unwrap();
    let sources = [vec![(2, 0), (1, 0), (2, 1)], vec![(0, 1)], vec![(0, 0), (0, 2)], vec![]];
    let sources: Vec<_> = sources[world.rank() as usize].iter().copied().map(Some).collect();
    compare(&graph, sources.len(), &sources)
}

#[rmpi_safe::test(ranks = [2])]
fn more_edges_than_a_post_can_list_keep_their_order(world: SimpleCommunicator) -> Result<()> {
    let other = 1 - world.rank();
    for edges in [900, 1100] {
        let ranks = vec![other; edges];
        let graph = world.create_adjacent_graph_communicator(ranks.clone(), ranks, &shared_memory(true))?;
        let labels = |rank| (0..edges).map(move |index| (rank, index));
        let ours: Vec<_> = labels(world.rank()).collect();
        assert!(graph.neighbor_all_to_all(ours)?.into_iter().eq(labels(other).map(Some)));
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 5])]
fn a_distributed_graph_sends_only_along_its_edges(world: SimpleCommunicator) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let graph = world.create_adjacent_graph_communicator((0..=rank).rev(), rank..size, &Info::default())?;
    let sources: Vec<_> = (0..=rank).rev().map(|from| Some((from, (rank - from) as usize))).collect();
    compare(&graph, (size - rank) as usize, &sources)
}

#[rmpi_safe::test(ranks = [3])]
fn a_persistent_call_fills_a_halo_and_leaves_the_edge_alone(world: SimpleCommunicator) -> Result<()> {
    let (line, rank) = (world.create_cartesian_communicator(&[3], &[false], false).unwrap(), world.rank());
    let columns =
        || Ok::<_, rmpi_safe::error::Error>([Selection::indices([0, 2])?, Selection::indices([1, 3])?]);
    let (send, receive) = (Selected::new([0; 4], columns()?), Selected::new([-1; 4], columns()?));
    let mut halo = line.persistent_collective(NeighborAllToAll { send, receive })?;
    for step in 0..3 {
        let cell = |rank, index| if (0..3).contains(&rank) { 100 * step + 10 * rank + index } else { -1 };
        halo.buffer_mut()?.send.values = [0, 1, 2, 3].map(|index| cell(rank, index));
        halo.start()?;
        halo.wait()?;
        let expected = [cell(rank - 1, 1), cell(rank + 1, 0), cell(rank - 1, 3), cell(rank + 1, 2)];
        assert_eq!(halo.buffer()?.receive.values, expected);
    }
    assert_eq!(world.neighbor_all_gather(0).unwrap_err().class(), ErrorClass::Topology);
    assert_eq!(
        line.neighbor_all_to_all([0; 4]).unwrap_err().to_string(),
        "there are 4 values for 2 neighbours"
    );
    Ok(())
}
