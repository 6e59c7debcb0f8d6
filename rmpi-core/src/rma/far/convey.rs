//! Cutting a transfer to another node into pieces, and the ways to wait for them.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::order::{Access, INLINE_BYTES, Stretch};
use super::parcel::Room;
use super::{Errand, Far, runs};
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::ids::Rank;
use crate::message::{Pending, Procedure};
use crate::rma::epoch::position_in;
use crate::rma::transfer::{Checked, Deed, End, Plot};
use crate::rma::{Action, Epoch, Handle, PIECE_BYTES, Place, Shape, Transfer, Window, pieces};

/// A piece that the origin need not copy. Asking for the next then costs a twentieth of the time that one takes, and
/// the target's other origins wait for less than a millisecond.
const LENT_PIECE_BYTES: usize = 1 << 20;
/// A piece that is scattered at its target, where each byte may be a run.
const SCATTERED_PIECE_BYTES: usize = 64 << 10;
/// How many pieces that had to be copied are under way at a time.
const DEPTH: usize = 4;

/// How fast a transfer's orders are given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::rma) enum Pace {
    /// All before it first waits.
    AtOnce,
    /// With a bound on the bytes that it holds copies of.
    Bounded,
}

/// Where a checked transfer goes.
#[derive(Clone, Copy)]
pub(in crate::rma) struct Route<'a> {
    far: &'a Arc<Far>,
    plot: Plot<'a>,
    span: Stretch,
    /// Whether only the target knows if the span exists.
    is_unchecked: bool,
}

impl Window {
    /// Whether a rank of the window is on another node.
    #[inline(always)]
    pub fn is_far(&self, rank: Rank) -> bool {
        self.far.is_some() && self.parts.get(rank.index()).is_some_and(|part| part.is_far)
    }

    /// Checks the range of a transfer to another node, as far as it can. Nothing if there are no bytes to access.
    pub(in crate::rma) fn route<'a>(&'a self, plot: Plot<'a>) -> Result<Option<Route<'a>>> {
        let (Plot { call, place, .. }, span) = (plot, plot.shape.span()?);
        let Some(far) = self.far.as_ref().filter(|_| !span.is_empty()) else { return Ok(None) };
        far.check_served()?;
        let (len, is_unchecked) = (span.len(), self.attachments.is_some());
        let start = if is_unchecked {
            place.displacement.wrapping_add(span.start).cast_unsigned()
        } else {
            position_in(self.part(call, place.rank)?, call, place, span)?
        };
        Ok(Some(Route { far, plot, span: Stretch { start, len }, is_unchecked }))
    }
}

