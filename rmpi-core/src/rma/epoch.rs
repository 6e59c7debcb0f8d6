//! An access epoch: the checks of every access, and the transfers of contiguous data.
//!
//! These are inlined into their callers, where constant lengths and operators leave a few instructions. Whatever is
//! not a mapped part that is open already, and every error, takes the one outlined path.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::Ordering;

use super::dynamic::Pin;
use super::part::Part;
use super::site::{Memory, Site, Spread, Update};
use super::state::{Meeting, Mode};
use super::transfer::Shape;
use super::view::View;
use super::window::{Handle, Window};
use crate::datatype::Primitive;
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::message::Procedure;
use crate::op::Op;
use crate::os::membarrier;
use crate::{ensure, error};

/// A spot in a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Whose part. With [`Rank::NULL`] a transfer does nothing.
    pub rank: Rank,
    /// How many of that part's units into it. In a dynamic window it is an address, and may be negative.
    pub displacement: isize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Fence,
    Start,
    Lock,
    LockAll,
    /// Nothing is left for the destructor to do.
    Over,
}

/// The right to access some ranks' parts of a window. Any number of threads may use it at once.
///
/// A transfer is complete, at both ends, when its call returns. Dropping the epoch ends it without waiting.
///
/// # Errors
/// Every transfer fails, before it has moved anything, with
/// - `Rank` for a rank outside the window, and `RmaSync` for one outside the epoch;
/// - `Disp` for a negative displacement, unless the window is dynamic;
/// - `RmaRange` if a byte lies outside the part, or outside one attached region.
#[must_use = "dropping an epoch ends it"]
pub struct Epoch<W: Handle> {
    pub(super) window: W,
    /// The ranks whose parts are this epoch's when they are open.
    pub(super) ranks: Range<usize>,
    pub(super) kind: Kind,
}

/// A site, and what keeps it from being detached.
pub(super) struct Located<'a> {
    site: Site<'a>,
    _pin: Option<Pin<'a>>,
}

impl Located<'_> {
    #[inline(always)]
    pub(super) fn site(&self) -> Site<'_> {
        self.site
    }
}

#[inline(never)]
fn outlined<T>(run: impl FnOnce() -> T) -> T {
    run()
}

impl<W: Handle> Epoch<W> {
    /// The window.
    #[inline]
    pub fn window(&self) -> &Window {
        &self.window
    }

    /// The rank's part, if it can be accessed as things stand.
    #[inline(always)]
    pub(super) fn open_part(&self, rank: Rank) -> Option<&Part> {
        let index = rank.index();
        self.window.parts.get(index).filter(|part| self.ranks.contains(&index) && part.is_open())
    }

    /// The part that `call` may access, after taking its lock if that was put off. Nothing for [`Rank::NULL`].
    #[inline]
    fn admit(&self, call: &'static str, rank: Rank) -> Result<Option<&Part>> {
        self.window.context.engine().check_open()?;
        self.open_part(rank).map_or_else(|| self.admit_closed(call, rank), |part| Ok(Some(part)))
    }

    #[cold]
    fn admit_closed(&self, call: &'static str, rank: Rank) -> Result<Option<&Part>> {
        if rank == Rank::NULL {
            return Ok(None);
        }
        let part = self.window.part(call, rank)?;
        ensure!(
            self.kind == Kind::LockAll,
            RmaSync,
            "{call} names rank {rank}, which this epoch does not include"
        );
        Procedure::new(self.window.lock_late(rank)).wait()?;
        Ok(Some(part))
    }

