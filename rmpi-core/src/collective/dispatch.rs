//! Which algorithm carries out a call.

use super::between::Bridge;
use super::call::{Collective, Seat};
use super::carrier::Carrier;
use super::heading::Heading;
use super::journal::Journal;
use super::link::Link;
use crate::error::Result;

/// What a team's calls run on.
pub(super) struct Dispatcher<'a> {
    pub(super) seat: Seat,
    pub(super) local: &'a Journal,
    /// Present for a call between two groups.
    pub(super) remote: Option<&'a Journal>,
    pub(super) carrier: &'a mut Carrier,
}

impl Dispatcher<'_> {
    /// Carries out a call that has passed its checks and whose lengths are known.
    #[inline]
    pub(super) async fn perform(&mut self, heading: Heading, call: &mut Collective<'_>) -> Result<()> {
        let local = Link::new(self.local, heading);
        let Some(context) = self.remote else { return self.carrier.perform(local, call).await };
        // Two groups need not have the same length.
        context.begin(heading, 0);
        Box::pin(Bridge { remote: Link::new(context, heading), local, carrier: self.carrier }.perform(call))
            .await
    }
}
