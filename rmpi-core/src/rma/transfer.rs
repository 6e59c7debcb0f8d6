//! Transfers in general: any datatype on either side, an origin in this rank's own part, and a piece at a time.

use std::borrow::Cow;
use std::ops::Range;

use super::epoch::{Epoch, Place};
use super::site::{Memory, Spread, Update};
use super::window::Handle;
use super::{STAGE_BYTES, pieces};
use crate::datatype::{Buffer, BufferMut, Layout, Primitive};
use crate::error::Result;
use crate::message::Procedure;
use crate::op::Op;

/// Some consecutive elements of a datatype, without the memory that they lie in.
#[derive(Clone, Copy, Debug)]
pub struct Shape<'a> {
    /// How many.
    pub count: usize,
    /// Of what.
    pub layout: &'a Layout,
}

impl Shape<'_> {
    #[inline]
    pub(super) fn span(self) -> Result<Range<isize>> {
        self.layout.span(self.count)
    }
}

/// The caller's end of a transfer.
#[derive(Debug)]
pub enum Origin<'a, B> {
    /// Memory of the program's.
    Buffer(B),
    /// Elements of this rank's own part, from this displacement on. The epoch need not include this rank.
    Own(isize, Shape<'a>),
}

/// What a transfer does.
#[derive(Debug)]
pub enum Action<'a> {
    /// Copies to the target.
    #[doc(alias("MPI_Put", "MPI_Rput"))]
    Put(Origin<'a, Buffer<'a>>),
    /// Copies from the target.
    #[doc(alias("MPI_Get", "MPI_Rget"))]
    Get(Origin<'a, BufferMut<'a>>),
    /// Atomically sets each of the target's values to `operand op value`.
    #[doc(alias("MPI_Accumulate", "MPI_Raccumulate", "MPI_Get_accumulate", "MPI_Rget_accumulate"))]
    Accumulate {
        /// The operator.
        op: Op,
        /// Its left operands, which [`Op::NoOp`] ignores.
        operand: Origin<'a, Buffer<'a>>,
        /// Where the previous values go.
        old: Option<Origin<'a, BufferMut<'a>>>,
    },
    /// What [`Epoch::compare_and_swap`] does. The target has no shape of its own.
    CompareAndSwap {
        /// The type of the value.
        primitive: Primitive,
        /// The expected value, and then the new one.
        operands: &'a [u8],
        /// Where the previous one goes.
        old: &'a mut [u8],
    },
}

/// One transfer.
#[derive(Debug)]
pub struct Transfer<'a> {
    /// The origin of the target's elements.
    pub place: Place,
    /// Those elements. Without it they are as many of the window's as the origin holds.
    pub shape: Option<Shape<'a>>,
    /// What happens to them.
    pub action: Action<'a>,
}

/// An [`Action`] without its buffers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Deed {
    Put,
    Get,
    Accumulate(Op),
    CompareAndSwap,
}

impl Deed {
    /// The bytes that it needs from its origin, for `len` of the target's.
    pub(super) fn operand_len(self, len: usize) -> usize {
        match self {
            Self::Get | Self::Accumulate(Op::NoOp) => 0,
            Self::Put | Self::Accumulate(_) => len,
            Self::CompareAndSwap => len.saturating_mul(2),
        }
    }
}

/// What a checked transfer does to its target.
#[derive(Clone, Copy)]
pub(super) struct Plot<'a> {
    pub(super) call: &'static str,
    pub(super) deed: Deed,
    pub(super) place: Place,
    /// Its span exists.
    pub(super) shape: Shape<'a>,
    /// How many of the shape's packed bytes take part.
    pub(super) len: usize,
    /// Pieces are multiples of this.
    pub(super) granule: usize,
}

impl Plot<'_> {
    pub(super) fn writes(self) -> bool {
        self.deed.operand_len(1) > 0
    }

    /// That may take memory for the whole span. So only the first piece checks, and after the range has been.
    pub(super) fn check_writable(self) -> Result<()> {
        if self.writes() { self.shape.layout.check_disjoint(self.shape.count) } else { Ok(()) }
    }
}

