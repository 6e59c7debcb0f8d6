//! The collectives that only move data: each rank posts what it sends, a chunk at a time, and reads what it gets.

use std::ops::Range;

use super::memory::Label;
use super::rounds::Rounds;
use crate::collective::parts::{Parts, PartsMut};
use crate::collective::reduction::segments;
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;

/// What `range` covers of the first `len` bytes.
#[inline]
fn clip(range: &Range<usize>, len: usize) -> Range<usize> {
    range.start.min(len)..range.end.min(len)
}

impl Rounds<'_> {
    #[inline]
    fn label_of(&self, part: Buffer<'_>) -> Label {
        Label { heading: self.link.heading.typed(part), len: part.len() }
    }

    #[inline]
    pub(super) async fn broadcast(&mut self, root: usize, buffer: &mut BufferMut<'_>) -> Result<()> {
        let (label, sends) = (self.label(buffer.len()), self.link.rank() == root);
        for range in segments(label.len, self.piece(label.len)) {
            let len = if sends { range.len() } else { 0 };
            self.make_room(len).await?;
            self.board.post(label, len, |post, _| buffer.as_buffer().pack(range.start, post));
            if !sends {
                buffer.unpack(range.start, self.read(root, label, range.len()).await?);
            }
        }
        Ok(())
    }

    /// How much of `len` bytes to post at a time when the readers have nothing else to do: little enough that they
    /// copy while the writer does.
    #[inline]
    fn piece(&self, len: usize) -> usize {
        let chunk = self.board.chunk();
        if self.link.context.engine().is_crowded() {
            chunk
        } else {
            (len / 8).max(2 << 10).next_power_of_two().min(chunk)
        }
    }

    /// Collects all ranks' data at `root`, or without one at every rank. No rank's is longer than `longest`.
    #[inline]
    pub(super) async fn gather(
        &mut self,
        root: Option<usize>,
        send: Option<Buffer<'_>>,
        receive: &mut PartsMut<'_>,
        longest: usize,
    ) -> Result<()> {
        let (rank, size) = (self.link.rank(), self.link.size());
        let (sends, receives) = (root != Some(rank), root.is_none_or(|root| root == rank));
        let label = self.label_of(send.unwrap_or_else(|| receive.get(rank, size)));
        for range in segments(longest, if root.is_some() { self.piece(longest) } else { self.board.chunk() })
        {
            let ours = clip(&range, label.len);
            let len = if sends { ours.len() } else { 0 };
            self.make_room(len).await?;
            let own = send.unwrap_or_else(|| receive.get(rank, size));
            self.board.post(label, len, |post, _| own.pack(ours.start, post));
            if !receives {
                continue;
            }
            if let Some(send) = send {
                copy_range(send, receive.get_mut(rank, size), ours);
            }
            for distance in 1..size {
                let source = self.link.above(distance);
                let mut part = receive.get_mut(source, size);
                let (label, theirs) = (self.label_of(part.as_buffer()), clip(&range, part.len()));
                part.unpack(theirs.start, self.read(source, label, theirs.len()).await?);
            }
        }
        Ok(())
    }

    /// Posts the same range of the part for each other rank, in the order of their distance above this one.
    #[inline]
    fn deal<'b>(&mut self, label: Label, range: &Range<usize>, part: impl Fn(usize) -> Buffer<'b>) {
        let (link, len) = (self.link, range.len());
        self.board.post(label, len * (link.size() - 1), |post, _| {
            for distance in 1..link.size() {
                part(link.above(distance)).pack(range.start, &mut post[(distance - 1) * len..][..len]);
            }
        });
    }

    /// This rank's `len` bytes of what `source` has dealt.
    #[inline]
    async fn dealt(&mut self, source: usize, label: Label, len: usize) -> Result<&[u8]> {
        let (distance, all) = (self.link.below(source), len * (self.link.size() - 1));
        Ok(&self.read(source, label, all).await?[(distance - 1) * len..][..len])
    }

    /// How much of each part of `len` bytes is dealt at a time, in posts of up to `post` bytes.
    #[inline]
    fn share(&self, len: usize, post: usize) -> usize {
        let others = self.link.size() - 1;
        if len * others <= post { len } else { 1 << (post / others).ilog2() }
    }

    #[inline]
    pub(super) async fn scatter(
        &mut self,
        root: usize,
        send: &Parts<'_>,
        receive: &mut Option<BufferMut<'_>>,
    ) -> Result<()> {
        let (rank, size) = (self.link.rank(), self.link.size());
        let label =
            self.label_of(receive.as_ref().map_or_else(|| send.get(rank, size), BufferMut::as_buffer));
        for range in segments(label.len, self.share(label.len, self.piece(label.len * size))) {
            self.make_room(if rank == root { range.len() * (size - 1) } else { 0 }).await?;
            if rank == root {
                self.deal(label, &range, |target| send.get(target, size));
            } else {
                self.board.post(label, 0, |_, _| {});
            }
            match receive {
                Some(receive) if rank == root => copy_range(send.get(rank, size), receive.reborrow(), range),
                Some(receive) => receive.unpack(range.start, self.dealt(root, label, range.len()).await?),
                None => {}
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) async fn all_to_all(
        &mut self,
        send: Option<&Parts<'_>>,
        receive: &mut PartsMut<'_>,
    ) -> Result<()> {
        let (rank, size) = (self.link.rank(), self.link.size());
        let label = self.label_of(receive.get(rank, size));
        for range in segments(label.len, self.share(label.len, self.board.chunk())) {
            self.make_room(range.len() * (size - 1)).await?;
            match send {
                Some(send) => {
                    self.deal(label, &range, |target| send.get(target, size));
                    copy_range(send.get(rank, size), receive.get_mut(rank, size), range.clone());
                }
                None => self.deal(label, &range, |target| receive.get(target, size)),
            }
            for distance in 1..size {
                let source = self.link.below(distance);
                let data = self.dealt(source, label, range.len()).await?;
                receive.get_mut(source, size).unpack(range.start, data);
            }
        }
        Ok(())
    }
}

/// Copies one of the consecutive ranges of a rank's own part, while the others' posts are on their way.
#[inline]
fn copy_range(from: Buffer<'_>, mut to: BufferMut<'_>, range: Range<usize>) {
    match from.as_bytes() {
        Some(bytes) => to.unpack(range.start, &bytes[range]),
        None if range.start == 0 => to.copy_from(from),
        None => {}
    }
}
