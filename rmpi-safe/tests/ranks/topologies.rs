//! Grids and graphs of ranks.

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rmpi_safe::topology::{CartesianLayout, IntoTopology, Neighbor, Topology, balance_dimensions};

use crate::communicators::{members, refusal};

#[rmpi_safe::test(ranks = 7)]
fn a_grid_numbers_its_ranks_by_rows(world: SimpleCommunicator) {
    let (dims, periods, rank) = ([2, 3], [false, true], world.rank());
    assert_eq!(world.cartesian_map(&dims, &periods), (rank < 6).then_some(rank));
    let grid = world.create_cartesian_communicator(&dims, &periods, true);
    assert_eq!(grid.is_some(), rank < 6);
    let Some(grid) = grid else { return };
    let (row, column) = (rank / 3, rank % 3);
    assert_eq!(members(&grid), [0, 1, 2, 3, 4, 5]);
    let layout = CartesianLayout { dims: dims.into(), periods: periods.into(), coords: vec![row, column] };
    assert_eq!((grid.num_dimensions(), grid.get_layout()), (2, layout));
    assert_eq!([[0, 0], [1, -1], [1, 4]].map(|coords| grid.coordinates_to_rank(&coords)), [0, 5, 4]);
    assert_eq!(grid.shift(0, 1), if row == 0 { (None, Some(rank + 3)) } else { (Some(rank - 3), None) });
    assert_eq!(grid.shift(1, -1), (Some(row * 3 + (column + 1) % 3), Some(row * 3 + (column + 2) % 3)));

    assert_eq!(refusal(|| grid.coordinates_to_rank(&[2, 0])), "[2, 0] is outside a grid of [2, 3]");
    assert_eq!(refusal(|| grid.shift(2, 1)), "dimension 2 is outside a grid of 2 dimensions");
    assert!(refusal(|| grid.rank_to_coordinates_into(0, &mut [0])).contains("lists of that length, not 1"));
}

#[rmpi_safe::test(ranks = 6)]
fn slices_of_a_grid_are_grids(world: SimpleCommunicator) {
    let grid = world.create_cartesian_communicator(&[2, 1, 3], &[false, false, true], false).unwrap();
    let (row, column) = (world.rank() / 3, world.rank() % 3);
    let across = grid.subgroup(&[false, true, true]);
    assert_eq!(members(&across), [row * 3, row * 3 + 1, row * 3 + 2]);
    let layout = CartesianLayout { dims: vec![1, 3], periods: vec![false, true], coords: vec![0, column] };
    assert_eq!(across.get_layout(), layout);
    assert_eq!(members(&grid.subgroup(&[true, false, false])), [column, column + 3]);
    let point = grid.subgroup(&[false; 3]);
    assert_eq!((point.num_dimensions(), point.size()), (0, 1));
}

#[rmpi_safe::test(ranks = [1, 2])]
fn only_a_duplicate_keeps_the_topology(world: SimpleCommunicator) {
    let ring = world.create_cartesian_communicator(&[world.size()], &[true], false).unwrap();
    let IntoTopology::Cartesian(copy) = ring.duplicate().into_topology() else { panic!("the grid was lost") };
    assert_eq!(copy.get_layout(), ring.get_layout());
    assert_eq!([world.topology(), ring.split_shared(0).topology()], [Topology::Undefined; 2]);
    assert_eq!(SimpleCommunicator::from(ring).topology(), Topology::Cartesian);
    assert!(world.create_cartesian_communicator(&[2, 0], &[false; 2], false).is_none());
    assert_eq!(world.create_cartesian_communicator(&[], &[], false).is_some(), world.rank() == 0);
}

#[rmpi_safe::test(ranks = 2)]
fn a_bad_grid_fails_on_every_rank(world: SimpleCommunicator) {
    let grid = |dims: [&[i32]; 2]| {
        refusal(|| world.create_cartesian_communicator(dims[world.rank() as usize], &[true], false))
    };
    assert_eq!(grid([&[3], &[3]]), "a topology of 3 ranks does not fit a communicator of 2");
    assert_eq!(grid([&[1], &[2]]), "all ranks must give the same topology, but ranks 0 and 1 differ");
    let messages = ["rank 1 gave invalid arguments", "a grid's extent must not be negative, but is -2"];
    assert!(grid([&[2], &[-2]]).starts_with(messages[world.rank() as usize]));
    assert_eq!(members(&world), [0, 1]);
}

#[rmpi_safe::test(ranks = 4)]
fn every_rank_knows_a_whole_graph(world: SimpleCommunicator) -> Result<()> {
    assert_eq!(world.create_graph_communicator(&[[1]]).unwrap_err().class(), ErrorClass::Topology);
    let one_way = world.create_graph_communicator(&[vec![1], vec![], vec![], vec![]])?.unwrap();
    let message = "ranks 0 and 1 do not list each other equally often in the graph";
    assert_eq!(one_way.as_core().neighborhood().unwrap_err().to_string(), message);

    let graph = world.create_graph_communicator(&[vec![2, 1, 1], vec![0, 0], vec![2, 0]])?;
    assert_eq!(graph.is_some(), world.rank() < 3);
    let Some(graph) = graph else { return Ok(()) };
    assert_eq!(graph.neighbors(0)?, [2, 1, 1]);
    assert_eq!(graph.neighbors(3).unwrap_err().class(), ErrorClass::Rank);
    assert!(graph.edges().eq([(0, 2), (0, 1), (0, 1), (1, 0), (1, 0), (2, 2), (2, 0)]));
    assert!(
        graph.as_core().neighborhood()?.sources.iter().map(|rank| rank.0).eq(graph.neighbors(graph.rank())?)
    );
    assert_eq!(graph.duplicate().topology(), Topology::Graph);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 3])]
