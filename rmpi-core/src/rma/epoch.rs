//! An access epoch: the checks of every access, and its end.

use std::fmt;
use std::ops::Range;

use super::dynamic::Pin;
use super::part::Part;
use super::scope::{Kind, Scope};
use super::site::{Memory, Site};
use super::state::Meeting;
use super::view::View;
use super::window::{Handle, Window};
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::message::Procedure;
use crate::{ensure, error};

/// A spot in a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Whose part. With [`Rank::NULL`] a transfer does nothing.
    pub rank: Rank,
    /// How many of that part's units into it. In a dynamic window it is an address, and may be negative.
    pub displacement: isize,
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
    /// The parts of its ranks are this epoch's when they are open.
    pub(super) scope: Scope,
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

impl<W: Handle> Epoch<W> {
    /// The window.
    #[inline]
    pub fn window(&self) -> &Window {
        &self.window
    }

    /// The rank's part, if it can be accessed as things stand.
    #[inline(always)]
    pub(super) fn open_part(&self, rank: Rank) -> Option<&Part> {
        self.window.parts.get(rank.index()).filter(|part| self.scope.includes(rank) && part.is_open())
    }

    /// The part that `call` may access, after taking its lock if that was put off. Nothing for [`Rank::NULL`].
    #[inline(always)]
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
            self.scope.kind() == Kind::LockAll,
            RmaSync,
            "{call} names rank {rank}, which this epoch does not include"
        );
        Procedure::new(self.window.lock_late(rank)).wait()?;
        Ok(Some(part))
    }

    /// Checks an access to the bytes `span` around `place`. Nothing if there are none to access.
    #[inline(never)]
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
        Ok(Some(Located { site: Site { memory, part, position }, _pin: Some(pin) }))
    }

    /// The site of `len` bytes at `place`, if they are in a mapped part that is open.
    #[inline(always)]
    pub(super) fn direct(&self, place: Place, len: usize) -> Option<Site<'_>> {
        let part = self.open_part(place.rank)?;
        let position = offset_in(part, place)?;
        Some(Site { memory: Memory::Mapped(part.mapped().slice(position, len)?), part, position })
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
    #[inline(always)]
    #[doc(alias("MPI_Win_complete", "MPI_Win_unlock", "MPI_Win_unlock_all"))]
    pub fn close(mut self) -> Procedure<impl Future<Output = Result<()>> + Send> {
        if self.scope.kind() != Kind::Fence {
            self.end_here();
            return Procedure::over(Ok(()));
        }
        Procedure::boxed(async move {
            self.end_here();
            self.window.part_ways(Meeting::CloseFence).await
        })
    }

    /// Does this rank's share of closing. Returns whether a fence must follow.
    #[inline(always)]
    fn end_here(&mut self) -> bool {
        let (window, scope) = (&*self.window, std::mem::replace(&mut self.scope, Scope::OVER));
        match scope.kind() {
            Kind::Over => {}
            Kind::Start => window.complete(),
            Kind::Lock => window.unlock(scope.first_rank()),
            Kind::LockAll => window.unlock_all(),
            Kind::Fence => window.close_parts(),
        }
        scope.kind() == Kind::Fence
    }
}

impl<W: Handle> Drop for Epoch<W> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.end_here() {
            self.window.part_ways_later(Meeting::CloseFence);
        }
    }
}

impl<W: Handle> fmt::Debug for Epoch<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").field("kind", &self.scope.kind()).field("window", &*self.window).finish()
    }
}

impl Window {
    /// The bytes that change together, in an accumulate whose operator works on `least` at a time.
    #[inline]
    pub(super) fn granule(&self, least: usize) -> usize {
        let element = self.element.size();
        if element > least && element.is_multiple_of(least) { element } else { least }
    }
}

#[inline(always)]
fn offset_in(part: &Part, place: Place) -> Option<usize> {
    usize::try_from(place.displacement).ok()?.checked_mul(part.unit)
}

/// Checks that the bytes `span` around `place` lie in a part of a window that is not dynamic.
#[inline(never)]
pub(super) fn site_in<'a>(
    part: &'a Part,
    call: &'static str,
    place: Place,
    span: Range<isize>,
) -> Result<Site<'a>> {
    let start = offset_in(part, place).and_then(|offset| offset.checked_add_signed(span.start));
    let site = |position| Some(Site { memory: part.memory().slice(position, span.len())?, part, position });
    start.and_then(site).ok_or_else(|| outside(call, place, span, part))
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