    /// Checks an access to the bytes `span` around `place`. Nothing if there are none to access.
    #[inline]
    pub(super) fn locate(
        &self,
        call: &'static str,
        place: Place,
        span: Range<isize>,
    ) -> Result<Option<Located<'_>>> {
        let Some(part) = self.admit(call, place.rank)?.filter(|_| !span.is_empty()) else { return Ok(None) };
        let Some(attachments) = &self.window.attachments else {
            return Ok(Some(Located { site: site_in(part, call, place, span)?, _pin: None }));
        };
        let position = place.displacement.wrapping_add(span.start).cast_unsigned();
        let (memory, pin) = attachments.pin(&self.window, call, place.rank, position, span.len())?;
        Ok(Some(Located { site: Site { memory, stripes: part.stripes(), position }, _pin: Some(pin) }))
    }

    /// Runs `act` on the `len` bytes at `place`, if there are any.
    #[inline(always)]
    fn at(
        &self,
        call: &'static str,
        place: Place,
        len: usize,
        act: impl FnOnce(Site<'_>) -> Result<()>,
    ) -> Result<()> {
        if let Some(part) = self.open_part(place.rank)
            && let Some(position) = offset_in(part, place)
            && let Some(view) = part.mapped().slice(position, len)
        {
            return act(Site { memory: Memory::Mapped(view), stripes: part.stripes(), position });
        }
        std::hint::cold_path();
        outlined(move || match self.locate(call, place, 0..len.cast_signed())? {
            Some(located) => act(located.site()),
            None => Ok(()),
        })
    }

    /// Copies `bytes` to `place`.
    #[inline(always)]
    pub fn write(&self, place: Place, bytes: &[u8]) -> Result<()> {
        self.at(
            "put",
            place,
            bytes.len(),
            #[inline(always)]
            move |site| site.memory.write(bytes),
        )
    }

    /// Fills `out` from `place`.
    #[inline(always)]
    pub fn read(&self, place: Place, out: &mut [u8]) -> Result<()> {
        self.at(
            "get",
            place,
            out.len(),
            #[inline(always)]
            move |site| site.memory.read(out),
        )
    }

    /// Atomically sets each `primitive` at `place` to `operand op value`, after copying it to `old`.
    /// With [`Op::NoOp`] the operand is ignored.
    ///
    /// # Errors
    /// Also `Op` if the operator is not defined on the primitive, or is `NoOp` with no `old`, and `Count` unless
    /// both buffers are the same whole number of primitives.
    #[inline(always)]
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
        let (update, size) = (Update { op, operand, old }, primitive.size());
        let len = update.len();
        ensure!(len.is_multiple_of(size), Count, "{len} bytes are no whole number of {primitive}");
        if len == size {
            self.at(
                "accumulate",
                place,
                size,
                #[inline(always)]
                move |site| {
                    site.change_one(
                        size,
                        #[inline(always)]
                        |value| {
                            if let Some(old) = update.old {
                                old.copy_from_slice(value);
                            }
                            op != Op::NoOp && op.apply_bytes(primitive, operand, value)
                        },
                    )
                },
            )?;
        } else {
            self.update_many(place, primitive, update)?;
        }
        self.notify(place.rank, op);
        Ok(())
    }

    fn update_many(&self, place: Place, primitive: Primitive, update: Update<'_>) -> Result<()> {
        let shape = Shape { count: update.len() / primitive.size(), layout: primitive.layout() };
        let granule = self.window.granule(primitive.size());
        self.at("accumulate", place, update.len(), |site| Spread { site, shape }.update(0, granule, update))
    }

    /// Atomically copies the `primitive` at `place` to `old`, and replaces it with `new` if it equals `expected`.
    ///
    /// # Errors
    /// Also `Type` unless it is an integer, a `bool` or a byte, and `Count` unless each buffer holds one.
    #[inline(always)]
    #[doc(alias = "MPI_Compare_and_swap")]
    pub fn compare_and_swap(
        &self,
        place: Place,
        primitive: Primitive,
        [expected, new]: [&[u8]; 2],
        old: &mut [u8],
    ) -> Result<()> {
        let is_exact = primitive.is_integer() || matches!(primitive, Primitive::Bool | Primitive::Byte);
        ensure!(is_exact, Type, "compare-and-swap is not defined on {primitive}");
        let size = primitive.size();
        let fits = expected.len() == size && new.len() == size && old.len() == size;
        ensure!(fits, Count, "each buffer of a compare-and-swap must be one {primitive}");
        self.at(
            "compare-and-swap",
            place,
            size,
            #[inline(always)]
            move |site| {
                site.change_one(
                    size,
                    #[inline(always)]
                    |value| {
                        old.copy_from_slice(value);
                        let equal = value == expected;
                        value.copy_from_slice(new);
                        equal
                    },
                )
            },
        )?;
        self.notify(place.rank, Op::Replace);
        Ok(())
    }

    /// Wakes `rank` if it waits for an accumulate.
    #[inline(always)]
    pub(super) fn notify(&self, rank: Rank, op: Op) {
        if let Some(part) = self.window.parts.get(rank.index()).filter(|_| op != Op::NoOp) {
            // Pairs with the heavy fence with which a listener arms its doorbell before it sleeps.
            membarrier::light();
            if part.notices().listeners.load(Ordering::Relaxed) != 0 {
                outlined(|| self.window.context.wake(rank));
            }
        }
    }

    /// Waits until the bytes at `displacement` in this rank's part differ from `seen`. Only an accumulate or a
    /// compare-and-swap is sure to end the wait. Read them with [`update`](Self::update) afterwards.
    pub fn await_change(&self, displacement: isize, seen: &[u8]) -> Result<()> {
        let place = Place { rank: self.window.rank(), displacement };
        Procedure::new(self.window.listen(seen, |now| self.read(place, now))).wait()
    }

    /// Direct access to a rank's part, or for [`Rank::NULL`] to the first that is not empty. It is empty if the
    /// part is not mapped here.
    ///
    /// # Errors
    /// `Rank` or `RmaSync` like a transfer, and `RmaFlavor` on a dynamic window.
    pub fn view(&self, rank: Rank) -> Result<View<'_>> {
        Ok(self.admit("a view", self.window.queried(rank)?)?.map_or(View::EMPTY, Part::mapped))
    }

    /// Ends the epoch. That is collective for a fence epoch, and waits for nobody otherwise.
    #[inline]
    #[doc(alias("MPI_Win_complete", "MPI_Win_unlock", "MPI_Win_unlock_all"))]
    pub fn close(mut self) -> Procedure<impl Future<Output = Result<()>> + Send> {
        Procedure::new(async move {
            if self.end_here() { self.window.part_ways(Meeting::CloseFence).await } else { Ok(()) }
        })
    }

    /// Does this rank's share of closing. Returns whether a fence must follow.
    #[inline]
    fn end_here(&mut self) -> bool {
        let (window, kind) = (&*self.window, std::mem::replace(&mut self.kind, Kind::Over));
        match kind {
            Kind::Over => {}
            Kind::Start => window.complete(),
            Kind::Lock => window.unlock(self.ranks.clone()),
            Kind::Fence | Kind::LockAll => window.parts.iter().for_each(|part| window.close_part(part)),
        }
        if kind == Kind::LockAll {
            window.state.lock().shift(Mode::Idle);
        }
        kind == Kind::Fence
    }
}

