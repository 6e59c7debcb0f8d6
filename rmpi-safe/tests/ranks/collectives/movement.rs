//! The collectives that only move data.

use rmpi_safe::collective::{
    AllGather, AllToAll, Broadcast, Gather, InPlace, Ranges, Scatter, Selected, Separate,
};
use rmpi_safe::prelude::*;

use super::{counts, data, on_each_path, place};

/// The parts one after the other.
fn joined(size: usize, part: impl Fn(usize) -> &'static [u64]) -> Vec<u64> {
    (0..size).map(part).collect::<Vec<_>>().concat()
}

/// The parts in reverse order and with an element between them, as a buffer and its ranges.
fn spaced(size: usize, part: impl Fn(usize) -> &'static [u64]) -> Ranges<Vec<u64>> {
    let mut parts = Ranges { buffer: Vec::new(), ranges: vec![0..0; size] };
    for index in (0..size).rev() {
        parts.ranges[index] = parts.buffer.len()..parts.buffer.len() + part(index).len();
        parts.buffer.extend_from_slice(part(index));
        parts.buffer.push(0);
    }
    parts
}

fn emptied(parts: &Ranges<Vec<u64>>) -> Ranges<Vec<u64>> {
    Ranges { buffer: vec![0; parts.buffer.len()], ranges: parts.ranges.clone() }
}

/// Equal parts, of which only this rank's is there.
fn only_own(rank: usize, size: usize, own: &[u64]) -> Vec<u64> {
    let mut parts = vec![0; size * own.len()];
    parts[rank * own.len()..][..own.len()].copy_from_slice(own);
    parts
}

fn rooted(comm: &SimpleCommunicator, root: Rank, count: usize) -> Result<()> {
    let ((rank, size), is_root) = (place(comm), comm.rank() == root);
    let part = |rank| data(rank + count, count);
    let all = joined(size, part);

    let got = comm.collective(Broadcast { root, buffer: part(rank).to_vec() })?.buffer;
    assert!(got == part(root as usize), "broadcast of {count}");

    let got = comm.collective(Gather { root, send: part(rank), receive: vec![0u64; all.len()] })?.receive;
    assert!(!is_root || got == all, "gather of {count}");
    let (send, receive) = ((!is_root).then(|| part(rank)), only_own(rank, size, part(rank)));
    assert!(comm.collective(Gather { root, send, receive })?.receive == all || !is_root, "gather in place");

    let send = if is_root { &all[..] } else { &[] };
    assert!(comm.collective(Scatter { root, send, receive: vec![0u64; count] })?.receive == part(rank));
    let receive = (!is_root).then(|| vec![0u64; count]);
    assert!(comm.collective(Scatter { root, send, receive })?.receive.is_none_or(|got| got == part(rank)));
    Ok(())
}

fn unrooted(comm: &SimpleCommunicator, count: usize) -> Result<()> {
    let (rank, size) = place(comm);
    let part = |rank| data(rank + count, count);
    let all = joined(size, part);
    let got = comm.collective(AllGather { send: part(rank), receive: vec![0u64; all.len()] })?.receive;
    assert!(got == all, "all-gather of {count}");
    let got =
        comm.collective(AllGather { send: InPlace, receive: only_own(rank, size, part(rank)) })?.receive;
    assert!(got == all, "all-gather of {count} in place");

    let part = |from, to| data(from * size + to, count);
    let (sent, expected) = (joined(size, |to| part(rank, to)), joined(size, |from| part(from, rank)));
    let got = comm.collective(AllToAll { send: &sent, receive: vec![0u64; sent.len()] })?.receive;
    assert!(got == expected, "all-to-all of {count}");
    let got = comm.collective(AllToAll { send: InPlace, receive: sent })?.receive;
    assert!(got == expected, "all-to-all of {count} in place");
    Ok(())
}

