//! The direct path of transfers that have a datatype or start in this rank's own part.
//!
//! It takes those whose ends plainly fit each other, to a mapped part that is open already. It is inlined, so that
//! only the code for the caller's kind of transfer remains. Whatever it leaves, the general path does or refuses.

use super::epoch::{Epoch, Place};
use super::ordering;
use super::site::{Memory, Spread, Update};
use super::transfer::{Action, Origin, Shape, Transfer};
use super::view::View;
use super::window::Handle;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::op::Op;

/// A scattered source of up to this many bytes is packed on the stack.
const SHORT: usize = 512;

impl<W: Handle> Epoch<W> {
    /// The outcome of a transfer, if this path takes it.
    #[inline(always)]
    pub(super) fn transfer_directly(&self, transfer: &mut Transfer<'_>) -> Option<Result<()>> {
        let (place, shape) = (transfer.place, transfer.shape);
        ordering::before_read();
        ordering::before_write();
        match &mut transfer.action {
            Action::Put(Origin::Buffer(source)) => {
                let target = self.matching(place, shape, shape_of(*source))?;
                if let Some(bytes) = source.as_bytes() {
                    return Some(target.write(0, bytes));
                }
                let mut stage = [0; SHORT];
                let packed = stage.get_mut(..source.len())?;
                source.pack(0, packed);
                Some(target.write(0, packed))
            }
            Action::Get(Origin::Buffer(sink)) => {
                let target =
                    self.matching(place, shape, Shape { count: sink.count(), layout: sink.layout() })?;
                Some(target.read(0, sink.as_bytes_mut()?))
            }
            &mut Action::Put(Origin::Own(at, own)) => {
                self.both_dense(place, shape, at, own).map(|(target, own)| target.copy_from(own)).map(Ok)
            }
            &mut Action::Get(Origin::Own(at, own)) => {
                self.both_dense(place, shape, at, own).map(|(target, own)| own.copy_from(target)).map(Ok)
            }
            &mut Action::Accumulate { op, operand: Origin::Buffer(operand), old: None } => {
                let target = self.matching(place, shape, shape_of(operand))?;
                let (layout, operand) = (target.shape.layout, operand.as_bytes()?);
                let primitive =
                    layout.primitive().filter(|&it| op != Op::NoOp && op.apply_bytes(it, &[], &mut []))?;
                let outcome = target.update(
                    0,
                    self.window.granule(primitive.size()),
                    layout,
                    Update { op, operand, old: None },
                );
                self.window.parts.notify(place.rank, target.site.part);
                Some(outcome)
            }
            _ => None,
        }
    }

    /// The target, if it has just what an origin of this shape has, and its elements share no byte.
    #[inline(always)]
    fn matching<'a>(
        &'a self,
        place: Place,
        shape: Option<Shape<'a>>,
        origin: Shape<'a>,
    ) -> Option<Spread<'a>> {
        let len = origin.count.checked_mul(origin.layout.size()).filter(|&len| len > 0)?;
        let element = self.window.element();
        let shape = match shape {
            Some(shape) => shape,
            None if element.is(origin.layout) => origin,
            None => Shape { count: element.count_in(len)?, layout: element },
        };
        let (ours, theirs) = (origin.layout, shape.layout);
        let is_alike =
            ours.is(theirs) || ours.primitive().is_some() && ours.primitive() == theirs.primitive();
        let span =
            theirs.simple_span(shape.count).filter(|_| is_alike && shape.count * theirs.size() == len)?;
        let site = self.direct(place, span.end)?.slice(span.start, span.len())?;
        Some(Spread { site, shape })
    }

    /// The bytes of the target and those of the own part, if neither has gaps.
    #[inline(always)]
    fn both_dense<'a>(
        &'a self,
        place: Place,
        shape: Option<Shape<'a>>,
        at: isize,
        own: Shape<'a>,
    ) -> Option<(View<'a>, View<'a>)> {
        let target = self.matching(place, shape, own).filter(|_| own.layout.is_dense())?;
        let (part, len) = (self.window.own_part(), own.count * own.layout.size());
        let Memory::Mapped(target) = target.dense(0, len)? else { return None };
        Some((target, part.mapped().slice(usize::try_from(at).ok()?.checked_mul(part.unit)?, len)?))
    }
}

#[inline(always)]
fn shape_of(buffer: Buffer<'_>) -> Shape<'_> {
    Shape { count: buffer.count(), layout: buffer.layout() }
}