impl<W: Handle> Drop for Epoch<W> {
    #[inline]
    fn drop(&mut self) {
        if self.end_here() {
            self.window.part_ways_later(Meeting::CloseFence);
        }
    }
}

impl<W: Handle> fmt::Debug for Epoch<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").field("kind", &self.kind).field("window", &*self.window).finish()
    }
}

impl Window {
    /// The bytes that change together, in an accumulate whose operator works on `least` at a time.
    #[inline]
    pub(super) fn granule(&self, least: usize) -> usize {
        let element = self.element.size();
        if element > least && element.is_multiple_of(least) { element } else { least }
    }

    /// Waits until `read` gives other bytes than `seen`, and has accumulates wake this rank meanwhile.
    pub(super) async fn listen(
        &self,
        seen: &[u8],
        mut read: impl FnMut(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        struct Listener<'a>(&'a Part);
        impl Drop for Listener<'_> {
            fn drop(&mut self) {
                self.0.notices().listeners.fetch_sub(1, Ordering::Relaxed);
            }
        }
        self.own_part().notices().listeners.fetch_add(1, Ordering::Relaxed);
        let (_listener, mut now) = (Listener(self.own_part()), seen.to_vec());
        let changed = || read(&mut now).map(|()| (now != seen).then_some(())).transpose();
        self.context.until(Rank::ANY, changed).await?
    }
}

#[inline(always)]
fn offset_in(part: &Part, place: Place) -> Option<usize> {
    usize::try_from(place.displacement).ok()?.checked_mul(part.unit)
}

/// Checks that the bytes `span` around `place` lie in a part of a window that is not dynamic.
pub(super) fn site_in<'a>(
    part: &'a Part,
    call: &'static str,
    place: Place,
    span: Range<isize>,
) -> Result<Site<'a>> {
    let start = offset_in(part, place).and_then(|offset| offset.checked_add_signed(span.start));
    let site = |position| {
        Some(Site { memory: part.memory().slice(position, span.len())?, stripes: part.stripes(), position })
    };
    start.and_then(site).ok_or_else(|| outside(call, place, span, part))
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

#[cold]
fn outside(
    call: &'static str,
    Place { rank, displacement }: Place,
    span: Range<isize>,
    part: &Part,
) -> Error {
    let (unit, size) = (part.unit, part.size);
    if displacement < 0 {
        error!(Disp, "{call} at offset {displacement} is before the start of rank {rank}'s window")
    } else if span.start == 0 && span.len().is_multiple_of(unit) && size.is_multiple_of(unit) {
        let [count, room] = [span.len(), size].map(|bytes| {
            fmt::from_fn(move |f| {
                write!(f, "{} element{}", bytes / unit, if bytes == unit { "" } else { "s" })
            })
        });
        error!(
            RmaRange,
            "{call} of {count} at offset {displacement} is outside rank {rank}'s window of {room}"
        )
    } else {
        let [start, end] = [span.start, span.end].map(|at| displacement as i128 * unit as i128 + at as i128);
        error!(RmaRange, "{call} of bytes {start}..{end} is outside rank {rank}'s window of {size} bytes")
    }
}
