//! Where each peer runs: which share a node, and so may share memory, and which have a seat in this roster.

use std::env;

use crate::error;
use crate::error::Result;
use crate::ids::{Node, Peer, Seat};

/// Lists a node number for each rank, and is repeated if there are more ranks.
const PRETENCE: &str = "RMPI_PRETEND_NODES";

#[derive(Clone, Copy, Debug)]
struct Location {
    node: Node,
    /// Absent for a peer that only the system MPI reaches, or of another job.
    seat: Option<Seat>,
}

/// The location of each peer. Peers can be added while others are looked up.
#[derive(Debug)]
pub(crate) struct Nodes {
    locations: boxcar::Vec<Location>,
    /// The peer in each seat.
    seated: Box<[Peer]>,
}

impl Nodes {
    /// The nodes of a job that runs on one machine: one, unless the environment asks for a pretence of several.
    pub(super) fn of_machine(ranks: usize) -> Result<Self> {
        Ok(Self::new(pretence()?.into_iter().cycle().take(ranks), |_| true))
    }

    /// From the node of each rank. The ranks of the nodes that `share_roster` get seats, in their order.
    pub(super) fn new(nodes: impl Iterator<Item = Node>, share_roster: impl Fn(Node) -> bool) -> Self {
        let mut seated = Vec::new();
        let locate = |(peer, node)| {
            let seat = share_roster(node).then_some(Seat(seated.len() as u32));
            seated.extend(seat.map(|_| peer));
            Location { node, seat }
        };
        let locations = (0..).map(Peer).zip(nodes).map(locate).collect();
        Self { locations, seated: seated.into() }
    }

    #[inline]
    pub(super) fn of(&self, peer: Peer) -> Node {
        self.locations[peer.index()].node
    }

    #[inline]
    pub(super) fn seat_of(&self, peer: Peer) -> Option<Seat> {
        self.locations[peer.index()].seat
    }

    #[inline]
    pub(super) fn seated(&self) -> &[Peer] {
        &self.seated
    }

    /// Adds the ranks of another job, as a node that no other peer is on.
    pub(super) fn add_node(&self, ranks: usize) {
        // A job that has guests is on one node, and this counts down from below that.
        let node = Node(self.of(Peer(0)).0.wrapping_sub(self.count() as u32));
        (0..ranks).for_each(|_| _ = self.locations.push(Location { node, seat: None }));
    }

    /// How many peers there are.
    pub(super) fn count(&self) -> usize {
        self.locations.count()
    }
}

/// The nodes that the ranks are to pretend to be on, in turn.
pub(super) fn pretence() -> Result<Vec<Node>> {
    let Some(text) = env::var_os(PRETENCE) else { return Ok(vec![Node(0)]) };
    let parse = |text: &str| text.split(',').map(|node| node.trim().parse().ok().map(Node)).collect();
    (text.to_str().and_then(parse))
        .ok_or_else(|| error!(Arg, "{PRETENCE}={text:?} is not a list of node numbers, such as 0,0,1,1"))
}
