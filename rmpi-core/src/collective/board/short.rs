//! The direct path of the commonest calls, for plain data that fits in a slot.
//!
//! It posts just what the general algorithm does, so that one takes over wherever this stops, and reports any error.
//! Its latency is little more than the hand-off of one cache line.

use super::fold::{Operands, Posted};
use super::memory::{INLINE, Label};
use super::rounds::Rounds;
use super::uneven;
use crate::collective::call::Collective;
use crate::collective::parts::{Parts, PartsMut};
use crate::collective::reduction::Reduction;
use crate::datatype::{Buffer, BufferMut, copy_bytes};

impl Rounds<'_> {
    /// Carries out a call that has not begun, if that takes no waiting and none of the user's code.
    #[inline(always)]
    pub(super) fn directly(&mut self, call: &mut Collective<'_>) -> Option<()> {
        let (rank, size) = (self.link.rank(), self.link.size());
        match call {
            Collective::Barrier => self.meet(0..size, self.label(0)).ok(),
            Collective::Broadcast { root, buffer } => self.broadcast_short(root.index(), buffer),
            Collective::AllGather { send: Some(send), receive: PartsMut::Even(receive) } => {
                self.gather_short(None, *send, receive)
            }
            Collective::Gather { root, send: Some(send), receive: PartsMut::Even(receive) } => {
                self.gather_short(Some(root.index()), *send, receive)
            }
            Collective::Scatter { root, send: Parts::Even(send), receive: Some(receive) } => {
                self.scatter_short(root.index(), *send, receive)
            }
            Collective::AllToAll { send: Some(Parts::Even(send)), receive: PartsMut::Even(receive) } => {
                self.all_to_all_short(*send, receive)
            }
            Collective::AllReduce(reduction) => self.fold_short(reduction, Operands::All(size), true),
            Collective::Reduce { root, reduction } => {
                let is_root = root.index() == rank;
                self.fold_short(reduction, Operands::All(if is_root { size } else { 0 }), !is_root)
            }
            Collective::Scan(reduction) => self.fold_short(reduction, Operands::Below(rank + 1), true),
            Collective::ExclusiveScan(reduction) => self.fold_short(reduction, Operands::Below(rank), true),
            Collective::Counted(counted) => self.count_directly(counted),
            call if uneven::takes(call) => self.swap_directly(call),
            _ => None,
        }?;
        self.end_call();
        Some(())
    }

    #[inline(always)]
    fn post_short(&mut self, label: Label, data: &[u8]) -> Option<()> {
        if data.len() > INLINE {
            return None;
        }
        self.post(
            label,
            data.len(),
            #[inline(always)]
            |post, _| copy_bytes(data, post),
        )
        .ok()
    }

    #[inline(always)]
    fn broadcast_short(&mut self, root: usize, buffer: &mut BufferMut<'_>) -> Option<()> {
        let bytes = buffer.as_bytes_mut().filter(|bytes| bytes.len() <= INLINE)?;
        let label = self.label(bytes.len());
        if self.link.rank() == root {
            return self.post_short(label, bytes);
        }
        self.post_short(label, &[])?;
        self.expect(root, label).ok()?;
        copy_bytes(self.board.data(root, label.len), bytes);
        Some(())
    }

    #[inline(always)]
    fn gather_short(
        &mut self,
        root: Option<usize>,
        send: Buffer<'_>,
        receive: &mut BufferMut<'_>,
    ) -> Option<()> {
        let (link, label, len) = (self.link, self.label_of(send), send.len());
        if root.is_some_and(|root| root != link.rank()) {
            return self.post_short(label, send.as_bytes()?);
        }
        let ours = send.as_bytes().filter(|_| send.layout().is(receive.layout()))?;
        let parts = receive.as_bytes_mut()?;
        self.post_short(label, ours)?;
        copy_bytes(ours, &mut parts[link.rank() * len..][..len]);
        for distance in 1..link.size() {
            let source = link.above(distance);
            self.expect(source, label).ok()?;
            copy_bytes(self.board.data(source, len), &mut parts[source * len..][..len]);
        }
        Some(())
    }

    /// Posts the part of `parts` for each other rank.
    #[inline(always)]
    fn deal_short(&mut self, label: Label, parts: &[u8]) -> Option<()> {
        let (link, len) = (self.link, label.len);
        let all = Some(len * (link.size() - 1)).filter(|&all| all <= INLINE)?;
        self.post(
            label,
            all,
            #[inline(always)]
            |post, _| {
                for distance in 1..link.size() {
                    copy_bytes(
                        &parts[link.above(distance) * len..],
                        &mut post[(distance - 1) * len..][..len],
                    );
                }
            },
        )
        .ok()
    }

    #[inline(always)]
    fn scatter_short(&mut self, root: usize, send: Buffer<'_>, receive: &mut BufferMut<'_>) -> Option<()> {
        let (link, label) = (self.link, self.label_of(receive.as_buffer()));
        let room =
            receive.as_bytes_mut().filter(|room| room.len().saturating_mul(link.size() - 1) <= INLINE)?;
        if link.rank() == root {
            let parts = send.as_bytes()?;
            return self.deal_short(label, parts).map(|()| copy_bytes(&parts[root * label.len..], room));
        }
        self.post_short(label, &[])?;
        self.expect(root, label).ok()?;
        copy_bytes(self.dealt(root, label.len), room);
        Some(())
    }

    #[inline(always)]
    fn all_to_all_short(&mut self, send: Buffer<'_>, receive: &mut BufferMut<'_>) -> Option<()> {
        let link = self.link;
        let label = self.label_of(receive.as_buffer().slice(0, receive.count() / link.size()));
        let (ours, parts, len) = (send.as_bytes()?, receive.as_bytes_mut()?, label.len);
        self.deal_short(label, ours)?;
        copy_bytes(&ours[link.rank() * len..], &mut parts[link.rank() * len..][..len]);
        for distance in 1..link.size() {
            let source = link.below(distance);
            self.expect(source, label).ok()?;
            copy_bytes(self.dealt(source, len), &mut parts[source * len..][..len]);
        }
        Some(())
    }

    /// Combines the operands that this rank wants. It posts its own if it `is_heard`.
    #[inline(always)]
    fn fold_short(
        &mut self,
        reduction: &mut Reduction<'_>,
        operands: Operands,
        is_heard: bool,
    ) -> Option<()> {
        let (rank, len) = (self.link.rank(), reduction.operand().len());
        let (label, mut stage) = (self.label(len), [0; INLINE]);
        let ours = stage.get_mut(..len).filter(|_| reduction.is_predefined())?;
        copy_bytes(reduction.operand().as_bytes()?, ours);
        let result = reduction.receive.as_bytes_mut()?;
        self.post_short(label, if is_heard { ours } else { &[] })?;
        self.expect_all(operands.ranks(), label).ok()?;
        if !operands.ranks().is_empty() {
            let posted = Posted { board: self.board, rank, operands, len, anchor: (0, 0) };
            posted.fold(&reduction.reducer, 0, ours, &mut result[..len]);
        }
        Some(())
    }
}