fn adjacent_edges_keep_their_order_and_must_fit_together(world: SimpleCommunicator) -> Result<()> {
    let (rank, size, none) = (world.rank(), world.size(), Info::new());
    let (before, after) = ((rank + size - 1) % size, (rank + 1) % size);
    let graph =
        world.create_adjacent_graph_communicator([(rank, 9), (before, 4)], [(after, 4), (rank, 9)], &none)?;
    assert_eq!(graph.sources(), [(rank, 9), (before, 4)].map(Neighbor::from));
    assert_eq!(graph.destinations(), [(after, 4), (rank, 9)].map(Neighbor::from));

    let extra = if rank == 0 { vec![after, after] } else { vec![after] };
    let error = world.create_adjacent_graph_communicator([before], extra, &none).unwrap_err();
    assert_eq!(error.to_string(), "the two ends of some edge of the graph do not list it alike");
    let error = world.create_adjacent_graph_communicator([before], [size], &none).unwrap_err();
    assert_eq!(error.class(), ErrorClass::Rank);
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn edges_from_anywhere_reach_their_ends(world: SimpleCommunicator) -> Result<()> {
    let (own, size) = (world.rank(), world.size());
    let given_by = |rank: Rank| {
        (0..rank * 7 % 11 + 1).map(move |n| ((rank + n * n) % size, n * 3 % size, (rank * 100 + n) as u32))
    };
    let graph = world.create_distributed_graph_communicator(given_by(own), &Info::new())?;
    let all = || (0..size).flat_map(given_by);
    let sources: Vec<_> =
        all().filter(|edge| edge.1 == own).map(|edge| Neighbor::from((edge.0, edge.2))).collect();
    let destinations: Vec<_> =
        all().filter(|edge| edge.0 == own).map(|edge| Neighbor::from((edge.1, edge.2))).collect();
    assert_eq!((graph.sources(), graph.destinations()), (&sources[..], &destinations[..]));

    let star = world.create_distributed_graph_communicator(
        (0..size).filter(|_| own == 0).map(|to| (0, to)),
        &Info::new(),
    )?;
    assert_eq!(star.sources(), [Neighbor { rank: 0, weight: None }]);
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn bad_slices_and_edges_fail_on_every_rank(world: SimpleCommunicator) {
    let (rank, none) = (world.rank(), Info::new());
    assert!(refusal(|| world.create_cartesian_communicator(&[2], &[], false)).contains("period"));
    let huge = refusal(|| world.create_cartesian_communicator(&[i32::MAX; 4], &[false; 4], false));
    assert!(huge.contains("2147483647"), "{huge}");
    let grid = world.create_cartesian_communicator(&[2, 1], &[true; 2], false).unwrap();
    assert!(refusal(|| grid.subgroup(&[true])).contains("2 dimensions"));
    assert!(refusal(|| grid.subgroup(&[true, rank == 0])).contains("ranks 0 and 1 differ"));
    assert!(refusal(|| grid.rank_to_coordinates(2)).contains("rank 2 is outside"));
    assert_eq!(grid.shift(0, i32::MIN), (Some(rank), Some(rank)));

    let error = world.create_distributed_graph_communicator([(0, rank * 2)], &none).unwrap_err();
    assert_eq!(error.class(), [ErrorClass::Arg, ErrorClass::Rank][rank as usize]);
    let error = world.create_graph_communicator(&[[rank], [0]]).unwrap_err();
    assert!(error.to_string().contains("ranks 0 and 1 differ"), "{error}");
    assert_eq!(world.create_graph_communicator(&[[0], [0], [0]]).unwrap_err().class(), ErrorClass::Topology);
    assert_eq!(members(&grid), [0, 1]);
}

#[test]
fn balanced_dimensions_are_as_close_as_a_search_finds() {
    for ranks in 1..=360 {
        let grids = (1..=ranks).flat_map(|a| (1..=a).map(move |b| [a, b, ranks / (a * b)]));
        let spreads = grids.filter(|&[a, b, c]| a * b * c == ranks && c <= b).map(|[a, _, c]| a - c);
        let [a, b, c] = balance_dimensions(ranks, [0; 3]).unwrap();
        assert!(a >= b && b >= c && a * b * c == ranks);
        assert_eq!(Some(a - c), spreads.min(), "{ranks} ranks");
    }
    for (ranks, dims) in [(7, [2, 0]), (6, [2, 2]), (0, [0, 0]), (-4, [0, 0]), (4, [-2, 0])] {
        assert!(balance_dimensions(ranks, dims).is_err(), "{ranks} ranks in {dims:?}");
    }
}

#[rmpi_safe::test(ranks = 3)]
fn mapping_a_graph_gives_the_rank_that_creating_it_does(world: SimpleCommunicator) -> Result<()> {
    let made = world.create_graph_communicator(&[[1], [0]])?;
    assert_eq!(world.graph_map(&[[1], [0]])?, made.map(|comm| comm.rank()));
    assert!(world.graph_map(&[[0]; 4]).is_err() && world.graph_map(&[[1]]).is_err());
    Ok(())
}
