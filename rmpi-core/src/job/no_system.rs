//! Stands in for `system` without the feature `system-mpi`, so that no other code depends on the feature.

use super::Failure;
use super::nodes::Nodes;
use super::roster::Roster;
use crate::error::Result;
use crate::ids::Seat;

/// There is no system MPI.
#[derive(Debug)]
pub(crate) enum System {}

impl System {
    pub(super) fn start() -> Result<Self> {
        unreachable!("without the feature, another launcher's job is refused")
    }

    pub(super) fn find_seat(&self) -> Result<(Roster, Seat, Nodes)> {
        match *self {}
    }

    pub(super) fn program(&self) -> (usize, usize) {
        match *self {}
    }

    pub(super) fn fail(&self, _: &Failure) -> ! {
        match *self {}
    }

    pub(crate) fn before_finalizing(&self, _: extern "C" fn()) {}

    pub(crate) fn release(&self) {}
}
