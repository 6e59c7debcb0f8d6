//! A table with a value for every peer, which takes one word for a peer that has not been dealt with.

use std::ops::{Index, IndexMut};

use crate::ids::Peer;

/// Values by peer's index. Each starts as a copy of one template when it is first changed, and any index is valid.
pub(crate) struct PerPeer<T> {
    values: Vec<Option<Box<T>>>,
    template: T,
}

impl<T: Clone> PerPeer<T> {
    pub(crate) fn new(template: T) -> Self {
        Self { values: Vec::new(), template }
    }

    /// The value, if it has been changed before. Unlike indexing, this makes no call.
    #[inline(always)]
    pub(crate) fn existing(&mut self, peer: Peer) -> Option<&mut T> {
        self.values.get_mut(peer.index())?.as_deref_mut()
    }

    /// Makes the value the template again.
    pub(crate) fn remove(&mut self, peer: Peer) {
        self.values.get_mut(peer.index()).map(Option::take);
    }

    /// All values, and the template.
    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.values.iter_mut().flatten().map(Box::as_mut).chain([&mut self.template])
    }

    #[cold]
    #[inline(never)]
    fn make(&mut self, index: usize) -> &mut T {
        if self.values.len() <= index {
            self.values.resize(index + 1, None);
        }
        self.values[index].insert(Box::new(self.template.clone()))
    }
}

impl<T> Index<usize> for PerPeer<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        self.values.get(index).and_then(Option::as_deref).unwrap_or(&self.template)
    }
}

impl<T: Clone> IndexMut<usize> for PerPeer<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        if !matches!(self.values.get(index), Some(Some(_))) {
            return self.make(index);
        }
        self.values[index].as_deref_mut().expect("it was just seen")
    }
}
