//! The collectives that only move data: each rank posts what it sends, a chunk at a time, and reads what it gets.

use std::ops::Range;

use super::memory::Label;
use super::rounds::{Rounds, Step};
use crate::collective::parts::{Parts, PartsMut};
use crate::datatype::{Buffer, BufferMut};

/// Shorter pieces cost more in hand-offs than they gain by overlapping.
const SHORTEST_PIECE: usize = 8 << 10;
/// Longer ones fall out of the nearest cache.
const LONGEST_PIECE: usize = 32 << 10;

/// What `range` covers of the first `len` bytes.
#[inline]
fn clip(range: &Range<usize>, len: usize) -> Range<usize> {
    range.start.min(len)..range.end.min(len)
}

impl Rounds<'_> {
    #[inline(always)]
    pub(super) fn label_of(&self, part: Buffer<'_>) -> Label {
        Label { heading: self.link.heading.typed(part), len: part.len() }
    }

    /// How much of `len` bytes to post at a time when the readers have nothing else to do: little enough that they
    /// copy while the writer does.
    #[inline]
    pub(super) fn piece(&self, len: usize) -> usize {
        let chunk = self.board.chunk();
        if self.link.context.engine().is_crowded() {
            chunk
        } else {
            (len / 8).clamp(SHORTEST_PIECE, LONGEST_PIECE).next_power_of_two().min(chunk)
        }
    }

    pub(super) fn broadcast(&mut self, root: usize, buffer: &mut BufferMut<'_>) -> Step {
        let (label, sends) = (self.label(buffer.len()), self.link.rank() == root);
        self.for_segments(label.len, self.piece(label.len), |this, range| {
            if this.posts() == 0 {
                let len = if sends { range.len() } else { 0 };
                this.post(label, len, |post, board| board.pack(buffer.as_buffer(), range.start, post))?;
            }
            if !sends {
                this.expect(root, label)?;
                buffer.unpack(range.start, this.board.data(root, range.len()));
            }
            Ok(())
        })
    }

    /// Collects all ranks' data at `root`, or without one at every rank. No rank's is longer than `longest`.
    pub(super) fn gather(
        &mut self,
        root: Option<usize>,
        send: Option<Buffer<'_>>,
        receive: &mut PartsMut<'_>,
        longest: usize,
    ) -> Step {
        let (link, rank, size) = (self.link, self.link.rank(), self.link.size());
        let (sends, receives) = (root != Some(rank), root.is_none_or(|root| root == rank));
        let step = if root.is_some() { self.piece(longest) } else { self.board.chunk() };
        self.for_segments(longest, step, |this, range| {
            if this.posts() == 0 {
                let own = send.unwrap_or_else(|| receive.get(rank, size));
                let ours = clip(&range, own.len());
                let len = if sends { ours.len() } else { 0 };
                this.post(this.label_of(own), len, |post, board| board.pack(own, ours.start, post))?;
                if let Some(send) = send.filter(|_| receives) {
                    copy_range(send, receive.get_mut(rank, size), range.clone());
                }
            }
            let sources = (1..if receives { size } else { 1 }).map(|distance| link.above(distance));
            for source in sources.clone() {
                this.expect(source, this.label_of(receive.get(source, size)))?;
            }
            for source in sources {
                let mut part = receive.get_mut(source, size);
                let theirs = clip(&range, part.len());
                part.unpack(theirs.start, this.board.data(source, theirs.len()));
            }
            Ok(())
        })
    }

    /// Posts the same range of the part for each other rank, in the order of their distance above this one.
    #[inline]
    fn deal<'b>(&mut self, label: Label, range: &Range<usize>, part: impl Fn(usize) -> Buffer<'b>) -> Step {
        let (link, len) = (self.link, range.len());
        self.post(label, len * (link.size() - 1), |post, board| {
            for distance in 1..link.size() {
                board.pack(part(link.above(distance)), range.start, &mut post[(distance - 1) * len..][..len]);
            }
        })
    }

    /// This rank's `len` bytes of what `source` has dealt.
    #[inline(always)]
    pub(super) fn dealt(&self, source: usize, len: usize) -> &[u8] {
        let (distance, all) = (self.link.below(source), len * (self.link.size() - 1));
        &self.board.data(source, all)[(distance - 1) * len..][..len]
    }

    /// How much of each part of `len` bytes is dealt at a time, in posts of up to `post` bytes.
    #[inline]
    fn share(&self, len: usize, post: usize) -> usize {
        let others = self.link.size() - 1;
        if len * others <= post { len } else { 1 << (post / others).ilog2() }
    }

    pub(super) fn scatter(
        &mut self,
        root: usize,
        send: &Parts<'_>,
        receive: &mut Option<BufferMut<'_>>,
    ) -> Step {
        let (rank, size) = (self.link.rank(), self.link.size());
        let label =
            self.label_of(receive.as_ref().map_or_else(|| send.get(rank, size), BufferMut::as_buffer));
        self.for_segments(label.len, self.share(label.len, self.piece(label.len * size)), |this, range| {
            if rank == root {
                this.deal(label, &range, |target| send.get(target, size))?;
            } else {
                if this.posts() == 0 {
                    this.post(label, 0, |_, _| {})?;
                }
                this.expect(root, label)?;
            }
            match receive {
                Some(receive) if rank == root => copy_range(send.get(rank, size), receive.reborrow(), range),
                Some(receive) => receive.unpack(range.start, this.dealt(root, range.len())),
                None => {}
            }
            Ok(())
        })
    }

    pub(super) fn all_to_all(&mut self, send: Option<&Parts<'_>>, receive: &mut PartsMut<'_>) -> Step {
        let (rank, size) = (self.link.rank(), self.link.size());
        let label = self.label_of(receive.get(rank, size));
        self.for_segments(label.len, self.share(label.len, self.board.chunk()), |this, range| {
            if this.posts() == 0 {
                let part =
                    |target| send.map_or_else(|| receive.get(target, size), |send| send.get(target, size));
                this.deal(label, &range, part)?;
                if let Some(send) = send {
                    copy_range(send.get(rank, size), receive.get_mut(rank, size), range.clone());
                }
            }
            this.expect_all(0..size, label)?;
            for distance in 1..size {
                let source = this.link.below(distance);
                receive.get_mut(source, size).unpack(range.start, this.dealt(source, range.len()));
            }
            Ok(())
        })
    }
}

/// Copies one of the consecutive ranges of a rank's own part, while the others' posts are on their way.
#[inline]
pub(super) fn copy_range(from: Buffer<'_>, mut to: BufferMut<'_>, range: Range<usize>) {
    match from.as_bytes() {
        Some(bytes) => {
            let range = clip(&range, bytes.len());
            to.unpack(range.start, &bytes[range]);
        }
        None if range.start == 0 => to.copy_from(from),
        None => {}
    }
}
