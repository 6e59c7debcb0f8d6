//! Transfers of adjacent bytes.
//!
//! These are inlined into their callers, where constant lengths and operators leave a few instructions. Whatever is
//! not a mapped part that is open already, and every error, goes through one call that is not.

use super::checks::{check_operands, check_swap};
use super::epoch::{Epoch, Place};
use super::ordering;
use super::site::{Site, Spread, Update};
use super::transfer::{Action, Deed, Origin, Shape, Transfer};
use super::window::Handle;
use crate::datatype::{Buffer, BufferMut, Primitive};
use crate::ensure;
use crate::error::Result;
use crate::op::Op;

/// The bytes of the largest primitive.
const LARGEST: usize = 16;

/// Evaluates `$act` with the site of `$len` bytes at `$place`, if there are any. It is compiled twice, so that the
/// usual case knows that its memory is mapped. For a rank on another node it evaluates `$far` instead.
macro_rules! at {
    ($epoch:expr, $call:expr, $place:expr, $len:expr, $far:expr, |$site:ident| $act:expr) => {
        if let Some($site) = $epoch.direct($place, $len) {
            $act
        } else if $epoch.window.is_far($place.rank) {
            $far
        } else if let Some(located) = $epoch.locate($call, $place, 0..$len.cast_signed())? {
            let $site = located.site();
            $act
        } else {
            Ok(())
        }
    };
}

impl<W: Handle> Epoch<W> {
    /// Copies `bytes` to `place`.
    #[inline(always)]
    #[track_caller]
    pub fn write(&self, place: Place, bytes: &[u8]) -> Result<()> {
        ordering::before_write();
        at!(self, "put", place, bytes.len(), self.write_far(place, bytes), |site| site.memory.write(bytes))
    }

    /// Fills `out` from `place`.
    #[inline(always)]
    #[track_caller]
    pub fn read(&self, place: Place, out: &mut [u8]) -> Result<()> {
        ordering::before_read();
        at!(self, "get", place, out.len(), self.read_far(place, out), |site| site.memory.read(out))
    }

    /// Atomically sets each `primitive` at `place` to `operand op value`, after copying it to `old`.
    /// With [`Op::NoOp`] the operand is ignored.
    ///
    /// # Errors
    /// Also `Op` if the operator is not defined on the primitive, or is `NoOp` with no `old`, and `Count` unless
    /// both buffers are the same whole number of primitives.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Fetch_and_op")]
    pub fn update(
        &self,
        place: Place,
        op: Op,
        primitive: Primitive,
        operand: &[u8],
        old: Option<&mut [u8]>,
    ) -> Result<()> {
        check_operands(op, operand.len(), old.as_ref().map(|old| old.len()))?;
        ensure!(
            op.apply_bytes(primitive, &[], &mut []),
            Op,
            "the operator {op} is not defined on {primitive}"
        );
        ordering::before_update();
        let update = Update { op, operand, old };
        if update.len() == primitive.size() {
            at!(
                self,
                "accumulate",
                place,
                primitive.size(),
                self.update_one_far(place, primitive, update),
                |site| self.update_one(place, site, primitive, update)
            )
        } else {
            self.update_many(place, primitive, op, operand, update.old)
        }
    }

    #[inline(always)]
    fn update_one(
        &self,
        place: Place,
        site: Site<'_>,
        primitive: Primitive,
        update: Update<'_>,
    ) -> Result<()> {
        let (Update { op, operand, old }, mut room) = (update, [0; LARGEST]);
        let (value, held) = (&mut room[..primitive.size()], site.hold(0, primitive.size()));
        site.memory.read(value)?;
        if let Some(old) = old {
            old.copy_from_slice(value);
        }
        if op != Op::NoOp && op.apply_bytes(primitive, operand, value) {
            site.memory.write(value)?;
            drop(held);
            self.window.parts.notify(place.rank, site.part);
        }
        Ok(())
    }

    #[inline(never)]
    #[track_caller]
    fn update_many(
        &self,
        place: Place,
        primitive: Primitive,
        op: Op,
        operand: &[u8],
        old: Option<&mut [u8]>,
    ) -> Result<()> {
        let update = Update { op, operand, old };
        let (len, granule) = (update.len(), self.window.granule(primitive.size()));
        ensure!(
            len.is_multiple_of(primitive.size()),
            Count,
            "{len} bytes are no whole number of {primitive}"
        );
        let shape = Shape { count: len / primitive.size(), layout: primitive.layout() };
        at!(
            self,
            "accumulate",
            place,
            len,
            self.update_far(place, op, primitive, operand, update.old),
            |site| {
                Spread { site, shape }
                    .update(0, granule, shape.layout, update)
                    .map(|()| self.window.parts.notify(place.rank, site.part))
            }
        )
    }

