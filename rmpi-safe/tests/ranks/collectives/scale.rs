//! Many ranks to a core, and more bytes than 32 bits can count.

use rmpi_safe::collective::Scatter;
use rmpi_safe::prelude::*;

use super::{place, shared_memory};

#[rmpi_safe::test(ranks = [5, 16])]
fn a_crowded_job_gets_through_a_thousand_barriers(world: SimpleCommunicator) -> Result<()> {
    (0..1000).try_for_each(|_| world.try_barrier())?;
    assert_eq!(world.all_reduce(1, Op::Sum)?, world.size());
    Ok(())
}

#[rmpi_safe::test(ranks = [4])]
fn a_scatter_of_more_than_two_gibibytes_arrives(world: SimpleCommunicator) -> Result<()> {
    const COUNT: usize = (1 << 27) + 1;
    const STRIDE: usize = 1 << 18;
    let (rank, size) = place(&world);
    // Pages that are only read take no memory, so the root marks few.
    let marks = |rank: usize| (0..COUNT).step_by(STRIDE).map(move |index| (index, (index + rank + 1) as i32));
    let mut all = vec![0i32; if rank == 0 { size * COUNT } else { 0 }];
    for (part, rank) in all.chunks_mut(COUNT).zip(0..) {
        marks(rank).for_each(|(index, mark)| part[index] = mark);
    }
    let (mut own, zeros) = (vec![0i32; COUNT], vec![0i32; STRIDE - 1]);
    for shared in [false, true] {
        world.set_info(&shared_memory(shared))?;
        world.collective(Scatter { root: 0, send: &all, receive: (rank != 0).then_some(&mut own) })?;
        for (index, mark) in marks(rank).filter(|_| rank != 0) {
            assert_eq!(std::mem::replace(&mut own[index], -1), mark);
            assert!(zeros.starts_with(&own[index + 1..COUNT.min(index + STRIDE)]));
        }
    }
    Ok(())
}
