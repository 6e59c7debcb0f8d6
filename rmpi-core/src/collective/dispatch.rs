//! Which algorithm carries out a call.

use super::between::Bridge;
use super::board::Medium;
use super::call::{Collective, Seat};
use super::heading::Heading;
use super::link::Link;
use super::{board, messages};
use crate::error::Result;
use crate::message::Context;

/// What a team's calls run on.
pub(super) struct Dispatcher<'a> {
    pub(super) seat: Seat,
    pub(super) local: &'a Context,
    /// Present for a call between two groups.
    pub(super) remote: Option<&'a Context>,
    pub(super) medium: &'a mut Medium,
}

impl Dispatcher<'_> {
    /// Carries out a call that has passed its checks and whose lengths are known.
    #[inline]
    pub(super) async fn perform(&mut self, heading: Heading, call: &mut Collective<'_>) -> Result<()> {
        let local = Link { context: self.local, heading };
        let Some(context) = self.remote else { return within_group(local, self.medium, call).await };
        Box::pin(Bridge { remote: Link { context, heading }, local, medium: self.medium }.perform(call)).await
    }
}

/// The algorithms over messages are boxed, so that a call that waits on the board is small to make and to move.
pub(super) async fn within_group(
    link: Link<'_>,
    medium: &mut Medium,
    call: &mut Collective<'_>,
) -> Result<()> {
    if board::perform(link, medium, call).await? {
        Ok(())
    } else {
        Box::pin(messages::perform(link, call)).await
    }
}
