//! Whether a team has a board, and how its ranks come to one together.
//!
//! A team starts with messages, gets a small board once that would have paid for itself, and a larger one
//! when a call has more data. Every rank decides from the same history of calls, and they agree on success over
//! messages.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::history;
use super::memory::{Board, area_len};
use super::rounds::{Cursor, Rounds, Stop};
use super::single_copy::{self, Verdict};
use crate::collective::call::Collective;
use crate::collective::heading::{Heading, Kind};
use crate::collective::link::Link;
use crate::collective::messages::{self, Recipients};
use crate::collective::reduction::Reduction;
use crate::datatype::BufferMut;
use crate::ensure;
use crate::error::Result;
use crate::heap::{Extent, Lease};
use crate::op::Op;

/// With more ranks than this, reading everybody's post takes longer than a tree of messages.
pub(super) const MAX_RANKS: usize = 64;
/// The [work](work_of) that goes over messages first. A board would have saved about as much time as making one takes.
const WORK_BEFORE_BOARD: usize = 512;
/// The work that goes over messages after an attempt has failed.
const WORK_BEFORE_RETRY: usize = 16 * WORK_BEFORE_BOARD;
pub(super) const SMALLEST_CHUNK: usize = 1 << 10;
const LARGEST_CHUNK: usize = 256 << 10;
/// The lengths that a board's chunks grow through, each a power of two.
const CHUNKS: [usize; 4] = [SMALLEST_CHUNK, 16 << 10, 64 << 10, LARGEST_CHUNK];
/// How many long calls go by without asking, after a rank has been found to have no buffer in shared memory.
const UNASKED_CALLS: u32 = 15;
const DEFAULT_LIMIT: usize = 256 << 20;

static LIMIT: AtomicUsize = AtomicUsize::new(DEFAULT_LIMIT);
static HELD: AtomicUsize = AtomicUsize::new(0);

/// Caps the shared memory that this rank contributes to the collectives of all its communicators and windows.
/// `None` restores the default of 256 MiB. It is local, and takes nothing away that is in use.
///
/// A communicator one of whose ranks would exceed its cap uses messages instead.
pub fn limit_shared_memory(bytes: Option<usize>) {
    LIMIT.store(bytes.unwrap_or(DEFAULT_LIMIT), Ordering::Relaxed);
}

/// Some bytes of the cap.
struct Allowance(usize);

impl Allowance {
    fn take(bytes: usize) -> Option<Self> {
        let allowance = Self(bytes);
        (HELD.fetch_add(bytes, Ordering::Relaxed) + bytes <= LIMIT.load(Ordering::Relaxed))
            .then_some(allowance)
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        HELD.fetch_sub(self.0, Ordering::Relaxed);
    }
}

/// A board, and what goes with it.
struct Held {
    board: Board,
    cursor: Cursor,
    /// How many more long calls do not ask whether they could be copied once.
    unasked: u32,
    _allowance: Allowance,
}

/// What carries a team's calls within one node.
pub(in crate::collective) struct Medium {
    held: Option<Box<Held>>,
    /// The work until the next attempt to get a board, unless there is to be none.
    countdown: Option<usize>,
}

impl Default for Medium {
    fn default() -> Self {
        Self { held: None, countdown: Some(WORK_BEFORE_BOARD) }
    }
}

/// About how many short messages a call that would like to post `need` bytes is worth.
fn work_of(link: Link<'_>, need: usize) -> usize {
    let per_rank = if link.context.engine().is_crowded() { 4 } else { 1 } + need / (2 << 10);
    per_rank.saturating_mul(link.size())
}

impl Medium {
    #[inline]
    pub(in crate::collective) fn is_shared(&self) -> bool {
        self.held.is_some()
    }

    /// The medium of a new team that keeps to messages if this one must.
    pub(in crate::collective) fn fresh(&self) -> Self {
        Self { held: None, countdown: self.countdown.and(Some(WORK_BEFORE_BOARD)) }
    }

    #[inline]
    pub(super) fn rounds<'a>(&'a mut self, link: Link<'a>) -> Option<Rounds<'a>> {
        self.held.as_deref_mut().map(|held| Rounds::new(link, &mut held.board, &mut held.cursor))
    }

    /// Whether there is a board, and a larger one would suit a call that would like to post `need` bytes.
    #[inline]
    pub(super) fn is_cramped(&self, need: usize) -> bool {
        self.held.as_ref().is_some_and(|held| held.board.chunk() < need.min(LARGEST_CHUNK))
    }

    /// Counts a call that would like to post `need` bytes. Returns whether it must [`adapt`](Self::adapt) first.
    #[inline]
    pub(super) fn note_call(&mut self, link: Link<'_>, need: usize) -> bool {
        match (&self.held, &mut self.countdown) {
            (Some(_), _) => self.is_cramped(need),
            (None, Some(0)) => (2..=MAX_RANKS).contains(&link.size()),
            (None, countdown) => {
                *countdown = countdown.map(|work| work.saturating_sub(work_of(link, need)));
                false
            }
        }
    }

    /// Gets a board that suits a call with `len` bytes of data, which would like to post `need`.
    pub(super) async fn adapt(&mut self, link: Link<'_>, len: usize, need: usize) -> Result<()> {
        if !self.is_shared() {
            self.establish(link, SMALLEST_CHUNK).await?;
        }
        if self.is_cramped(need) {
            self.announce(link, 0..link.size(), len).await?;
            self.establish(link, CHUNKS.into_iter().find(|&chunk| chunk >= need).unwrap_or(LARGEST_CHUNK))
                .await?;
        }
        Ok(())
    }

