//! Stands in for `wire` without the feature `system-mpi`, so that no other code depends on the feature.

use super::{Completion, Packet, Payload, Token};
use crate::ids::Peer;
use crate::job::System;

/// None is ever opened, as there is no [`System`].
pub(super) struct Wire;

impl Wire {
    pub(super) fn open(system: &System) -> Self {
        match *system {}
    }

    pub(super) fn send(&mut self, _: Peer, _: Packet, _synchronous: bool) {}

    pub(super) fn transfer(&mut self, _: Peer, _: Payload, _: Token) {}

    pub(super) fn start_sum(&mut self, _: i64) {}

    pub(super) fn recycle(&mut self, _: Packet) {}

    pub(super) fn poll(&mut self, _: impl FnMut(Completion)) {}
}
