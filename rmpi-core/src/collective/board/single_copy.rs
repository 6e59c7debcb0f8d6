//! Long collectives whose buffers all lie in shared memory, and are copied or reduced straight between those.
//!
//! In one round every rank posts its [`Terms`], from which all reach the same verdict. Each then does its part of the
//! work, and a second round ends the call. A rank that leaves early first closes the board's visits.
//!
//! Invariant **Lent**: a rank's terms name a source only if that is contiguous, and a target only if that also takes
//! any bytes. They stay as long as the call says until the second round is over, or the visits are closed. No rank
//! writes bytes that another touches in between.
#![expect(unsafe_code)]

use std::ops::Range;
use std::slice;

use smallvec::SmallVec;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::fold::{Operands, Posted, Posts, whole};
use super::memory::Label;
use super::rounds::Rounds;
use crate::collective::call::Collective;
use crate::collective::heading::{Heading, Tense};
use crate::collective::link::Link;
use crate::collective::parts::Parts;
use crate::collective::reduction::{Reduction, segments};
use crate::datatype::{Buffer, BufferMut};
use crate::error;
use crate::error::Result;
use crate::heap::{LONGEST_REACH, Place, Reached, SINGLE_COPY_BYTES, Whereabouts};

/// Bytes that go to several targets stay in the nearest cache for all of those.
const SPREAD_BYTES: usize = 16 << 10;

/// What a rank brings to a call.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Terms {
    /// What the others read.
    source: Whereabouts,
    /// What they write.
    target: Whereabouts,
    /// The call's heading with the type of this rank's part, and that part's length.
    heading: u64,
    len: usize,
    /// At multiples of this the ranks divide their work.
    granule: usize,
    /// Not zero if it lends all that the call needs of it.
    is_able: u32,
    /// Not zero if this process has any memory that it could lend.
    is_equipped: u32,
}

/// How the ranks' terms have turned out.
#[derive(PartialEq, Eq)]
pub(super) enum Verdict {
    Done,
    /// The call is still to do.
    Unsuited,
    /// So will the next be, most likely.
    Unequipped,
}

/// Whether a call whose data or longest part has `len` bytes is worth an [`attempt`].
#[inline]
pub(super) fn may_suit(call: &Collective<'_>, len: usize) -> bool {
    len >= SINGLE_COPY_BYTES && !matches!(call, Collective::Scan(_) | Collective::ExclusiveScan(_))
}

/// Where `data` lies, if others may read `len` bytes there.
fn source(data: Buffer<'_>, len: usize) -> Option<Place> {
    Place::of(data.as_ptr(), len).filter(|_| data.layout().is_dense() && len <= data.len())
}

fn target(room: &BufferMut<'_>, len: usize) -> Option<Place> {
    source(room.as_buffer(), len).filter(|_| room.layout().is_plain())
}

impl Terms {
    /// Absent if a buffer that other ranks would touch does not suit.
    fn of(link: Link<'_>, call: &Collective<'_>, len: usize) -> Option<Self> {
        let (rank, size) = (link.rank(), link.size());
        let (mut written, mut granule) = (None, 1);
        let (part, read) = match call {
            Collective::Broadcast { buffer, .. } => {
                written = Some(target(buffer, len)?);
                (buffer.as_buffer(), source(buffer.as_buffer(), len)?)
            }
            Collective::AllGather { send, receive } => {
                let own = send.unwrap_or_else(|| receive.get(rank, size));
                (own, source(own, own.len())?)
            }
            Collective::AllToAll { send: Some(Parts::Even(whole)), receive } => {
                (receive.get(rank, size), source(*whole, size * len)?)
            }
            // In place, a rank's result would lie where others read their shares.
            Collective::ReduceScatter { reduction: Reduction { send: None, .. }, .. } => return None,
            Collective::Reduce { reduction, .. }
            | Collective::AllReduce(reduction)
            | Collective::ReduceScatter { reduction, .. } => {
                if listeners(link, call).contains(&rank) {
                    written = Some(target(&reduction.receive, len)?);
                }
                granule = reduction.reducer.granule();
                (reduction.operand(), source(reduction.operand(), len)?)
            }
            _ => return None,
        };
        let (source, target, heading) = (Some(read).into(), written.into(), link.heading.typed(part).0);
        Some(Self { source, target, heading, len: part.len(), granule, is_able: 1, is_equipped: 1 })
    }
}

/// The ranks that get the whole result of a reduction.
fn listeners(link: Link<'_>, call: &Collective<'_>) -> Range<usize> {
    match call {
        Collective::Reduce { root, .. } => root.index()..root.index() + 1,
        Collective::AllReduce(_) => 0..link.size(),
        _ => 0..0,
    }
}

