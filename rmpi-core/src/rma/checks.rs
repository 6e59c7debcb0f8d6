//! Checking that the ends of a transfer fit each other, wherever its target is.

use super::epoch::{Place, site_in};
use super::ordering;
use super::site::Spread;
use super::transfer::{Action, Checked, Deed, End, Origin, Plot, Shape, Transfer};
use super::window::Window;
use crate::datatype::{Buffer, BufferMut, Primitive};
use crate::error::Result;
use crate::op::{Op, Operator};
use crate::{ensure, error};

impl Shape<'_> {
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

impl Window {
    /// Checks a transfer that is to go on `from` one of its packed bytes, and orders it after the thread's flushes.
    pub(super) fn check<'a>(&'a self, transfer: Transfer<'a>, from: usize) -> Result<Checked<'a>> {
        let Transfer { place, shape, action } = transfer;
        ordering::before_read();
        ordering::before_write();
        let plot = |call, deed, shape, len, granule| Plot { call, deed, place, shape, len, granule };
        let checked = match action {
            Action::Put(origin) => {
                let source = self.end("put", origin)?;
                let (given, shape) = (source.shape(), self.target("put", shape, source.shape())?);
                shape.check_takes("put", given)?;
                Checked {
                    plot: plot("put", Deed::Put, shape, given.len(), 1),
                    source: Some(source),
                    sink: None,
                }
            }
            Action::Get(origin) => {
                let sink = self.sink("get", origin, from)?;
                let shape = self.target("get", shape, sink.shape())?;
                sink.shape().check_takes("get", shape)?;
                Checked {
                    plot: plot("get", Deed::Get, shape, shape.len(), 1),
                    source: None,
                    sink: Some(sink),
                }
            }
            Action::Accumulate { op, operand, old } => {
                const CALL: &str = "accumulate";
                let source = (op != Op::NoOp).then(|| self.end(CALL, operand)).transpose()?;
                let sink = old.map(|old| self.sink(CALL, old, from)).transpose()?;
                let (given, fetched) =
                    (source.as_ref().map(|end| end.shape()), sink.as_ref().map(|end| end.shape()));
                let nothing = Shape { count: 0, layout: self.element() };
                let shape = self.target(CALL, shape, given.or(fetched).unwrap_or(nothing))?;
                let (len, least) = check_accumulate(op, shape, given, fetched)?;
                Checked {
                    plot: plot(CALL, Deed::Accumulate(op), shape, len, self.granule(least)),
                    source,
                    sink,
                }
            }
            Action::CompareAndSwap { primitive, operands, old } => {
                ensure!(shape.is_none(), Type, "compare-and-swap takes no datatype");
                check_swap(primitive, [operands.len() / 2, operands.len().div_ceil(2), old.len()])?;
                let shape = Shape { count: 1, layout: primitive.layout() };
                Checked {
                    plot: plot("compare-and-swap", Deed::CompareAndSwap, shape, old.len(), old.len()),
                    source: Some(End::Private(Buffer::bytes(operands))),
                    sink: Some(End::Private(BufferMut::bytes(old))),
                }
            }
        };
        let Plot { call, len, granule, .. } = checked.plot;
        let fits = from == len || from < len && from.is_multiple_of(granule);
        ensure!(fits, Arg, "{call} of {len} bytes cannot go on from {from}");
        Ok(checked)
    }

    fn end<'a, B>(&'a self, call: &'static str, origin: Origin<'a, B>) -> Result<End<'a, B>> {
        match origin {
            Origin::Buffer(buffer) => Ok(End::Private(buffer)),
            Origin::Own(displacement, shape) => {
                let place = Place { rank: self.queried(self.rank())?, displacement };
                Ok(End::Window(Spread { site: site_in(self.own_part(), call, place, shape.span()?)?, shape }))
            }
        }
    }

    fn sink<'a>(
        &'a self,
        call: &'static str,
        origin: Origin<'a, BufferMut<'a>>,
        from: usize,
    ) -> Result<End<'a, BufferMut<'a>>> {
        let end = self.end(call, origin)?;
        if let (End::Window(Spread { shape, .. }), 0) = (&end, from) {
            shape.layout.check_disjoint(shape.count)?;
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
        let (layout, len) = (self.element(), origin.len());
        let partial = || error!(Count, "{call} of {len} bytes is no whole number of the window's {layout}");
        let implied = || Ok(Shape { count: layout.count_in(len).ok_or_else(partial)?, layout });
        given.map_or_else(implied, |shape| shape.span().map(|_| shape))
    }

    /// The bytes that change together, in an accumulate whose operator works on `least` at a time.
    #[inline]
    pub(super) fn granule(&self, least: usize) -> usize {
        let element = self.element.size();
        if element > least && element.is_multiple_of(least) { element } else { least }
    }
}

/// Gives how many of the target's packed bytes take part, and how many the operator works on at a time.
fn check_accumulate(
    op: Op,
    shape: Shape<'_>,
    given: Option<Shape<'_>>,
    fetched: Option<Shape<'_>>,
) -> Result<(usize, usize)> {
    let (given_len, fetched_len) = (given.map_or(0, Shape::len), fetched.map(|_| shape.len()));
    check_operands(op, given_len, fetched_len)?;
    for (side, target) in given.iter().chain(&fetched).map(|side| (side.layout, shape.layout)) {
        let alike = side.primitive() == target.primitive() || side.size() == 0 || target.size() == 0;
        ensure!(alike, Type, "accumulate needs one primitive on all sides, but has {side} and {target}");
    }
    given.map_or(Ok(()), |given| shape.check_takes("accumulate", given))?;
    fetched.map_or(Ok(()), |fetched| fetched.check_takes("accumulate", shape))?;

    let least = match op {
        _ if shape.layout.size() == 0 => 1,
        Op::Replace | Op::NoOp => shape.layout.primitive().map_or(shape.layout.size(), Primitive::size),
        _ => Operator::from(op).bind(shape.layout)?.granule(),
    };
    let len = fetched_len.unwrap_or(given_len);
    ensure!(len.is_multiple_of(least), Count, "an operand of {len} bytes ends inside one of {op}'s values");
    Ok((len, least))
}

#[inline(always)]
pub(super) fn check_operands(op: Op, operand: usize, old: Option<usize>) -> Result<()> {
    match old {
        None => ensure!(op != Op::NoOp, Op, "the operator NoOp needs a call that fetches the old values"),
        Some(old) => ensure!(
            op == Op::NoOp || old == operand,
            Count,
            "an accumulate has an operand of {operand} bytes, but room for {old} bytes of old values"
        ),
    }
    Ok(())
}

/// Checks the type of a compare-and-swap, and the lengths of its three buffers.
#[inline(always)]
pub(super) fn check_swap(primitive: Primitive, [expected, new, old]: [usize; 3]) -> Result<()> {
    let is_exact = primitive.is_integer() || matches!(primitive, Primitive::Bool | Primitive::Byte);
    ensure!(is_exact, Type, "compare-and-swap is not defined on {primitive}");
    let size = primitive.size();
    let fits = expected == size && new == size && old == size;
    ensure!(fits, Count, "each buffer of a compare-and-swap must be one {primitive}");
    Ok(())
}