    /// Atomically copies the `primitive` at `place` to `old`, and replaces it with `new` if it equals `expected`.
    ///
    /// # Errors
    /// Also `Type` unless it is an integer, a `bool` or a byte, and `Count` unless each buffer holds one.
    #[inline(always)]
    #[track_caller]
    #[doc(alias = "MPI_Compare_and_swap")]
    pub fn compare_and_swap(
        &self,
        place: Place,
        primitive: Primitive,
        [expected, new]: [&[u8]; 2],
        old: &mut [u8],
    ) -> Result<()> {
        check_swap(primitive, [expected.len(), new.len(), old.len()])?;
        ordering::before_update();
        at!(
            self,
            "compare-and-swap",
            place,
            primitive.size(),
            self.swap_far(place, primitive, [expected, new], old),
            |site| {
                if site.compare_and_swap([expected, new], old)? {
                    self.window.parts.notify(place.rank, site.part);
                }
                Ok(())
            }
        )
    }
}

/// The same calls in the general form, which is what reaches another node.
impl<W: Handle> Epoch<W> {
    #[track_caller]
    fn transfer_all(&self, place: Place, primitive: Primitive, len: usize, action: Action<'_>) -> Result<()> {
        let shape = Some(Shape { count: len / primitive.size(), layout: primitive.layout() });
        self.transfer_generally(Transfer { place, shape, action })
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn write_far(&self, place: Place, bytes: &[u8]) -> Result<()> {
        self.transfer_all(
            place,
            Primitive::Byte,
            bytes.len(),
            Action::Put(Origin::Buffer(Buffer::bytes(bytes))),
        )
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn read_far(&self, place: Place, out: &mut [u8]) -> Result<()> {
        self.transfer_all(
            place,
            Primitive::Byte,
            out.len(),
            Action::Get(Origin::Buffer(BufferMut::bytes(out))),
        )
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn update_far(
        &self,
        place: Place,
        op: Op,
        primitive: Primitive,
        operand: &[u8],
        old: Option<&mut [u8]>,
    ) -> Result<()> {
        let len = old.as_ref().map_or(operand.len(), |old| old.len());
        let (layout, size) = (primitive.layout(), primitive.size());
        let operand = Origin::Buffer(Buffer::within(operand, 0, operand.len() / size, layout)?);
        let old =
            old.map(|old| BufferMut::within(old, 0, len / size, layout).map(Origin::Buffer)).transpose()?;
        self.transfer_all(place, primitive, len, Action::Accumulate { op, operand, old })
    }

    /// It passes on copies, so that the caller's values need no address and stay in registers.
    #[inline(always)]
    #[track_caller]
    fn update_one_far(&self, place: Place, primitive: Primitive, update: Update<'_>) -> Result<()> {
        let (Update { op, operand, old }, size) = (update, primitive.size());
        let ([given, fetched], len) = (&mut [[0; LARGEST]; 2], Deed::Accumulate(op).operand_len(size));
        given[..len].copy_from_slice(&operand[..len]);
        self.update_far(place, op, primitive, &given[..len], old.is_some().then_some(&mut fetched[..size]))?;
        old.into_iter().for_each(|old| old.copy_from_slice(&fetched[..size]));
        Ok(())
    }

    /// So does this.
    #[inline(always)]
    #[track_caller]
    fn swap_far(
        &self,
        place: Place,
        primitive: Primitive,
        [expected, new]: [&[u8]; 2],
        old: &mut [u8],
    ) -> Result<()> {
        let (size, mut operands, mut fetched) = (primitive.size(), [0; 2 * LARGEST], [0; LARGEST]);
        operands[..size].copy_from_slice(expected);
        operands[size..2 * size].copy_from_slice(new);
        let action =
            Action::CompareAndSwap { primitive, operands: &operands[..2 * size], old: &mut fetched[..size] };
        self.transfer_generally(Transfer { place, shape: None, action })?;
        old.copy_from_slice(&fetched[..size]);
        Ok(())
    }
}
