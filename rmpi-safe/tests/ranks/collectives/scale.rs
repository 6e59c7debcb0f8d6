//! Many ranks to a core.

use rmpi_safe::prelude::*;

use super::shared_memory;

#[rmpi_safe::test(ranks = [5, 16])]
fn a_crowded_job_gets_through_a_thousand_barriers(world: SimpleCommunicator) -> Result<()> {
    (0..1000).try_for_each(|_| world.try_barrier())?;
    assert_eq!(world.all_reduce(1, Op::Sum)?, world.size());
    Ok(())
}

#[rmpi_safe::test(ranks = [70], one_node = "the limit is on the ranks of one node")]
fn more_ranks_than_shared_memory_suits_keep_to_messages(world: SimpleCommunicator) -> Result<()> {
    world.set_info(&shared_memory(true))?;
    assert_eq!(world.info().get("use_shared_memory"), None);
    let ranks: Vec<Rank> = (0..70).collect();
    assert_eq!(world.all_gather(world.rank())?, ranks);
    assert_eq!(world.all_to_all(&ranks)?, [world.rank(); 70]);
    assert_eq!(world.all_to_all_parts(ranks.chunks(1).collect::<Vec<_>>())?, [[world.rank()]; 70]);
    assert_eq!(world.scatter(33, &ranks)?, world.rank());
    assert_eq!(world.all_reduce(vec![1; 5000], Op::Sum)?, [70; 5000]);
    Ok(())
}
