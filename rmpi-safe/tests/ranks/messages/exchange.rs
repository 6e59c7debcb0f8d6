//! Send-receive in all its forms.

use rmpi_safe::point_to_point as p2p;
use rmpi_safe::prelude::*;

use super::{lengths, neighbours, pattern};

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn a_ring_of_exchanges_never_deadlocks(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    let route = Route::new(next, ANY_SOURCE).with_tags(world.rank(), previous);
    for len in lengths() {
        let (mine, theirs) = (pattern(len, world.rank()), pattern(len, previous));
        let (received, status) = world.exchange_vec(route, &mine)?;
        assert!(received == theirs);
        assert_eq!((status.source_rank(), status.tag(), status.byte_count()), (previous, previous, len));

        let mut buffer = vec![0u8; len];
        assert!(world.exchange_into(route, &mine, &mut buffer)? == status && buffer == theirs);
        buffer.copy_from_slice(&mine);
        assert!(world.exchange_in_place(route, &mut buffer)? == status && buffer == theirs);

        let apart = world.start_exchange_into(route, mine.clone(), vec![0u8; len])?;
        let in_place = world.start_exchange_in_place(route, mine.clone())?;
        assert!(in_place.wait()? == (theirs.clone(), status) && apart.wait()? == ((mine, theirs), status));
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 3])]
fn a_shift_along_a_line_leaves_the_first_rank_as_it_was(world: SimpleCommunicator) -> Result<()> {
    let rank = world.rank();
    let route = Route::new((rank + 1 < world.size()).then_some(rank + 1), (rank > 0).then_some(rank - 1));
    let mut value = 10 + rank;
    world.exchange_in_place(route, &mut value)?;
    assert_eq!(value, 10 + (rank - 1).max(0));
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2])]
fn a_column_is_replaced_where_it_lies(world: SimpleCommunicator) -> Result<()> {
    let (next, previous) = neighbours(&world);
    for rows in [3, 100_000] {
        let cell = |rank: Rank, index: usize| index as u64 * 10 + rank as u64;
        let mut grid: Vec<_> = (0..rows * 2).map(|index| cell(world.rank(), index)).collect();
        let column = Selection::strided(rows, 1, 2)?;
        world.exchange_in_place(Route::new(next, previous), &mut column.of_mut(&mut grid)?)?;
        let expected = (0..rows * 2).map(|index| cell([previous, world.rank()][index % 2], index));
        assert!(grid.into_iter().eq(expected));
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 3])]
fn rsmpis_send_receives_pass_values_and_tags(world: SimpleCommunicator) {
    let (rank, (next, previous)) = (world.rank(), neighbours(&world));
    let (to, from) = (&world.process_at_rank(next), &world.process_at_rank(previous));
    let with_tag = |(value, status): (Rank, Status)| (value, status.tag());
    assert_eq!(with_tag(p2p::send_receive(&rank, to, from)), (previous, 0));
    assert_eq!(with_tag(p2p::send_receive_with_tags(&rank, to, rank, from, previous)), (previous, previous));

    let mut values = [-1, -1, rank, rank];
    let tags = [
        p2p::send_receive_into(&rank, to, &mut values[0], &world.any_process()).tag(),
        p2p::send_receive_into_with_tags(&rank, to, rank, &mut values[1], from, previous).tag(),
        p2p::send_receive_replace_into(&mut values[2], to, from).tag(),
        p2p::send_receive_replace_into_with_tags(&mut values[3], to, rank, from, previous).tag(),
    ];
    assert_eq!((values, tags), ([previous; 4], [0, previous, 0, previous]));
}
