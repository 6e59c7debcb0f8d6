//! What carries a team's calls within its group: one medium on one node, or the tiers of several nodes.

use super::board::{self, Medium};
use super::call::Collective;
use super::link::Link;
use super::nodes::Nodes;
use crate::error::Result;

#[derive(Default)]
pub(super) struct Carrier {
    /// It never has a board if the group lies on several nodes.
    pub(super) medium: Medium,
    nodes: Option<Box<Nodes>>,
    /// Whether `nodes` has been worked out. Making a team does not, so that it takes constant time.
    is_surveyed: bool,
}

impl Carrier {
    fn survey(&mut self, link: Link<'_>) {
        if !std::mem::replace(&mut self.is_surveyed, true) {
            self.nodes = Nodes::of(link.context, self.medium.fresh()).map(Box::new);
        }
    }

    /// The medium that this rank shares with those of its node.
    #[inline]
    fn near(&self) -> &Medium {
        self.nodes.as_ref().map_or(&self.medium, |nodes| &nodes.medium)
    }

    #[inline]
    pub(super) fn is_shared(&self) -> bool {
        self.near().is_shared()
    }

    /// The carrier of a new team that keeps to messages if this one must.
    pub(super) fn fresh(&self) -> Self {
        Self { medium: self.near().fresh(), ..Self::default() }
    }

    /// Carries out a call that has passed its checks and whose lengths are known.
    #[inline]
    pub(super) async fn perform(&mut self, link: Link<'_>, call: &mut Collective<'_>) -> Result<()> {
        self.survey(link);
        board::enter(link, &self.medium, call);
        match &mut self.nodes {
            None => board::perform(link, &mut self.medium, call).await,
            Some(nodes) => Box::pin(nodes.perform(link, call)).await,
        }
    }

    /// Follows the ranks' wishes for or against boards, of which a no prevails.
    pub(super) async fn choose(&mut self, link: Link<'_>, wish: Option<bool>) -> Result<()> {
        self.survey(link);
        link.context.begin(link.heading, 0);
        let wish = board::agree(link, wish).await?;
        match &mut self.nodes {
            None => self.medium.choose(link, wish).await,
            Some(nodes) => nodes.choose(link, wish).await,
        }
    }

    /// Fails if the board shows that a rank has made other calls. This rank will make no more.
    pub(super) fn audit(&mut self, link: Link<'_>) -> Result<()> {
        match &mut self.nodes {
            None => self.medium.audit(link),
            Some(nodes) => nodes.audit(link),
        }
    }

    /// Leaves the board, so that ranks that wait for this one there give up.
    pub(super) fn abandon(&mut self) {
        self.nodes.as_mut().map_or(&mut self.medium, |nodes| &mut nodes.medium).abandon();
    }
}
