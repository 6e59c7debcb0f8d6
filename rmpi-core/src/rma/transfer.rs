//! Transfers in general: any datatype on either side, an origin in this rank's own part, and a piece at a time.

use std::ops::Range;

use super::contiguous::check_operands;
use super::epoch::{Epoch, Place, site_in};
use super::site::{Memory, Spread, Update};
use super::window::Handle;
use super::{STAGE_BYTES, ordering, pieces};
use crate::datatype::{Buffer, BufferMut, Layout};
use crate::ensure;
use crate::error::Result;
use crate::op::{Op, Operator};

/// Some consecutive elements of a datatype, without the memory that they lie in.
#[derive(Clone, Copy, Debug)]
pub struct Shape<'a> {
    /// How many.
    pub count: usize,
    /// Of what.
    pub layout: &'a Layout,
}

impl Shape<'_> {
    pub(super) fn span(self) -> Result<Range<isize>> {
        self.layout.span(self.count)
    }

    /// The packed bytes. Its span must have been found to exist.
    fn len(self) -> usize {
        self.count * self.layout.size()
    }

    /// Checks that `data` may be stored as the start of this shape, as a message may in a receive buffer.
    fn check_takes(self, call: &'static str, data: Self) -> Result<()> {
        let (from, to, len, room) = (data.layout, self.layout, data.len(), self.len());
        ensure!(len <= room, Truncate, "{call} moves {len} bytes to where there is room for {room}");
        let matches = from.is(to) || to.accepts(from.signature(data.count), len);
        ensure!(matches, Type, "{call} cannot move {from} to where {to} is expected");
        Ok(())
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

/// An origin that has been checked.
enum End<'a, B> {
    Private(B),
    Window(Spread<'a>),
}

impl<'a> End<'a, Buffer<'a>> {
    fn shape(&self) -> Shape<'a> {
        match self {
            Self::Private(buffer) => Shape { count: buffer.count(), layout: buffer.layout() },
            Self::Window(spread) => spread.shape,
        }
    }

    fn is_direct(&self) -> bool {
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
}

