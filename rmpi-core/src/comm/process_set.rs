//! The sets of processes that a session can name.

use crate::ids::Peer;
use crate::job::Member;

/// The process set of all ranks of the job.
pub const WORLD_SET: &str = "mpi://WORLD";
/// The process set of this process alone.
pub const SELF_SET: &str = "mpi://SELF";
/// The process set of the ranks that share this one's node.
pub const NODE_SET: &str = "rmpi://NODE";

/// One of the sets that this process is in.
#[derive(Clone, Copy)]
pub(crate) enum ProcessSet {
    World,
    Own,
    Node,
}

impl ProcessSet {
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name {
            WORLD_SET => Some(Self::World),
            SELF_SET => Some(Self::Own),
            NODE_SET => Some(Self::Node),
            _ => None,
        }
    }

    pub(crate) fn contains(self, member: &Member, peer: Peer) -> bool {
        match self {
            Self::World => peer.index() < member.size(),
            Self::Own => peer == member.peer(),
            Self::Node => member.is_near(peer),
        }
    }
}