/// A transfer whose ends fit each other. Its target's rank and range have yet to be checked.
pub(super) struct Checked<'a> {
    pub(super) plot: Plot<'a>,
    pub(super) source: Option<End<'a, Buffer<'a>>>,
    pub(super) sink: Option<End<'a, BufferMut<'a>>>,
}

impl Checked<'_> {
    pub(super) fn fills_own_part(&self) -> bool {
        matches!(self.sink, Some(End::Window(_)))
    }
}

/// An origin that has been checked.
pub(super) enum End<'a, B> {
    Private(B),
    Window(Spread<'a>),
}

impl<'a> End<'a, Buffer<'a>> {
    pub(super) fn shape(&self) -> Shape<'a> {
        match self {
            Self::Private(buffer) => Shape { count: buffer.count(), layout: buffer.layout() },
            Self::Window(spread) => spread.shape,
        }
    }

    pub(super) fn is_direct(&self) -> bool {
        matches!(self, Self::Private(buffer) if buffer.layout().is_dense())
    }

    /// Some of the packed bytes, which are copied to `stage` unless the end is direct.
    fn bytes<'b>(&'b self, range: Range<usize>, stage: &'b mut Vec<u8>) -> Result<&'b [u8]> {
        if let Self::Private(buffer) = self
            && let Some(bytes) = buffer.as_bytes()
        {
            return Ok(&bytes[range]);
        }
        stage.resize(range.len(), 0);
        match self {
            Self::Private(buffer) => buffer.pack(range.start, stage),
            Self::Window(spread) => spread.read(range.start, stage)?,
        }
        Ok(stage)
    }

    /// The same, with a stage of their own.
    pub(super) fn packed(&self, range: Range<usize>) -> Result<Cow<'_, [u8]>> {
        if let Self::Private(buffer) = self
            && let Some(bytes) = buffer.as_bytes()
        {
            return Ok(bytes[range].into());
        }
        let mut stage = Vec::new();
        self.bytes(range, &mut stage)?;
        Ok(stage.into())
    }
}

impl<'a> End<'a, BufferMut<'a>> {
    pub(super) fn shape(&self) -> Shape<'a> {
        match self {
            Self::Private(buffer) => Shape { count: buffer.count(), layout: buffer.layout() },
            Self::Window(spread) => spread.shape,
        }
    }

    pub(super) fn is_direct(&self) -> bool {
        matches!(self, Self::Private(buffer) if buffer.layout().is_plain())
    }

    /// Lets `fill` give some of the packed bytes, by way of `stage` unless the end is direct.
    fn fill(
        &mut self,
        range: Range<usize>,
        stage: &mut Vec<u8>,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if let Self::Private(buffer) = self
            && let Some(bytes) = buffer.as_bytes_mut()
        {
            return fill(&mut bytes[range]);
        }
        stage.resize(range.len(), 0);
        fill(stage)?;
        self.store(range.start, stage)
    }

    pub(super) fn store(&mut self, offset: usize, packed: &[u8]) -> Result<()> {
        match self {
            Self::Private(buffer) => buffer.unpack(offset, packed),
            Self::Window(spread) => spread.write(offset, packed)?,
        }
        Ok(())
    }
}

/// Copies a range of packed bytes from one spread to another without a stage, if both are dense and mapped.
fn copy_within(from: Spread<'_>, to: Spread<'_>, range: &Range<usize>) -> bool {
    match [from, to].map(|spread| spread.dense(range.start, range.len())) {
        [Some(Memory::Mapped(from)), Some(Memory::Mapped(to))] => to.copy_from(from),
        _ => return false,
    }
    true
}

impl<W: Handle> Epoch<W> {
    /// Carries out a transfer.
    ///
    /// # Errors
    /// Those of [every transfer](Self), and
    /// - `Truncate` or `Type` if the data would not fit where it goes, were it a message;
    /// - `Type` if elements that are written overlap, or an accumulate's sides are not of one primitive;
    /// - `Op` and `Count` as for [`update`](Self::update).
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn transfer(&self, mut transfer: Transfer<'_>) -> Result<()> {
        match self.transfer_directly(&mut transfer) {
            Some(outcome) => outcome,
            None => self.transfer_generally(transfer),
        }
    }