impl<'a> End<'a, BufferMut<'a>> {
    fn shape(&self) -> Shape<'a> {
        match self {
            Self::Private(buffer) => Shape { count: buffer.count(), layout: buffer.layout() },
            Self::Window(spread) => spread.shape,
        }
    }

    fn is_direct(&self) -> bool {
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
        match self {
            Self::Private(buffer) => buffer.unpack(range.start, stage),
            Self::Window(spread) => spread.write(range.start, stage)?,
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

/// The packed bytes that one call moves.
#[derive(Clone, Copy)]
struct Stint {
    from: usize,
    limit: usize,
}

impl<W: Handle> Epoch<W> {
    /// Carries out a transfer.
    ///
    /// # Errors
    /// Those of [every transfer](Self), and
    /// - `Truncate` or `Type` if the data would not fit where it goes, were it a message;
    /// - `Type` if elements that are written overlap, or an accumulate's sides are not of one primitive;
    /// - `Op` and `Count` as for [`update`](Self::update).
    pub fn transfer(&self, transfer: Transfer<'_>) -> Result<()> {
        self.transfer_piece(transfer, 0, usize::MAX).map(drop)
    }

    /// Carries out about `limit` packed bytes of a transfer, starting `from` 0 and then from what the last call
    /// returned, until that is nothing. The first call checks the whole transfer.
    pub fn transfer_piece(&self, transfer: Transfer<'_>, from: usize, limit: usize) -> Result<Option<usize>> {
        let (Transfer { place, shape, action }, stint) = (transfer, Stint { from, limit });
        ordering::before_read();
        ordering::before_write();
        match action {
            Action::Put(origin) => self.put(place, shape, self.end("put", origin)?, stint),
            Action::Get(origin) => self.get(place, shape, self.sink("get", origin, stint)?, stint),
            Action::Accumulate { op, operand, old } => {
                let operand = (op != Op::NoOp).then(|| self.end("accumulate", operand)).transpose()?;
                let old = old.map(|old| self.sink("accumulate", old, stint)).transpose()?;
                self.accumulate(place, shape, (op, operand, old), stint)
            }
        }
    }

    fn end<'a, B>(&'a self, call: &'static str, origin: Origin<'a, B>) -> Result<End<'a, B>> {
        let window = self.window();
        match origin {
            Origin::Buffer(buffer) => Ok(End::Private(buffer)),
            Origin::Own(displacement, shape) => {
                let place = Place { rank: window.queried(window.rank())?, displacement };
                Ok(End::Window(Spread {
                    site: site_in(window.own_part(), call, place, shape.span()?)?,
                    shape,
                }))
            }
        }
    }

    fn sink<'a>(
        &'a self,
        call: &'static str,
        origin: Origin<'a, BufferMut<'a>>,
        stint: Stint,
    ) -> Result<End<'a, BufferMut<'a>>> {
        let end = self.end(call, origin)?;
        if let End::Window(spread) = &end {
            stint.check_writable(spread.shape)?;
        }
        Ok(end)
    }

    /// The target's shape, whose span exists.
    fn target<'a>(
        &'a self,
        call: &'static str,
        given: Option<Shape<'a>>,
        origin: Shape<'_>,
    ) -> Result<Shape<'a>> {
        let (layout, len) = (self.window().element(), origin.len());
        let implied = || {
            let count = layout.count_in(len);
            ensure!(
                count.is_some(),
                Count,
                "{call} of {len} bytes is no whole number of the window's {layout}"
            );
            Ok(Shape { count: count.unwrap_or(0), layout })
        };
        given.map_or_else(implied, |shape| shape.span().map(|_| shape))
    }

    /// Runs `act` on the target and the stint's share of `len` packed bytes, in whole granules.
    fn visit(
        &self,
        (call, place, shape): (&'static str, Place, Shape<'_>),
        (len, granule): (usize, usize),
        Stint { from, limit }: Stint,
        act: impl FnOnce(Spread<'_>, Range<usize>) -> Result<()>,
    ) -> Result<Option<usize>> {
        ensure!(
            from <= len && from.is_multiple_of(granule),
            Arg,
            "{call} of {len} bytes cannot go on from {from}"
        );
        let Some(located) = self.locate(call, place, shape.span()?)? else { return Ok(None) };
        let end = len.min(from.saturating_add((limit - limit % granule).max(granule)));
        act(Spread { site: located.site(), shape }, from..end)?;
        Ok((end < len).then_some(end))
    }

    fn put(
        &self,
        place: Place,
        shape: Option<Shape<'_>>,
        source: End<'_, Buffer<'_>>,
        stint: Stint,
    ) -> Result<Option<usize>> {
        let shape = self.target("put", shape, source.shape())?;
        shape.check_takes("put", source.shape())?;
        self.visit(("put", place, shape), (source.shape().len(), 1), stint, |target, range| {
            stint.check_writable(shape)?;
            if matches!(source, End::Window(own) if copy_within(own, target, &range)) {
                return Ok(());
            }
            let mut stage = Vec::new();
            pieces(range, step(source.is_direct(), 1))
                .try_for_each(|piece| target.write(piece.start, source.bytes(piece, &mut stage)?))
        })
    }

    fn get<'a>(
        &self,
        place: Place,
        shape: Option<Shape<'_>>,
        mut sink: End<'a, BufferMut<'a>>,
        stint: Stint,
    ) -> Result<Option<usize>> {
        let shape = self.target("get", shape, sink.shape())?;
        sink.shape().check_takes("get", shape)?;
        self.visit(("get", place, shape), (shape.len(), 1), stint, |target, range| {
            if matches!(sink, End::Window(own) if copy_within(target, own, &range)) {
                return Ok(());
            }
            let mut stage = Vec::new();
            pieces(range, step(sink.is_direct(), 1)).try_for_each(|piece| {
                sink.fill(piece.clone(), &mut stage, |room| target.read(piece.start, room))
            })
        })
    }

    fn accumulate(
        &self,
        place: Place,
        shape: Option<Shape<'_>>,
        (op, operand, mut old): (Op, Option<End<'_, Buffer<'_>>>, Option<End<'_, BufferMut<'_>>>),
        stint: Stint,
    ) -> Result<Option<usize>> {
        const CALL: &str = "accumulate";
        let (given, fetched) = (operand.as_ref().map(|end| end.shape()), old.as_ref().map(|end| end.shape()));
        let nothing = Shape { count: 0, layout: self.window().element() };
        let shape = self.target(CALL, shape, given.or(fetched).unwrap_or(nothing))?;
        let (given_len, fetched_len) = (given.map_or(0, Shape::len), fetched.map(|_| shape.len()));
        check_operands(op, given_len, fetched_len)?;
        for (side, target) in given.iter().chain(&fetched).map(|side| (side.layout, shape.layout)) {
            let alike = side.primitive() == target.primitive() || side.size() == 0 || target.size() == 0;
            ensure!(alike, Type, "accumulate needs one primitive on all sides, but has {side} and {target}");
        }
        given.map_or(Ok(()), |given| shape.check_takes(CALL, given))?;
        fetched.map_or(Ok(()), |fetched| fetched.check_takes(CALL, shape))?;

        let least = match op {
            _ if shape.layout.size() == 0 => 1,
            Op::Replace | Op::NoOp => {
                shape.layout.primitive().map_or(shape.layout.size(), |primitive| primitive.size())
            }
            _ => Operator::from(op).bind(shape.layout)?.granule(),
        };
        let len = fetched_len.unwrap_or(given_len);
        ensure!(
            len.is_multiple_of(least),
            Count,
            "an operand of {len} bytes ends inside one of {op}'s values"
        );
        let granule = self.window().granule(least);
        let direct = operand.as_ref().is_none_or(|end| end.is_direct())
            && old.as_ref().is_none_or(|end| end.is_direct());
        self.visit((CALL, place, shape), (len, granule), stint, |target, range| {
            given.map_or(Ok(()), |_| stint.check_writable(shape))?;
            let (mut operand_stage, mut old_stage) = (Vec::new(), Vec::new());
            pieces(range, step(direct, granule)).try_for_each(|piece| {
                let operand = operand
                    .as_ref()
                    .map_or(Ok(&[][..]), |end| end.bytes(piece.clone(), &mut operand_stage))?;
                let update =
                    |old: Option<&mut [u8]>| target.update(piece.start, granule, Update { op, operand, old });
                match &mut old {
                    Some(old) => old.fill(piece.clone(), &mut old_stage, |room| update(Some(room))),
                    None => update(None),
                }
            })?;
            self.window.notify(place.rank, target.site.part);
            Ok(())
        })
    }
}

impl Stint {
    /// That may take memory for the whole span. So only the first piece checks, and after the range has been.
    fn check_writable(self, shape: Shape<'_>) -> Result<()> {
        if self.from == 0 { shape.layout.check_disjoint(shape.count) } else { Ok(()) }
    }
}

/// How many bytes go at a time.
fn step(direct: bool, granule: usize) -> usize {
    if direct { usize::MAX } else { STAGE_BYTES.next_multiple_of(granule) }
}
