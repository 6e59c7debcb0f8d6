//! Barrier and broadcast.

use std::iter::empty;

use crate::collective::link::Link;
use crate::collective::reduction::segments;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;

/// Longer broadcasts are pipelined, in pieces of this length.
const PIECE: usize = 128 << 10;

/// The powers of two below `limit`, in rising order.
pub(super) fn doublings(limit: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..limit.next_power_of_two().ilog2()).map(|exponent| 1 << exponent)
}

/// Dissemination: after each step a rank has heard of twice as many.
pub(super) async fn barrier(link: Link<'_>) -> Result<()> {
    for distance in doublings(link.size()) {
        link.swap(link.above(distance), Buffer::empty(), link.below(distance), BufferMut::empty()).await?;
    }
    Ok(())
}

/// This rank's place in a binomial tree, in which each subtree is a run of ranks counted from the root.
#[derive(Clone, Copy)]
pub(super) struct Binomial<'a> {
    link: Link<'a>,
    place: usize,
    /// The ranks in this rank's subtree, itself included.
    pub(super) span: usize,
}

impl<'a> Binomial<'a> {
    pub(super) fn new(link: Link<'a>, root: usize) -> Self {
        let place = link.below(root);
        let span =
            if place == 0 { link.size() } else { (1 << place.trailing_zeros()).min(link.size() - place) };
        Self { link, place, span }
    }

    pub(super) fn parent(self) -> Option<usize> {
        (self.place > 0).then(|| self.link.below(1 << self.place.trailing_zeros()))
    }

    /// Each child, the largest first, and its subtree as distances from this rank.
    pub(super) fn children(self) -> impl DoubleEndedIterator<Item = (usize, std::ops::Range<usize>)> {
        doublings(self.span).rev().map(move |first| (self.link.above(first), first..self.span.min(2 * first)))
    }
}

pub(super) async fn broadcast(link: Link<'_>, root: usize, mut buffer: BufferMut<'_>) -> Result<()> {
    if buffer.len() > PIECE && link.size() > 2 {
        return pipeline(link.with(|heading| heading.long(true)), root, buffer).await;
    }
    let tree = Binomial::new(link, root);
    if let Some(parent) = tree.parent() {
        link.receive(parent, buffer.reborrow()).await?;
    }
    let data = buffer.into_buffer();
    link.exchange(tree.children().map(move |(child, _)| (child, data)), empty()).await
}

/// Pieces flow down a binary tree, so that no rank sends the data more than twice.
async fn pipeline(link: Link<'_>, root: usize, mut buffer: BufferMut<'_>) -> Result<()> {
    let (len, size, place) = (buffer.len(), link.size(), link.below(root));
    let parent = place.checked_sub(1).map(|place| (root + place / 2) % size);
    let mut stage = vec![0; if buffer.layout().is_plain() { 0 } else { PIECE }];
    for range in segments(len, PIECE) {
        let link = link.with(|heading| heading.more(range.end < len));
        if parent.is_none() && !stage.is_empty() {
            buffer.as_buffer().pack(range.start, &mut stage[..range.len()]);
        }
        let piece = match buffer.as_bytes_mut() {
            Some(bytes) => &mut bytes[range.clone()],
            None => &mut stage[..range.len()],
        };
        if let Some(parent) = parent {
            link.receive(parent, BufferMut::bytes(piece)).await?;
        }
        let (children, data) = (2 * place + 1..size.min(2 * place + 3), Buffer::bytes(piece));
        link.exchange(children.map(move |child| ((root + child) % size, data)), empty()).await?;
        if parent.is_some() && !stage.is_empty() {
            buffer.unpack(range.start, &stage[..range.len()]);
        }
    }
    Ok(())
}
