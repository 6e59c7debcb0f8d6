//! Collectives on an intercommunicator, between the even ranks and the odd ones.

use rmpi_safe::collective::{AllGather, AllReduce, InPlace, ROOT, Scatter};
use rmpi_safe::error::ErrorClass;
use rmpi_safe::point_to_point::PROC_NULL;
use rmpi_safe::prelude::*;

use super::shared_memory;
use crate::intercommunicators::{by_parity, side_of};

#[rmpi_safe::test(ranks = [2, 3, 7], nodes = [0, 0, 0, 1, 1, 0, 1])]
fn each_group_gets_the_data_of_the_other(world: SimpleCommunicator) -> Result<()> {
    let (inter, rank, others) = (by_parity(&world)?, world.rank(), side_of(&world, world.rank() + 1));
    for (shared, len) in [(false, 1), (false, 12_000), (true, 1), (true, 12_000)] {
        inter.set_info(&shared_memory(shared))?;
        let (total, size) = (others.iter().sum::<Rank>(), inter.size() as usize);
        let run = |from: Rank, to: Rank| vec![(from, to); len * (from as usize % 3)];
        inter.try_barrier()?;
        assert_eq!(inter.all_gather(rank)?, others);
        assert!(
            inter.all_gather_parts(run(rank, 0))?.into_iter().eq(others.iter().map(|&from| run(from, 0)))
        );
        let parts: Vec<_> = others.iter().map(|&to| run(rank, to)).collect();
        assert!(inter.all_to_all_parts(parts)?.into_iter().eq(others.iter().map(|&from| run(from, rank))));
        assert!(inter.start_all_reduce(vec![rank; len], Op::Sum)?.wait()? == vec![total; len]);
        assert!(inter.reduce_scatter(vec![rank; 12 * len], Op::Sum)? == vec![total; 12 * len / size]);

        for leader in [0, world.size() - 1] {
            let (is_root, listens) = (rank == leader, rank % 2 != leader % 2);
            let root = if is_root {
                ROOT
            } else if listens {
                leader / 2
            } else {
                PROC_NULL
            };
            let (sender, ours) = (if listens { leader } else { rank }, vec![rank; len + rank as usize]);
            assert!(inter.broadcast_vec(root, ours)? == vec![sender; len + sender as usize]);
            assert_eq!(inter.gather(root, rank)?, is_root.then(|| others.clone()));
            let runs = || others.iter().map(|&other| run(other, 0)).collect::<Vec<_>>();
            assert!(inter.gather_parts(root, run(rank, 0))? == is_root.then(runs));
            assert!(inter.scatter_parts(root, runs())? == if listens { run(rank, 0) } else { Vec::new() });
            let got = inter.collective(Scatter { root, send: &others, receive: [-1] })?.receive;
            assert_eq!(got, [if listens { rank } else { -1 }]);
            assert!(inter.reduce(root, vec![rank; len], Op::Sum)? == is_root.then(|| vec![total; len]));
        }
    }

    let mut sum = inter.persistent_collective(AllReduce { send: [1], receive: [0], op: Op::Sum })?;
    sum.start()?;
    assert_eq!(sum.into_buffer()?.receive, [inter.remote_size()]);
    Ok(())
}

#[rmpi_safe::test(ranks = [3])]
fn what_needs_one_group_is_refused(world: SimpleCommunicator) -> Result<()> {
    let inter = by_parity(&world)?;
    assert_eq!(inter.scan(1, Op::Sum).unwrap_err().class(), ErrorClass::Comm);
    assert_eq!(inter.scatter(0, [1]).unwrap_err().class(), ErrorClass::Comm);
    let in_place = inter.collective(AllGather { send: InPlace, receive: [0; 2] });
    assert_eq!(in_place.unwrap_err().class(), ErrorClass::Buffer);
    inter.try_barrier()
}
