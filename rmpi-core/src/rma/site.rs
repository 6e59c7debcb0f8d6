//! The bytes that one checked access covers, and what can be done to them wherever they are.

use std::ops::Range;

use smallvec::SmallVec;

use super::Shape;
use super::part::Part;
use super::stripes::Held;
use super::view::View;
use crate::datatype::{Layout, Primitive};
use crate::error::Result;
use crate::op::{Op, Operator};
use crate::os::foreign::Foreign;

/// How some bytes of a window are reached.
#[derive(Clone, Copy, Debug)]
pub(super) enum Memory<'a> {
    Mapped(View<'a>),
    Foreign(Foreign),
}

impl Memory<'_> {
    #[inline(always)]
    pub(super) fn slice(self, offset: usize, len: usize) -> Option<Self> {
        match self {
            Self::Mapped(view) => view.slice(offset, len).map(Self::Mapped),
            Self::Foreign(foreign) => foreign.slice(offset, len).map(Self::Foreign),
        }
    }

    #[inline(always)]
    pub(super) fn read(self, out: &mut [u8]) -> Result<()> {
        match self {
            Self::Mapped(view) => view.read(out),
            Self::Foreign(foreign) => foreign.read(std::slice::from_ref(&(0..out.len())), out)?,
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn write(self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Mapped(view) => view.write(bytes),
            Self::Foreign(foreign) => foreign.write(std::slice::from_ref(&(0..bytes.len())), bytes)?,
        }
        Ok(())
    }
}

/// The span of one access.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) memory: Memory<'a>,
    pub(super) part: &'a Part,
    /// Where it starts, in the terms by which all origins choose stripes.
    pub(super) position: usize,
}

impl<'a> Site<'a> {
    /// Keeps other accumulates from `len` of its bytes.
    #[inline(always)]
    pub(super) fn hold(self, offset: usize, len: usize) -> Held<'a> {
        self.part.stripes().hold(self.position + offset, len)
    }

    /// `len` of its bytes, if they are all inside.
    #[inline(always)]
    pub(super) fn slice(self, offset: usize, len: usize) -> Option<Self> {
        Some(Self { memory: self.memory.slice(offset, len)?, position: self.position + offset, ..self })
    }

    /// Atomically copies its bytes to `old`, and replaces them if they are as expected. Returns whether it has.
    #[inline(always)]
    pub(super) fn compare_and_swap(self, [expected, new]: [&[u8]; 2], old: &mut [u8]) -> Result<bool> {
        let _held = self.hold(0, old.len());
        self.memory.read(old)?;
        if old != expected {
            return Ok(false);
        }
        self.memory.write(new).map(|()| true)
    }
}

/// An accumulate on some packed bytes.
pub(super) struct Update<'a> {
    pub(super) op: Op,
    /// Ignored by `NoOp`.
    pub(super) operand: &'a [u8],
    /// Gets the previous values.
    pub(super) old: Option<&'a mut [u8]>,
}

impl Update<'_> {
    /// The number of packed bytes. Where operand and result both count, they have been found equally long.
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.old.as_ref().map_or(self.operand.len(), |old| old.len())
    }
}

/// A site, and the shape whose span it is. Offsets count that shape's packed bytes.
#[derive(Clone, Copy)]
pub(super) struct Spread<'a> {
    pub(super) site: Site<'a>,
    pub(super) shape: Shape<'a>,
}