impl Route<'_> {
    fn order<'a>(self, access: Access, bodies: [Cow<'a, [u8]>; 2], sink: Option<Room<'a>>) -> Errand<'a> {
        self.far.order((self.plot.call, self.plot.place.rank, self.is_unchecked), access, bodies, sink)
    }

    /// Asks the target about the span, if need be.
    fn probe(self) -> Option<Errand<'static>> {
        let nothing = Access::new(Deed::Put, self.plot.shape.layout, self.span);
        self.is_unchecked.then(|| self.order(nothing, Default::default(), None))
    }

    /// The probe that must precede [`Plot::check_writable`], which may take memory for the whole span.
    fn probe_if_scattered(self) -> Option<Errand<'static>> {
        if self.plot.writes() && !self.plot.shape.layout.is_dense() { self.probe() } else { None }
    }

    /// Makes the checks that are left before the first piece. A `thorough` one leaves none to the target.
    pub(in crate::rma) async fn vet(self, thorough: bool) -> Result<()> {
        if let Some(probe) = if thorough { self.probe() } else { self.probe_if_scattered() } {
            self.far.finish(probe).await?;
        }
        self.plot.check_writable()
    }

    /// The length of its pieces.
    fn step(self, is_lent: bool) -> usize {
        let most = match (self.plot.shape.layout.is_dense(), is_lent) {
            (true, true) => LENT_PIECE_BYTES,
            (true, false) => PIECE_BYTES,
            (false, _) => SCATTERED_PIECE_BYTES,
        };
        most.next_multiple_of(self.plot.granule)
    }

    fn order_piece<'a>(
        self,
        range: &Range<usize>,
        operand: Cow<'a, [u8]>,
        sink: Option<Room<'a>>,
    ) -> Result<Errand<'a>> {
        let (Plot { deed, shape, granule, .. }, offset, len) = (self.plot, range.start, range.len());
        let runs = if shape.layout.is_dense() { Vec::new() } else { runs::encode(shape, offset, len)? };
        let mut access = Access::new(deed, shape.layout, self.span);
        (access.offset, access.len, access.granule, access.runs_len) =
            (offset, len, granule.min(len), runs.len());
        Ok(self.order(access, [runs.into(), operand], sink))
    }

    fn operand<'a>(
        self,
        source: &'a Option<End<'_, Buffer<'_>>>,
        range: &Range<usize>,
    ) -> Result<Cow<'a, [u8]>> {
        let range = range.start..range.start + self.plot.deed.operand_len(range.len());
        source.as_ref().map_or(Ok(Cow::default()), |source| source.packed(range))
    }

    /// Carries out a transfer that has been [vetted](Self::vet), and calls `ordered` after its last order.
    pub(in crate::rma) async fn convey(
        self,
        Checked { source, mut sink, .. }: Checked<'_>,
        pace: Pace,
        ordered: impl FnOnce(),
    ) -> Result<()> {
        let (len, is_direct) = (self.plot.len, sink.as_ref().is_none_or(End::<BufferMut<'_>>::is_direct));
        let is_lent = is_direct && source.as_ref().is_none_or(End::<Buffer<'_>>::is_direct);
        let (step, copies) = (self.step(is_lent), !(is_lent && self.plot.shape.layout.is_dense()));
        let (mut rooms, mut staged) = match &mut sink {
            Some(End::Private(buffer)) if is_direct => {
                (buffer.as_bytes_mut().map(|bytes| bytes[..len].chunks_mut(step)), None)
            }
            sink => (None, sink.as_mut()),
        };
        let (mut ranges, mut underway, mut outcome) = (pieces(0..len, step), VecDeque::new(), Ok(()));
        let (depth, mut ordered) =
            (if copies && pace == Pace::Bounded { DEPTH } else { usize::MAX }, Some(ordered));
        // Every errand is waited for, even after an error, since one that was lent bytes cannot be left to the engine.
        loop {
            if underway.len() < depth
                && let Some(range) = ranges.next().filter(|_| outcome.is_ok())
            {
                if depth == DEPTH && range.start > 0 {
                    self.far.orders.engine().pause().await;
                }
                let lent = rooms.as_mut().and_then(Iterator::next).map(Room::Lent);
                let room = lent.or(staged.is_some().then_some(Room::Own(range.len())));
                match self
                    .operand(&source, &range)
                    .and_then(|operand| self.order_piece(&range, operand, room))
                {
                    Ok(errand) if errand.is_over() => {}
                    Ok(errand) => underway.push_back((range, errand)),
                    Err(error) => outcome = Err(error),
                }
                continue;
            }
            if underway.len() < depth {
                ordered.take().into_iter().for_each(|ordered| ordered());
            }
            let Some((range, errand)) = underway.pop_front() else { return outcome };
            let fetched = self.far.finish(errand).await;
            let store =
                |bytes: Vec<u8>| staged.as_mut().map_or(Ok(()), |sink| sink.store(range.start, &bytes));
            outcome = outcome.and(fetched.and_then(store));
        }
    }

    fn await_errand(self, errand: Errand<'static>) -> Step {
        let far = Arc::clone(self.far);
        Step::Await(Procedure::new(async move { far.finish(errand).await }).start())
    }

    /// Takes a transfer one piece further, and lends the engine none of its buffers.
    fn advance(self, mut checked: Checked<'_>, cursor: &mut Cursor) -> Result<Step> {
        if !std::mem::replace(&mut cursor.is_probed, true)
            && let Some(probe) = self.probe_if_scattered()
        {
            return Ok(self.await_errand(probe));
        }
        if cursor.from == 0 {
            self.plot.check_writable()?;
        } else if let Some(sink) = &mut checked.sink {
            let start = cursor.from.checked_sub(cursor.fetched.len());
            sink.store(start.expect("the cursor has the last piece's bytes"), &cursor.fetched)?;
        }
        let Some(range) = pieces(cursor.from..self.plot.len, self.step(false)).next() else {
            return Ok(Step::Over);
        };
        let operand = self.operand(&checked.source, &range)?.into_owned().into();
        let errand = self.order_piece(&range, operand, checked.sink.map(|_| Room::Own(range.len())))?;
        cursor.from = range.end;
        Ok(match errand.is_over() {
            true if range.end == self.plot.len => Step::Over,
            true => Step::Yield,
            false => self.await_errand(errand),
        })
    }
}

impl Checked<'_> {
    /// Its operand and the room for what it fetches, if those are short, and adjacent bytes as its target is.
    fn as_one_order(&mut self) -> Option<(&[u8], Option<&mut [u8]>)> {
        let Plot { deed, shape, len, .. } = self.plot;
        if !(shape.layout.is_dense() && (1..=INLINE_BYTES).contains(&len)) {
            return None;
        }
        let operand = match &self.source {
            None => &[],
            Some(End::Private(buffer)) => &buffer.as_bytes()?[..deed.operand_len(len)],
            Some(End::Window(_)) => return None,
        };
        let sink = match &mut self.sink {
            None => None,
            Some(End::Private(buffer)) => Some(&mut buffer.as_bytes_mut()?[..len]),
            Some(End::Window(_)) => return None,
        };
        Some((operand, sink))
    }
}

/// How far [`Epoch::step`] has taken a transfer.
#[derive(Debug, Default)]
pub struct Cursor {
    from: usize,
    is_probed: bool,
    /// The value of the last [`Step::Await`], which the caller leaves here.
    pub fetched: Vec<u8>,
}

/// What must precede a transfer's next step.
#[derive(Debug)]
pub enum Step {
    /// There is none.
    Over,
    /// Nothing, but others should get their turn.
    Yield,
    /// The end of this.
    Await(Pending<Vec<u8>>),
}

/// What [`Epoch::start_transfer`] makes of some buffers.
#[derive(Debug)]
pub enum Begun<B> {
    /// The transfer has ended so.
    Over(Result<()>, B),
    /// The engine has them until it does.
    Underway(Pending<B>),
}

impl<W: Handle> Epoch<W> {
    /// Makes all checks of a transfer to another node that its origin can.
    #[track_caller]
    pub(in crate::rma) fn route<'a>(&'a self, plot: Plot<'a>) -> Result<Option<Route<'a>>> {
        self.admit(plot.call, plot.place.rank)?;
        self.window.route(plot)
    }

    #[inline(never)]
    #[track_caller]
    pub(in crate::rma) fn transfer_far(&self, mut checked: Checked<'_>) -> Result<()> {
        let Some(route) = self.route(checked.plot)? else { return Ok(()) };
        if let Some((operand, sink)) = checked.as_one_order() {
            let errand = route.order_piece(&(0..route.plot.len), operand.into(), sink.map(Room::Lent))?;
            return if errand.is_over() {
                Ok(())
            } else {
                Procedure::new(route.far.finish(errand)).wait().map(drop)
            };
        }
        Procedure::new(async {
            route.vet(false).await?;
            route.convey(checked, Pace::Bounded, || ()).await
        })
        .wait()
    }

    /// Carries out about [`PIECE_BYTES`] of a transfer, and keeps no pointer to its buffers. It waits for nothing if
    /// the target needs no locking. Give it the same transfer and cursor until it is over.
    ///
    /// # Errors
    /// As for [`transfer`](Self::transfer). The first step checks all of it.
    pub fn step(&self, transfer: Transfer<'_>, cursor: &mut Cursor) -> Result<Step> {
        let checked = self.window.check(transfer, cursor.from)?;
        if self.window.is_far(checked.plot.place.rank) {
            return self.route(checked.plot)?.map_or(Ok(Step::Over), |route| route.advance(checked, cursor));
        }
        let next = self.carry_out(checked, cursor.from, PIECE_BYTES)?;
        cursor.from = next.unwrap_or(0);
        Ok(if next.is_some() { Step::Yield } else { Step::Over })
    }

    /// Starts the transfer that `action` makes of some buffers. It is over at once unless it has to wait for another
    /// node. Either way later transfers, flushes and the end of the epoch follow it.
    pub fn start_transfer<B: Send + 'static>(
        &self,
        (place, shape): (Place, Option<Shape<'_>>),
        mut buffers: B,
        mut action: impl FnMut(&mut B) -> Result<Action<'_>> + Send + 'static,
    ) -> Begun<B> {
        let must_wait = action(&mut buffers).and_then(|action| {
            let checked = self.window.check(Transfer { place, shape, action }, 0)?;
            let is_brief = match checked.sink {
                // The own part may be written only within the epoch.
                Some(End::Window(_)) => true,
                Some(End::Private(_)) => false,
                None => checked.plot.len <= INLINE_BYTES,
            };
            if is_brief || !self.window.is_far(place.rank) {
                return self.perform(checked).map(|()| false);
            }
            let Some(route) = self.route(checked.plot)? else { return Ok(false) };
            Procedure::new(route.vet(false)).wait().map(|()| true)
        });
        if must_wait != Ok(true) {
            return Begun::Over(must_wait.map(drop), buffers);
        }
        let (window, shape) = (self.window.retain(), shape.map(|shape| (shape.count, shape.layout.retain())));
        // Its first poll gives all orders, and happens while the epoch is borrowed.
        let rest = Procedure::new(async move {
            let shape = shape.as_ref().map(|(count, layout)| Shape { count: *count, layout });
            let checked = window.check(Transfer { place, shape, action: action(&mut buffers)? }, 0)?;
            crate::ensure!(!checked.fills_own_part(), Buffer, "the buffer of a transfer has changed");
            if let Some(route) = window.route(checked.plot)? {
                route.convey(checked, Pace::AtOnce, || ()).await?;
            }
            Ok(buffers)
        });
        Begun::Underway(rest.start())
    }
}
