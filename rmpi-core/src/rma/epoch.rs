//! An access epoch: the checks of every access, and its end.

use std::fmt;
use std::ops::Range;

use super::dynamic::Pin;
use super::far::Assurance;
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
/// When a transfer's call returns its buffers are free or filled, and on one node it is complete at its target too.
///
/// Dropping the epoch ends it, and waits for no rank's call. A passive one that borrows its window does wait until
/// other nodes have what was written there, so that a message which follows the drop means the same everywhere.
///
/// # Errors
/// Every transfer fails, before it has moved anything, with
/// - `Rank` for a rank outside the window, and `RmaSync` for one outside the epoch;
/// - `Disp` for a negative displacement, unless the window is dynamic;
/// - `RmaRange` if a byte lies outside the part, or outside one attached region.
///
/// A write that a detach on another node overtakes may report that only at the next flush or close.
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
    #[track_caller]
    pub(super) fn admit(&self, call: &'static str, rank: Rank) -> Result<Option<&Part>> {
        self.window.context.engine().check_open()?;
        match self.open_part(rank) {
            None => self.admit_closed(call, rank),
            part => Ok(part),
        }
    }

    #[cold]
    #[track_caller]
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
        if !self.window.try_lock_late(rank) {
            Procedure::new(self.window.lock_late(rank)).wait()?;
        }
        Ok(Some(part))
    }

    /// Checks an access to the bytes `span` around `place`, on this node. Nothing if there are none to access.
    #[inline(never)]
    #[track_caller]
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
        let (memory, pin) = attachments.pin(&self.window.parts, call, place.rank, position, span.len())?;
        Ok(Some(Located { site: Site { memory, part, position }, _pin: Some(pin) }))
    }

    /// The site of `len` bytes at `place`, if they are in a mapped part that is open.
    #[inline(always)]
    pub(super) fn direct(&self, place: Place, len: usize) -> Option<Site<'_>> {
        let part = self.open_part(place.rank)?;
        let position = offset_in(part, place)?;
        Some(Site { memory: Memory::Mapped(part.mapped().slice(position, len)?), part, position })
    }

    /// Direct access to a rank's part, or for [`Rank::NULL`] to the first on this node that is not empty. It is empty
    /// if the part is another process's private memory.
    ///
    /// # Errors
    /// `Rank` or `RmaSync` like a transfer, `RmaShared` for a rank on another node, and `RmaFlavor` on a dynamic window.
    #[track_caller]
    pub fn view(&self, rank: Rank) -> Result<View<'_>> {
        let rank = self.window.queried(rank)?;
        self.admit("a view", rank)?;
        self.window.near_part("a view", rank).map(Part::mapped)
    }

    /// Ends the epoch. That is collective for a fence epoch, and waits for no rank's call otherwise.
    #[inline(always)]
    #[doc(alias("MPI_Win_complete", "MPI_Win_unlock", "MPI_Win_unlock_all"))]
    pub fn close(mut self) -> Procedure<impl Future<Output = Result<()>> + Send> {
        if !self.scope.is_far() && self.scope.kind() != Kind::Fence {
            let scope = self.take_scope();
            self.window.leave(scope);
            return Procedure::over(Ok(()));
        }
        Procedure::boxed(async move {
            let scope = self.take_scope();
            self.window.conclude(scope).await?
        })
    }

    #[inline(always)]
    fn take_scope(&mut self) -> Scope {
        std::mem::replace(&mut self.scope, Scope::OVER)
    }
}

impl<W: Handle> Drop for Epoch<W> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.scope.is_far() || self.scope.kind() == Kind::Fence {
            self.window.abandon(self.scope, W::MAY_BLOCK);
        } else {
            self.window.leave(self.scope);
        }
    }
}

impl<W: Handle> fmt::Debug for Epoch<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").field("kind", &self.scope.kind()).field("window", &*self.window).finish()
    }
}

impl Window {
    /// Does this rank's share of ending an epoch.
    #[inline(always)]
    fn leave(&self, scope: Scope) {
        match scope.kind() {
            Kind::Over => {}
            Kind::Start => self.complete(),
            Kind::Lock => self.unlock(scope.first_rank()),
            Kind::LockAll => self.unlock_all(),
            Kind::Fence => self.close_parts(),
        }
    }

    /// Ends an epoch for which other ranks must be heard. Calls that open another wait for that. The inner error is a
    /// transfer's, which has not kept the epoch from ending.
    async fn conclude(&self, scope: Scope) -> Result<Result<()>> {
        let (kind, _ending) = (scope.kind(), self.ending());
        let (far, only) = (
            self.far.as_deref().filter(|_| scope.is_far()),
            scope.first_rank().filter(|_| kind == Kind::Lock),
        );
        far.filter(|_| scope.is_passive()).inspect(|far| far.unlock(only));
        self.leave(scope);
        // A start epoch's targets learn of its end only after its transfers.
        let wanted = if kind == Kind::Start { Assurance::NoFault } else { Assurance::Complete };
        let confirmed = if let Some(far) = far { far.confirm(only, wanted).await } else { Ok(()) };
        if kind == Kind::Fence {
            self.part_ways(Meeting::CloseFence).await?;
        }
        Ok(confirmed)
    }

    /// Like [`conclude`](Self::conclude), for a guard that is dropped.
    #[cold]
    fn abandon(&self, scope: Scope, may_block: bool) {
        let window = self.retain();
        let conclusion = Procedure::new(async move {
            // The outer error poisons the window, so the next call reports it.
            if let (Err(error), Some(far)) = (window.conclude(scope).await?, &window.far) {
                far.remember(error);
            }
            Ok(())
        });
        if may_block && scope.is_passive() { drop(conclusion.wait()) } else { drop(conclusion.start()) }
    }
}

#[inline(always)]
fn offset_in(part: &Part, place: Place) -> Option<usize> {
    usize::try_from(place.displacement).ok()?.checked_mul(part.unit)
}

/// Where the bytes `span` around `place` start, if they lie in a part of a window that is not dynamic.
pub(super) fn position_in(
    part: &Part,
    call: &'static str,
    place: Place,
    span: Range<isize>,
) -> Result<usize> {
    let start = offset_in(part, place).and_then(|offset| offset.checked_add_signed(span.start));
    let is_inside = |&start: &usize| start <= part.size && span.len() <= part.size - start;
    start.filter(is_inside).ok_or_else(|| outside(call, place, span, part))
}

/// The same bytes of a part on this node.
#[inline(never)]
pub(super) fn site_in<'a>(
    part: &'a Part,
    call: &'static str,
    place: Place,
    span: Range<isize>,
) -> Result<Site<'a>> {
    let len = span.len();
    Ok(part.site(position_in(part, call, place, span)?, len).expect("the part is on this node"))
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