    /// Carries out a long call from buffer to buffer, if the ranks find that they can. Returns whether they have.
    pub(super) async fn copy_once(
        &mut self,
        link: Link<'_>,
        call: &mut Collective<'_>,
        len: usize,
    ) -> Result<bool> {
        let Some(Held { board, cursor, unasked, .. }) = self.held.as_deref_mut() else { return Ok(false) };
        if *unasked > 0 {
            *unasked -= 1;
            return Ok(false);
        }
        let verdict = Box::pin(single_copy::attempt(Rounds::new(link, board, cursor), call, len)).await?;
        *unasked = if verdict == Verdict::Unequipped { UNASKED_CALLS } else { 0 };
        Ok(verdict == Verdict::Done)
    }

    /// Says on the board that this rank goes on over messages, lest one in another call wait for it there. It
    /// checks that `ranks` say the same.
    pub(in crate::collective) async fn announce(
        &mut self,
        link: Link<'_>,
        ranks: Range<usize>,
        len: usize,
    ) -> Result<()> {
        let Some(mut rounds) = self.rounds(link) else { return Ok(()) };
        let label = rounds.announcement(len);
        rounds.finish(|rounds| rounds.meet(ranks.clone(), label)).await
    }

    /// The direct path of a broadcast that is left to one message. It [announces](Self::announce) and sends just what
    /// the general path does, so that one takes over wherever this stops. Returns whether the call has ended.
    pub(in crate::collective) fn broadcast_in_pair(
        &mut self,
        link: Link<'_>,
        call: &mut Collective<'_>,
    ) -> Result<bool> {
        let suits = matches!(&*call, Collective::Broadcast { buffer, .. } if super::suits_messages(link, call, buffer.len()));
        let (true, Collective::Broadcast { root, buffer }, Some(mut rounds)) =
            (suits, call, self.rounds(link))
        else {
            return Ok(false);
        };
        let root = root.index();
        let has_ended = match rounds.greet(root..root + 1, rounds.announcement(buffer.len())) {
            Ok(()) => link.pass_at_once(root, buffer)?,
            Err(Stop::Fails(error)) => return Err(error),
            Err(_) => false,
        };
        if has_ended {
            rounds.end_call();
        }
        Ok(has_ended)
    }

    /// Replaces the board, if there is one, with one that has chunks of this length, or else with none.
    async fn establish(&mut self, link: Link<'_>, chunk: usize) -> Result<()> {
        let (member, area) = (link.context.engine().member(), area_len(chunk));
        let made = (link.rank() == 0).then(|| Lease::create(member, link.size() * area, 0).ok()).flatten();
        // Only rank 0 contributes any bits, and none if it has failed.
        let extent = merge(link, made.as_ref().map_or_else(Extent::default, Lease::extent)).await?;
        self.held = None;
        let exists = extent.as_bytes() != Extent::default().as_bytes();
        let lease = made.or_else(|| exists.then(|| Lease::join(member, extent).ok())?);
        let allowance = lease.as_ref().and_then(|lease| {
            Allowance::take(area).filter(|_| lease.commit(link.rank() * area, area).is_ok())
        });
        let [failed, chunks] = merge(link, [usize::from(allowance.is_none()), chunk]).await?;
        // Otherwise the ranks' areas would overlap.
        let heading = link.heading;
        ensure!(chunks == chunk, Count, "this rank is in {heading}, but another has another amount of data");
        let held = lease.zip(allowance).filter(|_| failed == 0);
        self.held = held.map(|(lease, _allowance)| {
            Box::new(Held {
                board: Board::new(lease, link, chunk),
                cursor: Cursor::default(),
                unasked: 0,
                _allowance,
            })
        });
        self.countdown = Some(WORK_BEFORE_RETRY);
        Ok(())
    }

    /// Follows a wish for or against a board, on which the ranks [agree].
    pub(in crate::collective) async fn choose(&mut self, link: Link<'_>, wish: Option<bool>) -> Result<()> {
        if wish == Some(false) {
            *self = Self { held: None, countdown: None };
            return Ok(());
        }
        self.countdown.get_or_insert(WORK_BEFORE_BOARD);
        // The largest at once, so that no later call can lose what has been reported as in use.
        let has_largest = self.is_shared() && !self.is_cramped(usize::MAX);
        if wish.is_some() && !has_largest && link.size() <= MAX_RANKS {
            self.establish(link, LARGEST_CHUNK).await?;
        }
        Ok(())
    }

    /// Fails if the board shows that a rank has made other calls. This rank will make no more.
    pub(in crate::collective) fn audit(&mut self, link: Link<'_>) -> Result<()> {
        self.held.as_mut().map_or(Ok(()), |held| history::check_end(link, &mut held.board))
    }

    /// Leaves the board, so that ranks that wait for this one there give up.
    pub(in crate::collective) fn abandon(&mut self) {
        self.held = None;
    }
}

/// The one wish for or against boards that all ranks follow. A no prevails.
pub(in crate::collective) async fn agree(link: Link<'_>, wish: Option<bool>) -> Result<Option<bool>> {
    let [no, yes] = merge(link, [false, true].map(|answer| u8::from(wish == Some(answer)))).await?;
    Ok((no | yes != 0).then_some(no == 0))
}

/// The bitwise or of all ranks' values.
async fn merge<T: FromBytes + IntoBytes + Immutable>(link: Link<'_>, mut value: T) -> Result<T> {
    let bytes = BufferMut::of(value.as_mut_bytes());
    let mut reduction = Reduction::new(None, bytes, &Op::BitwiseOr.into())?;
    messages::reduce(link.with(|_| Heading::new(Kind::SetUp)), &mut reduction, &Recipients::All).await?;
    Ok(value)
}