    #[inline(never)]
    #[track_caller]
    pub(super) fn transfer_generally(&self, transfer: Transfer<'_>) -> Result<()> {
        self.perform(self.window.check(transfer, 0)?)
    }

    /// Fails as [`transfer`](Self::transfer) would, and moves nothing.
    #[track_caller]
    pub fn rehearse(&self, transfer: Transfer<'_>) -> Result<()> {
        let plot = self.window.check(transfer, 0)?.plot;
        if self.window.is_far(plot.place.rank) {
            return self.route(plot)?.map_or(Ok(()), |route| Procedure::new(route.vet(true)).wait());
        }
        self.locate(plot.call, plot.place, plot.shape.span()?)?.map_or(Ok(()), |_| plot.check_writable())
    }

    #[track_caller]
    pub(super) fn perform(&self, checked: Checked<'_>) -> Result<()> {
        if self.window.is_far(checked.plot.place.rank) {
            return self.transfer_far(checked);
        }
        self.carry_out(checked, 0, usize::MAX).map(drop)
    }

    /// Carries out about `limit` packed bytes of a transfer to this node. Gives where to go on `from`, if anywhere.
    #[track_caller]
    pub(super) fn carry_out(&self, checked: Checked<'_>, from: usize, limit: usize) -> Result<Option<usize>> {
        let Checked { plot: plot @ Plot { call, deed, place, shape, len, granule }, source, mut sink } =
            checked;
        let Some(located) = self.locate(call, place, shape.span()?)? else { return Ok(None) };
        if from == 0 {
            plot.check_writable()?;
        }
        let end = len.min(from.saturating_add((limit - limit % granule).max(granule)));
        let (target, range) = (Spread { site: located.site(), shape }, from..end);
        let is_copied = match (deed, &source, &sink) {
            (Deed::Put, Some(End::Window(own)), _) => copy_within(*own, target, &range),
            (Deed::Get, _, Some(End::Window(own))) => copy_within(target, *own, &range),
            _ => false,
        };
        let is_direct = source.as_ref().is_none_or(|end| end.is_direct())
            && sink.as_ref().is_none_or(|end| end.is_direct());
        let step = if is_direct { usize::MAX } else { STAGE_BYTES.next_multiple_of(granule) };
        let (mut source_stage, mut sink_stage) = (Vec::new(), Vec::new());
        for piece in pieces(if is_copied { 0..0 } else { range }, step) {
            let (at, given) = (piece.start, piece.start..piece.start + deed.operand_len(piece.len()));
            let operand = source.as_ref().map_or(Ok(&[][..]), |end| end.bytes(given, &mut source_stage))?;
            let act = |old: Option<&mut [u8]>| target.act(deed, (at, granule, shape.layout), operand, old);
            match &mut sink {
                Some(sink) => sink.fill(piece, &mut sink_stage, |room| act(Some(room)))?,
                None => act(None)?,
            }
        }
        if !matches!(deed, Deed::Put | Deed::Get) {
            self.window.parts.notify(place.rank, target.site.part);
        }
        Ok((end < len).then_some(end))
    }
}

impl Spread<'_> {
    /// Does a deed to packed bytes from `offset` on. It is what every origin's transfers come to, near or far. The
    /// buffers have the lengths that the deed needs, and the rest is as for [`update`](Self::update).
    pub(super) fn act(
        self,
        deed: Deed,
        (offset, granule, values): (usize, usize, &Layout),
        operand: &[u8],
        old: Option<&mut [u8]>,
    ) -> Result<()> {
        match deed {
            Deed::Put => self.write(offset, operand),
            Deed::Get => self.read(offset, old.unwrap_or_default()),
            Deed::Accumulate(op) => self.update(offset, granule, values, Update { op, operand, old }),
            Deed::CompareAndSwap => {
                let old = old.unwrap_or_default();
                self.site.compare_and_swap(operand.split_at(old.len()).into(), old).map(drop)
            }
        }
    }
}
