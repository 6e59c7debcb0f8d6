//! A library that sorts values across the ranks of its caller's communicator.
//!
//! It needs no call to set it up or to end it. The first use on a communicator caches a [`Sorter`] there, under a key,
//! and freeing the communicator drops that.

use std::iter::successors;
use std::sync::Arc;

use rmpi_safe::error::{Error, ErrorClass};
use rmpi_safe::prelude::*;

static SORTER: CommKey<Sorter> = CommKey::new();

/// What the library keeps for one communicator.
pub(crate) struct Sorter {
    /// A duplicate, so that the library's messages never meet its caller's.
    private: SimpleCommunicator,
    /// The plan: with whom this rank merges, in order.
    partners: Vec<Rank>,
}

impl Sorter {
    /// The communicator's sorter. The first call is collective, and later ones are a look-up.
    pub(crate) fn of(comm: &impl Communicator) -> Result<Arc<Self>> {
        SORTER.get_or_insert_with(comm, || {
            Ok(Self { private: comm.try_duplicate()?, partners: partners(comm.rank(), comm.size()) })
        })
    }

    /// Moves the values so that they ascend within each rank, and from rank to rank. Collective.
    ///
    /// All ranks must have the same number of values. Otherwise it fails on all of them, and moves nothing.
    pub(crate) fn sort<T>(&self, values: &mut Vec<T>) -> Result<()>
    where
        T: Equivalence + Ord + Send + 'static,
    {
        let (comm, len) = (&self.private, values.len());
        let lens = comm.all_gather(len)?;
        if lens.iter().any(|&other| other != len) {
            let message = format!("all ranks must have as many values, but they have {lens:?}");
            return Err(Error::new(ErrorClass::Count, message));
        }
        values.sort();
        for &partner in &self.partners {
            let (theirs, _) = comm.exchange_vec(Route::new(partner, partner), values)?;
            // Both must order equal values alike, so the lower rank's come first. The sort finds the two runs.
            let is_lower = comm.rank() < partner;
            values.splice(if is_lower { len..len } else { 0..0 }, theirs);
            values.sort();
            values.drain(if is_lower { len..2 * len } else { 0..len });
        }
        Ok(())
    }
}

/// The wires that `rank` meets in Batcher's odd-even merge sort of `ranks` wires.
fn partners(rank: Rank, ranks: Rank) -> Vec<Rank> {
    let mut partners = Vec::new();
    // Each stage merges pairs of sorted runs, by comparing wires at shrinking distances.
    for run in successors(Some(1), |run| Some(run * 2)).take_while(|&run| run < ranks) {
        for distance in
            successors(Some(run), |distance| Some(distance / 2)).take_while(|&distance| distance > 0)
        {
            let is_lower = (rank / distance % 2 == 0) == (distance == run);
            let partner = if is_lower { rank + distance } else { rank - distance };
            if (0..ranks).contains(&partner) && partner / (2 * run) == rank / (2 * run) {
                partners.push(partner);
            }
        }
    }
    partners
}
