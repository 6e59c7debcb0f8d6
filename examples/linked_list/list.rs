//! A list that grows by attaching a node to a dynamic window, and linking to it under the lock of the tail's rank.

use rmpi_safe::prelude::*;
use rmpi_safe::window::Region;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

/// A pointer across ranks. An address means something only on its own rank.
#[derive(Clone, Copy, Equivalence, Plain, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Link {
    address: RemoteAddress<Node>,
    /// As wide as the address, since a window's element has no padding.
    rank: i64,
}

#[derive(Clone, Copy, Plain, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Node {
    value: u64,
    /// Its address is null at the tail.
    next: Link,
}

/// One rank's handle on the list.
pub(crate) struct List {
    window: DynamicWindow<Node>,
    rank: Rank,
    /// This rank's nodes. Dropping one would detach it.
    nodes: Vec<Region<Node>>,
    /// A node on rank 0 that comes before the first value.
    head: Link,
    /// The last node that this rank knows of.
    tail: Link,
}

impl List {
    /// An empty list. Collective.
    pub(crate) fn new(comm: &impl Communicator) -> Result<Self> {
        let (window, null) = (DynamicWindow::new(comm)?, Link::new_zeroed());
        let mut list = Self { window, rank: comm.rank(), nodes: Vec::new(), head: null, tail: null };
        let head = if comm.rank() == 0 { list.attach(0)? } else { null };
        list.head = comm.broadcast(0, head)?;
        list.tail = list.head;
        Ok(list)
    }

    /// Appends a value. The other ranks take no part.
    pub(crate) fn push(&mut self, value: u64) -> Result<()> {
        let new = self.attach(value)?;
        loop {
            // The lock makes one step of finding that a node is the tail and linking to it.
            let (rank, address) = (self.tail.rank as Rank, self.tail.address);
            let epoch = self.window.lock(rank, LockKind::Exclusive)?;
            let node = epoch.load(rank, address)?;
            if node.next.address.is_null() {
                epoch.store(rank, address, Node { next: new, ..node })?;
                self.tail = new;
                return epoch.close();
            }
            epoch.close()?;
            self.tail = node.next;
        }
    }

    /// The values, from the head on. A push waits for this to end.
    pub(crate) fn to_vec(&self) -> Result<Vec<u64>> {
        let epoch = self.window.lock_all()?;
        let follow = |link: Link| epoch.load(link.rank as Rank, link.address);
        let (mut values, mut node) = (Vec::new(), follow(self.head)?);
        while !node.next.address.is_null() {
            node = follow(node.next)?;
            values.push(node.value);
        }
        epoch.close()?;
        Ok(values)
    }

    /// Waits until all ranks are done with the list, and only then lets this rank's nodes go. Collective.
    pub(crate) fn free(self) -> Result<()> {
        self.window.free()
    }

    /// A node that nothing links to yet.
    fn attach(&mut self, value: u64) -> Result<Link> {
        let node = self.window.attach(vec![Node { value, next: Link::new_zeroed() }])?;
        let link = Link { address: node.address(), rank: self.rank.into() };
        self.nodes.push(node);
        Ok(link)
    }
}