/// Carries out a call whose data or longest part has `len` bytes, if all its ranks are able to.
pub(super) async fn attempt(rounds: Rounds<'_>, call: &mut Collective<'_>, len: usize) -> Result<Verdict> {
    let link = rounds.link;
    let unable = || Terms { is_equipped: Place::are_any().into(), ..Terms::default() };
    let ours = Terms::of(link, call, len).unwrap_or_else(unable);
    let mut session = Session { rounds, terms: SmallVec::new(), is_open: ours.is_able != 0 };
    let label = Label { heading: link.heading.more(true), len };
    session.exchange(label, ours).await?;

    let agrees = |it: &Terms| it.is_able != 0 && (it.heading, it.granule) == (ours.heading, ours.granule);
    let verdict = if session.terms.iter().all(agrees) {
        session.work(call, len).await?;
        session.rounds.finish(|rounds| rounds.meet(0..link.size(), label)).await?;
        Verdict::Done
    } else if session.terms.iter().all(|it| it.is_equipped != 0) {
        Verdict::Unsuited
    } else {
        Verdict::Unequipped
    };
    session.is_open = false;
    Ok(verdict)
}

/// One call, from the posting of this rank's terms.
struct Session<'a> {
    rounds: Rounds<'a>,
    terms: SmallVec<[Terms; 4]>,
    /// Whether other ranks may touch this one's buffers.
    is_open: bool,
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if self.is_open {
            self.rounds.board.visits().close();
        }
    }
}

/// The same bytes of every rank's operand.
struct Lent(SmallVec<[Reached; 4]>);

impl Posts for Lent {
    fn data(&self, rank: usize, len: usize) -> &[u8] {
        // SAFETY: they have been reached for a visit, in which only this rank touches them (Lent).
        unsafe { slice::from_raw_parts(self.0[rank].as_ptr().as_ptr(), len) }
    }
}