fn uneven(comm: &SimpleCommunicator, root: Rank, count: usize) -> Result<()> {
    let (rank, size) = place(comm);
    let len = |seed: usize| [count, 0, count / 2 + 1][seed % 3];
    let part = |rank| data(rank + count, len(rank));
    let all = spaced(size, part);

    let got = comm.collective(Gather { root, send: part(rank), receive: emptied(&all) })?.receive;
    assert!(comm.rank() != root || got == all, "gather of up to {count}");
    let got = comm.collective(AllGather { send: part(rank), receive: emptied(&all) })?.receive;
    assert!(got == all, "all-gather of up to {count}");
    let got = comm.collective(Scatter { root, send: all, receive: vec![0u64; len(rank)] })?.receive;
    assert!(got == part(rank), "scatter of up to {count}");

    let part = |from, to| data(from * size + to, len(from + to));
    let (sent, expected) = (spaced(size, |to| part(rank, to)), spaced(size, |from| part(from, rank)));
    let AllToAll { send, receive } = comm.collective(AllToAll { send: sent, receive: emptied(&expected) })?;
    assert!(receive == expected, "all-to-all of up to {count}");
    let got = comm.collective(AllToAll { send: InPlace, receive: send })?.receive;
    assert!(got == expected, "all-to-all of up to {count} in place");
    Ok(())
}

#[rmpi_safe::test(ranks = [1, 2, 3, 4, 5, 6, 7, 8, 9], nodes = [0, 1, 0, 2, 1, 0])]
fn data_arrives_where_the_model_puts_it(world: SimpleCommunicator) -> Result<()> {
    on_each_path(&world, |comm| {
        for (root, count) in (0..comm.size()).cycle().zip(counts(comm)) {
            rooted(comm, root, count)?;
            unrooted(comm, count)?;
            uneven(comm, root, count)?;
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [2, 3, 9], nodes = [0, 0, 1, 1])]
fn scattered_elements_match_contiguous_ones(world: SimpleCommunicator) -> Result<()> {
    on_each_path(&world, |comm| {
        let (rank, size) = place(comm);
        for rows in [3, 700, 17_000].into_iter().take(if size < 9 { 3 } else { 2 }) {
            let columns = Selection::strided(rows, 1, size)?.repeated(size, 1)?;
            let is_column = |matrix: &[u64], column: usize, seed| {
                matrix[column..].iter().step_by(size).eq(data(seed, rows))
            };
            let mut matrix = vec![0u64; rows * size];
            comm.collective(AllGather { send: data(rank, rows), receive: columns.of_mut(&mut matrix)? })?;
            assert!(is_column(&matrix, 0, 0) && is_column(&matrix, size - 1, size - 1));

            let (send, receive) = (columns.of(&matrix)?, vec![0u64; rows * size]);
            let got = comm.collective(AllToAll { send, receive })?.receive;
            assert!(got == data(rank, rows).repeat(size));

            let column = Selection::strided(rows, 1, size)?;
            comm.collective(Broadcast { root: 1, buffer: column.of_mut(&mut matrix[size - 1 - rank..])? })?;
            assert!(is_column(&matrix, size - 1 - rank, size - 2));
        }
        Ok(())
    })
}

#[rmpi_safe::test(ranks = [1, 3, 4])]
fn each_part_can_have_a_datatype_of_its_own(world: SimpleCommunicator) -> Result<()> {
    // Rank `r` goes from holding row `r` of a grid to holding `r + 1` of its columns.
    let (rank, size) = place(&world);
    let first = |rank: usize| rank * (rank + 1) / 2;
    let row: Vec<usize> = (0..first(size)).map(|column| 100 * rank + column).collect();
    let blocks = (0..size).map(|to| Selection::ranges(Some(first(to)..first(to + 1))));
    let places = (0..size).map(|from| Selection::indices((0..=rank).map(|column| column * size + from)));
    let send = Selected::new(&row, blocks.collect::<Result<Vec<_>>>()?);
    let receive = Selected::new(vec![0usize; (rank + 1) * size], places.collect::<Result<Vec<_>>>()?);
    let got = world.collective(AllToAll { send, receive })?.receive.values;
    let column = |column| (0..size).map(move |row| 100 * row + column);
    assert!(got.into_iter().eq((first(rank)..first(rank + 1)).flat_map(column)));

    let send = Separate((0..size).map(|to| vec![rank as u8; to]).collect());
    let got = world.collective(AllToAll { send, receive: Separate(vec![vec![9u8; rank]; size]) })?.receive;
    assert!(got.0.into_iter().eq((0..size).map(|from| vec![from as u8; rank])));
    Ok(())
}
