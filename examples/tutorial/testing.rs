//! The book's "Testing on several ranks".

// ANCHOR: all
use rmpi_safe::prelude::*;

/// The mean of all ranks' values.
fn mean(comm: &impl Communicator, values: &[f64]) -> Result<f64> {
    let [sum, count] = comm.all_reduce([values.iter().sum(), values.len() as f64], Op::Sum)?;
    Ok(sum / count)
}

#[rmpi_safe::test(ranks = [1, 2, 5], nodes = [0, 0, 1])]
fn mean_of_uneven_shares(world: SimpleCommunicator) -> Result<()> {
    let mine: Vec<f64> =
        (1..=7).filter(|n| n % world.size() == world.rank()).map(f64::from).collect();
    assert_eq!(mean(&world, &mine)?, 4.0);
    Ok(())
}
// ANCHOR_END: all
