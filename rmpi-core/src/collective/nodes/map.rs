//! How a team's ranks lie on the nodes.

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use hashbrown::HashMap;

use crate::collective::link::Subset;
use crate::group::Group;
use crate::message::Context;
use crate::mutex::lock;

/// The maps in use, which teams of the same group share.
static MAPS: Mutex<Vec<Weak<NodeMap>>> = Mutex::new(Vec::new());

/// A group's ranks node by node. Nodes are numbered in the order of their lowest ranks, the *leaders*, and a rank's
/// *position* is its index in that arrangement.
pub(super) struct NodeMap {
    group: Group,
    /// The rank at each position.
    ranks: Box<[u32]>,
    /// The position of each rank.
    positions: Box<[u32]>,
    /// The position of each leader, and then the number of ranks.
    starts: Box<[usize]>,
    /// The ranks of this rank's node.
    pub(super) near: Subset,
    /// The leaders, among which this rank stands where its own leader does.
    pub(super) leaders: Subset,
    /// Whether positions and ranks are the same.
    pub(super) is_in_order: bool,
    /// The most ranks on a node.
    pub(super) largest: usize,
}

impl NodeMap {
    /// The map of a context's group, unless that lies on one node.
    pub(super) fn of(context: &Context) -> Option<Arc<Self>> {
        let (group, member) = (context.group(), context.engine().member());
        if group.peers().all(|peer| member.is_near(peer)) {
            return None;
        }
        let mut maps = lock(&MAPS);
        maps.retain(|map| map.strong_count() > 0);
        maps.iter().filter_map(Weak::upgrade).find(|map| map.group == *group).or_else(|| {
            let map = Arc::new(Self::new(context));
            maps.push(Arc::downgrade(&map));
            Some(map)
        })
    }

    fn new(context: &Context) -> Self {
        let (group, member, own) = (context.group(), context.engine().member(), context.rank().index());
        let (mut numbers, mut nodes) = (HashMap::new(), Vec::<Vec<u32>>::new());
        let mut own_node = 0;
        for (rank, peer) in group.peers().enumerate() {
            let node = *numbers.entry(member.node_of(peer)).or_insert_with(|| {
                nodes.push(Vec::new());
                nodes.len() - 1
            });
            nodes[node].push(rank as u32);
            own_node = if rank == own { node } else { own_node };
        }
        let ranks: Box<[u32]> = nodes.concat().into();
        let mut positions = ranks.clone();
        ranks.iter().zip(0..).for_each(|(&rank, position)| positions[rank as usize] = position);
        let starts: Box<[usize]> =
            nodes.iter().map(|node| positions[node[0] as usize] as usize).chain([ranks.len()]).collect();
        Self {
            group: group.clone(),
            near: Subset {
                ranks: nodes[own_node][..].into(),
                own: positions[own] as usize - starts[own_node],
            },
            leaders: Subset { ranks: nodes.iter().map(|node| node[0]).collect(), own: own_node },
            is_in_order: ranks.is_sorted(),
            largest: nodes.iter().map(Vec::len).fold(0, usize::max),
            ranks,
            positions,
            starts,
        }
    }

    /// The ranks in the order of their positions.
    pub(super) fn ranks(&self) -> impl Iterator<Item = usize> {
        self.ranks.iter().map(|&rank| rank as usize)
    }

    /// The node of `rank`, and its index among that node's ranks.
    pub(super) fn locate(&self, rank: usize) -> (usize, usize) {
        let position = self.positions[rank] as usize;
        let node = self.starts.partition_point(|&start| start <= position) - 1;
        (node, position - self.starts[node])
    }

    /// The positions of each node's ranks.
    pub(super) fn nodes(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.windows(2).map(|pair| pair[0]..pair[1])
    }

    /// The positions of the ranks on this rank's node.
    pub(super) fn own_node(&self) -> Range<usize> {
        self.starts[self.leaders.own]..self.starts[self.leaders.own + 1]
    }

    /// Whether all nodes have equally many ranks.
    pub(super) fn is_uniform(&self) -> bool {
        self.largest * self.leaders.ranks.len() == self.ranks.len()
    }
}