impl Session<'_> {
    async fn exchange(&mut self, label: Label, ours: Terms) -> Result<()> {
        let size = self.rounds.link.size();
        self.rounds
            .finish(|rounds| {
                if rounds.posts() == 0 {
                    rounds
                        .post(label, size_of::<Terms>(), |post, _| post.copy_from_slice(ours.as_bytes()))?;
                }
                rounds.expect_all(0..size, label).map(|()| rounds.end_call())
            })
            .await?;
        let Rounds { link, board, .. } = &self.rounds;
        let posted =
            |rank| Terms::read_from_bytes(board.data(rank, size_of::<Terms>())).expect("it is as long");
        self.terms = (0..size).map(|rank| if rank == link.rank() { ours } else { posted(rank) }).collect();
        Ok(())
    }

    fn reach(&self, buffer: Whereabouts, start: usize, len: usize) -> Result<Reached> {
        let place = buffer.place().expect("a rank that is able has lent what its call needs");
        place.reach(self.rounds.link.context.engine().member(), start, len)
    }

    /// Does `work` for each piece of `bytes`, in a visit of its own. A piece takes as long as `copies` copies of it.
    async fn by_pieces(
        &mut self,
        bytes: Range<usize>,
        copies: usize,
        mut work: impl FnMut(&Self, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let step = whole((LONGEST_REACH / copies.max(1)).max(SPREAD_BYTES), self.terms[0].granule);
        for piece in segments(bytes.len(), step) {
            let link = self.rounds.link;
            if piece.start > 0 {
                link.context.engine().pause().await;
            }
            let heading = link.heading;
            let given_up = || error!(ProcAborted, "this rank is in {heading}, but another has given that up");
            let _visit = self.rounds.board.visits().enter().ok_or_else(given_up)?;
            work(self, bytes.start + piece.start..bytes.start + piece.end)?;
        }
        Ok(())
    }

    /// Fills `room` from `start` of a rank's source on.
    async fn pull(&mut self, rank: usize, start: usize, mut room: BufferMut<'_>) -> Result<()> {
        self.by_pieces(0..room.len(), 1, |this, piece| {
            let theirs = this.reach(this.terms[rank].source, start + piece.start, piece.len())?;
            // SAFETY: Lent.
            unsafe { room.unpack_raw(piece.start, theirs.as_ptr().as_ptr(), piece.len()) };
            Ok(())
        })
        .await
    }

    /// Copies this rank's own part, unless that is in place.
    async fn keep(&mut self, own: Option<Buffer<'_>>, mut room: BufferMut<'_>) -> Result<()> {
        let Some(own) = own else { return Ok(()) };
        self.by_pieces(0..own.len(), 1, |_, piece| {
            super::copy::copy_range(own, room.reborrow(), piece);
            Ok(())
        })
        .await
    }

    /// The bytes of `len` that this rank works on for all.
    fn slice(&self, len: usize) -> Range<usize> {
        let (link, granule) = (self.rounds.link, self.terms[0].granule);
        super::reduce::slice(&(0..len), granule, link.rank(), link.size())
    }

    /// The same piece of the targets of `ranks`.
    fn targets(
        &self,
        ranks: impl Iterator<Item = usize>,
        piece: &Range<usize>,
    ) -> Result<SmallVec<[Reached; 4]>> {
        ranks.map(|rank| self.reach(self.terms[rank].target, piece.start, piece.len())).collect()
    }

    async fn work(&mut self, call: &mut Collective<'_>, len: usize) -> Result<()> {
        let link = self.rounds.link;
        let (rank, size, listeners) = (link.rank(), link.size(), listeners(link, call));
        let others = (1..size).map(|distance| link.above(distance));
        match call {
            Collective::Broadcast { root, .. } => self.broadcast(root.index(), len).await,
            Collective::AllGather { send, receive } => {
                for source in others {
                    let (room, theirs) = (receive.get_mut(source, size), self.terms[source]);
                    let (ours, theirs) =
                        (link.heading.typed(room.as_buffer()), (Heading(theirs.heading), theirs.len));
                    Heading::compare((ours, room.len()), theirs, link.actual(source), Tense::Present)?;
                    self.pull(source, 0, room).await?;
                }
                self.keep(*send, receive.get_mut(rank, size)).await
            }
            Collective::AllToAll { send, receive } => {
                for source in others {
                    self.pull(source, rank * len, receive.get_mut(source, size)).await?;
                }
                self.keep(send.as_ref().map(|send| send.get(rank, size)), receive.get_mut(rank, size)).await
            }
            Collective::Reduce { reduction, .. } | Collective::AllReduce(reduction) => {
                self.reduce(reduction, listeners).await
            }
            Collective::ReduceScatter { counts, reduction } => {
                let share =
                    reduction.shares(counts.as_deref(), size).nth(rank).expect("each rank has a share");
                self.fold(share.clone(), |_, posted, piece| {
                    posted.fold_into_result(reduction, piece.clone(), piece.start - share.start);
                    Ok(())
                })
                .await
            }
            _ => unreachable!("other calls have no terms"),
        }
    }

    /// Every rank copies a slice from the root to all the others.
    async fn broadcast(&mut self, root: usize, len: usize) -> Result<()> {
        let size = self.rounds.link.size();
        self.by_pieces(self.slice(len), size - 1, |this, piece| {
            let data = this.reach(this.terms[root].source, piece.start, piece.len())?;
            let targets = this.targets((0..size).filter(|&rank| rank != root), &piece)?;
            // SAFETY: Lent.
            let data = unsafe { slice::from_raw_parts(data.as_ptr().as_ptr(), piece.len()) };
            segments(data.len(), SPREAD_BYTES)
                .for_each(|block| spread(&data[block.clone()], &targets, block.start));
            Ok(())
        })
        .await
    }

    /// Every rank combines a slice of all operands, and stores that for all `listeners`.
    async fn reduce(&mut self, reduction: &mut Reduction<'_>, listeners: Range<usize>) -> Result<()> {
        let rank = self.rounds.link.rank();
        self.fold(self.slice(reduction.operand().len()), |this, posted, piece| {
            let targets = this.targets(listeners.clone().filter(|&other| other != rank), &piece)?;
            posted.fold_by_blocks(reduction, piece.clone(), |reduction, start, block| {
                spread(block, &targets, start - piece.start);
                if listeners.contains(&rank) {
                    reduction.receive.unpack(start, block);
                }
            });
            Ok(())
        })
        .await
    }

    /// Hands `take` each piece of `wanted`, with those bytes of all operands.
    async fn fold(
        &mut self,
        wanted: Range<usize>,
        mut take: impl FnMut(&Self, Posted<'_, Lent>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (rank, size) = (self.rounds.link.rank(), self.rounds.link.size());
        self.by_pieces(wanted, size / 2, |this, piece| {
            let lent = this.terms.iter().map(|terms| this.reach(terms.source, piece.start, piece.len()));
            let (posts, operands) = (&Lent(lent.collect::<Result<_>>()?), Operands::All(size));
            take(
                this,
                Posted { board: posts, rank, operands, len: piece.len(), anchor: (piece.start, 0) },
                piece,
            )
        })
        .await
    }
}

/// Stores `block` at `offset` of each of `targets`, which have been reached for the current visit.
fn spread(block: &[u8], targets: &[Reached], offset: usize) {
    for target in targets {
        // SAFETY: the bytes are inside, and only this rank touches them (Lent).
        unsafe {
            target.bytes(offset, block.len()).as_ptr().copy_from_nonoverlapping(block.as_ptr(), block.len())
        };
    }
}