impl<'a> Spread<'a> {
    /// The memory that holds some packed bytes, if it holds them as they are.
    #[inline]
    pub(super) fn dense(self, offset: usize, len: usize) -> Option<Memory<'a>> {
        self.site.memory.slice(offset, len).filter(|_| self.shape.layout.is_dense())
    }

    fn runs(self, offset: usize, len: usize) -> Result<Vec<Range<usize>>> {
        let (start, mut runs) = (self.shape.span()?.start, Vec::new());
        self.shape.layout.for_each_run(self.shape.count, offset, len, |at, len| {
            runs.push(at.abs_diff(start)..at.abs_diff(start) + len);
        });
        Ok(runs)
    }

    #[inline]
    pub(super) fn read(self, offset: usize, packed: &mut [u8]) -> Result<()> {
        match (self.dense(offset, packed.len()), self.site.memory) {
            (Some(memory), _) => memory.read(packed)?,
            (_, Memory::Mapped(view)) => view.gather(self.shape, offset, packed),
            (_, Memory::Foreign(foreign)) => foreign.read(&self.runs(offset, packed.len())?, packed)?,
        }
        Ok(())
    }

    #[inline]
    pub(super) fn write(self, offset: usize, packed: &[u8]) -> Result<()> {
        match (self.dense(offset, packed.len()), self.site.memory) {
            (Some(memory), _) => memory.write(packed)?,
            (_, Memory::Mapped(view)) => view.scatter(self.shape, offset, packed),
            (_, Memory::Foreign(foreign)) => foreign.write(&self.runs(offset, packed.len())?, packed)?,
        }
        Ok(())
    }

    /// Carries out a checked update from `offset` on, of bytes that consist of what `values` does. Each `granule` of
    /// them changes atomically.
    #[inline]
    pub(super) fn update(
        self,
        offset: usize,
        granule: usize,
        values: &Layout,
        update: Update<'_>,
    ) -> Result<()> {
        let primitive = values.primitive().filter(|_| !matches!(update.op, Op::MinLoc | Op::MaxLoc));
        match (self.dense(offset, update.len()), primitive) {
            (Some(Memory::Mapped(view)), Some(primitive)) => {
                self.update_in_place(view, offset, primitive, granule, update);
                Ok(())
            }
            _ => self.update_by_copy(offset, granule, values, update),
        }
    }

    #[inline]
    fn update_in_place(
        self,
        view: View<'_>,
        offset: usize,
        primitive: Primitive,
        granule: usize,
        Update { op, operand, mut old }: Update<'_>,
    ) {
        let (Site { part, position, .. }, mut start) = (self.site, 0);
        while start < view.len() {
            let (left, rest) = (view.len() - start, part.stripes().rest(position + offset + start));
            let len = if left <= rest { left } else { left.min(rest.next_multiple_of(granule)) };
            let (piece, range) = (view.slice(start, len).expect("a piece is inside"), start..start + len);
            let _held = self.site.hold(offset + start, len);
            if let Some(old) = &mut old {
                piece.read(&mut old[range.clone()]);
            }
            match op {
                Op::NoOp => {}
                Op::Replace => piece.write(&operand[range]),
                _ => piece.fold(op, primitive, &operand[range]),
            }
            start += len;
        }
    }

    #[inline(never)]
    fn update_by_copy(
        self,
        offset: usize,
        granule: usize,
        values: &Layout,
        mut update: Update<'_>,
    ) -> Result<()> {
        let (op, total, span) = (update.op, update.len(), self.shape.span()?.len());
        let reducer = op.is_commutative().then(|| Operator::from(op).bind(values)).transpose()?;
        let mut stage =
            SmallVec::<[u8; 256]>::from_elem(0, total.min(super::STAGE_BYTES.next_multiple_of(granule)));
        for range in super::pieces(0..total, stage.len()) {
            let (values, at) = (&mut stage[..range.len()], offset + range.start);
            let _held = if self.shape.layout.is_dense() {
                self.site.hold(at, range.len())
            } else {
                self.site.hold(0, span)
            };
            self.read(at, values)?;
            if let Some(old) = &mut update.old {
                old[range.clone()].copy_from_slice(values);
            }
            match &reducer {
                None if op == Op::NoOp => {}
                None => self.write(at, &update.operand[range])?,
                Some(reducer) => {
                    reducer.fold(&update.operand[range], values);
                    self.write(at, values)?;
                }
            }
        }
        Ok(())
    }
}
