//! The forms that take values and return the result.

use rmpi_safe::prelude::*;

use super::{data, on_each_path, place};

/// As many copies of `value` as it says, modulo 4.
fn run_of(value: Rank) -> Vec<Rank> {
    vec![value; value as usize % 4]
}

#[rmpi_safe::test(ranks = [1, 2, 3, 9], nodes = [0, 1, 1])]
fn results_come_back_and_counts_are_worked_out(world: SimpleCommunicator) -> Result<()> {
    on_each_path(&world, |comm| {
        let (rank, size, root) = (comm.rank(), comm.size(), comm.size() / 2);
        let (ranks, is_root): (Vec<Rank>, _) = ((0..size).collect(), rank == root);
        let runs: Vec<_> = (0..size).map(run_of).collect();
        comm.try_barrier()?;

        assert_eq!(comm.broadcast(root, (rank, is_root))?, (root, true));
        assert_eq!(comm.broadcast_vec(root, vec![rank; 2 + rank as usize])?, vec![root; 2 + root as usize]);
        assert_eq!(comm.gather(root, rank)?, is_root.then(|| ranks.clone()));
        assert_eq!(comm.gather_vec(root, run_of(rank))?, is_root.then(|| runs.concat()));
        assert_eq!(comm.gather_parts(root, run_of(rank))?, is_root.then(|| runs.clone()));
        assert_eq!(comm.scatter(root, if is_root { &ranks[..] } else { &[] })?, rank);
        assert_eq!(comm.scatter_parts(root, if is_root { &runs[..] } else { &[] })?, run_of(rank));

        assert_eq!(comm.all_gather(rank)?, ranks);
        assert_eq!(comm.all_gather_vec(run_of(rank))?, runs.concat());
        assert_eq!(comm.all_gather_parts(run_of(rank))?, runs);
        let pairs = |pair: &dyn Fn(Rank) -> (Rank, Rank)| (0..size).map(pair).collect::<Vec<_>>();
        assert_eq!(comm.all_to_all(pairs(&|to| (rank, to)))?, pairs(&|from| (from, rank)));
        let parts: Vec<_> = (0..size).map(|to| run_of(rank + 10 * to)).collect();
        assert!(
            comm.all_to_all_parts(&parts)?.into_iter().eq((0..size).map(|from| run_of(from + 10 * rank)))
        );

        assert_eq!(comm.reduce(root, 1, Op::Sum)?, is_root.then_some(size));
        assert_eq!(comm.all_reduce([rank, -rank], SystemOperation::max())?, [size - 1, 0]);
        assert_eq!(comm.reduce_scatter(&ranks, Op::Sum)?, [rank * size]);
        assert_eq!(comm.scan(2, Op::Product)?, 2 << rank);
        assert_eq!(comm.exclusive_scan(1, Op::Sum)?, (rank > 0).then_some(rank));
        Ok(())
    })
}

/// Parts of up to 4 KiB lie on the board, as long as it has room for them.
#[rmpi_safe::test(ranks = [2, 7])]
fn short_and_long_parts_of_unknown_lengths_mix(world: SimpleCommunicator) -> Result<()> {
    on_each_path(&world, |comm| {
        let (rank, size) = place(comm);
        for (round, lens) in
            [[512; 3], [1, 513, 512], [513, 0, 40_000], [3, 40_000, 0]].into_iter().enumerate()
        {
            let (root, part) =
                (round % size, |from: usize, to: usize| data(from * size + to, lens[(from + to) % 3]));
            let ours: Vec<_> = (0..size).map(|to| part(rank, to)).collect();
            let from_all = |to| (0..size).map(|from| part(from, to)).collect::<Vec<_>>();
            assert!(comm.all_to_all_parts(&ours)? == from_all(rank));
            assert!(comm.all_gather_vec(ours[0])? == from_all(0).concat());
            assert!(comm.broadcast_vec(root as Rank, ours[0].to_vec())? == part(root, 0));
            assert!(comm.scatter_parts(root as Rank, &ours)? == part(root, rank));
            let gathered = comm.gather_vec(root as Rank, ours[root])?;
            assert!(gathered == (rank == root).then(|| from_all(root).concat()));
        }
        Ok(())
    })
}

#[cfg(feature = "serde")]
mod serialized {
    use std::collections::BTreeMap;
    use std::path::PathBuf;

    use rmpi_safe::error::ErrorClass;
    use rmpi_safe::prelude::*;

    #[rmpi_safe::test(ranks = [1, 3])]
    fn values_that_own_memory_arrive(world: SimpleCommunicator) -> Result<()> {
        let (rank, root) = (world.rank(), world.size() - 1);
        let entry = |rank: Rank| BTreeMap::from([("x".repeat(rank as usize), vec![rank; 300])]);
        let all: Vec<_> = (0..world.size()).map(entry).collect();
        assert_eq!(world.broadcast_serialized(root, (rank == root).then_some(&all))?, all);
        assert_eq!(world.gather_serialized(root, &entry(rank))?, (rank == root).then(|| all.clone()));
        assert_eq!(world.scatter_serialized(root, &all)?, entry(rank));
        assert_eq!(world.start_all_gather_serialized(&entry(rank))?.wait()?, all);
        assert_eq!(world.all_to_all_serialized(&all)?, vec![entry(rank); all.len()]);
        Ok(())
    }

    #[rmpi_safe::test(ranks = [3])]
    fn a_value_that_cannot_be_written_fails_all_who_wait_for_it(world: SimpleCommunicator) -> Result<()> {
        use std::os::unix::ffi::OsStringExt;

        let path =
            PathBuf::from(std::ffi::OsString::from_vec(vec![if world.rank() == 1 { 0xff } else { b'a' }]));
        let error = world.all_gather_serialized(&path).unwrap_err();
        let cause = if world.rank() == 1 { "cannot serialize" } else { "rank 1 has given no serialized" };
        assert!(error.class() == ErrorClass::Type && error.to_string().contains(cause), "{error}");
        assert_eq!(world.broadcast_serialized::<String>(0, None).unwrap_err().class(), ErrorClass::Type);
        world.try_barrier()
    }
}
