//! Which ranks share a node, and so may share memory.

use std::env;

use crate::error;
use crate::error::Result;
use crate::ids::{Node, Peer};

/// Lists a node number for each rank, and is repeated if there are more ranks.
const PRETENCE: &str = "RMPI_PRETEND_NODES";

/// The node of each rank of the job.
#[derive(Debug)]
pub(crate) struct Nodes(Box<[Node]>);

impl Nodes {
    /// The nodes of a job that runs on one machine: one, unless the environment asks for a pretence of several.
    pub(super) fn of_machine(ranks: usize) -> Result<Self> {
        let Some(text) = env::var_os(PRETENCE) else { return Ok(Self(vec![Node(0); ranks].into())) };
        let parse = |text: &str| text.split(',').map(|node| node.trim().parse().ok().map(Node)).collect();
        let pattern: Vec<Node> = (text.to_str().and_then(parse)).ok_or_else(|| {
            error!(Arg, "{PRETENCE}={text:?} is not a list of node numbers, such as 0,0,1,1")
        })?;
        Ok(Self(pattern.into_iter().cycle().take(ranks).collect()))
    }

    #[inline]
    pub(super) fn of(&self, peer: Peer) -> Node {
        self.0[peer.index()]
    }
}
