//! Reductions and scans. They work on packed bytes, a segment at a time.

use std::ops::Range;

use smallvec::SmallVec;

use super::SEGMENT;
use super::broadcast::doublings;
use crate::collective::link::Link;
use crate::collective::reduction::{Bracketing, Reduction, segments};
use crate::datatype::{Buffer, BufferMut};
use crate::error::Result;
use crate::op::Reducer;

/// Longer operands are divided among the ranks, which takes twice the steps but moves less.
const SHORT: usize = 16 << 10;

type Stage = SmallVec<[u8; 64]>;

/// Who gets the result of a reduction.
#[derive(Clone, Debug)]
pub(in crate::collective) enum Recipients {
    All,
    Root(usize),
    /// Every rank gets some bytes of it, and this rank these.
    Scattered(Range<usize>),
}

impl Recipients {
    /// What `rank`, which is this one, gets of a result of `len` bytes.
    fn wanted(&self, rank: usize, len: usize) -> Range<usize> {
        match self {
            Self::Root(root) if *root != rank => 0..0,
            Self::All | Self::Root(_) => 0..len,
            Self::Scattered(range) => range.clone(),
        }
    }
}

pub(in crate::collective) async fn reduce(
    link: Link<'_>,
    reduction: &mut Reduction<'_>,
    recipients: &Recipients,
) -> Result<()> {
    let (len, step) = (reduction.operand().len(), SEGMENT.next_multiple_of(reduction.reducer.granule()));
    let wanted = recipients.wanted(link.rank(), len);
    let root = if let Recipients::Root(root) = recipients { Some(*root) } else { None };
    let direct =
        wanted.len() == len && reduction.receive.len() == len && reduction.receive.layout().is_plain();
    let mut stage = Stage::from_elem(0, if direct { 0 } else { len.min(step) });
    let mut other = Stage::new();
    for range in segments(len, step) {
        let link = link.with(|heading| heading.long(range.len() > SHORT).more(range.end < len));
        if !direct {
            reduction.operand().pack(range.start, &mut stage[..range.len()]);
        }
        let ours = match reduction.receive.as_bytes_mut().filter(|_| direct) {
            Some(result) => {
                let ours = &mut result[range.clone()];
                reduction.send.inspect(|send| send.pack(range.start, ours));
                ours
            }
            None => &mut stage[..range.len()],
        };
        Partial { link, reducer: &reduction.reducer, ours, other: &mut other }.reduce(root).await?;
        let (start, end) = (wanted.start.max(range.start), wanted.end.min(range.end));
        if !direct && start < end {
            reduction.receive.unpack(start - wanted.start, &stage[start - range.start..end - range.start]);
        }
    }
    Ok(())
}

/// This rank's partial result for one segment, and room for another rank's.
struct Partial<'a> {
    link: Link<'a>,
    reducer: &'a Reducer,
    ours: &'a mut [u8],
    other: &'a mut Stage,
}

impl Partial<'_> {
    /// Combines the range `kept` with the partner's, while sending it the range `given`, if any.
    async fn absorb(
        &mut self,
        partner: usize,
        kept: Range<usize>,
        given: Option<Range<usize>>,
    ) -> Result<()> {
        if self.other.len() < kept.len() {
            *self.other = Stage::from_elem(0, kept.len());
        }
        let theirs = &mut self.other[..kept.len()];
        let room = BufferMut::bytes(theirs);
        match given {
            Some(given) => self.link.swap(partner, Buffer::bytes(&self.ours[given]), partner, room).await?,
            None => self.link.receive(partner, room).await?,
        }
        if partner < self.link.rank() {
            self.reducer.fold(theirs, &mut self.ours[kept]);
        } else {
            self.reducer.fold_left(&mut self.ours[kept], theirs);
        }
        Ok(())
    }

    /// Leaves the result in `ours` at the root, or without one at every rank.
    async fn reduce(mut self, root: Option<usize>) -> Result<()> {
        let (link, all) = (self.link, 0..self.ours.len());
        let tree = Tree::new(link, root);
        let (rank, pair) = (link.rank(), tree.bracketing.ranks_of(tree.leaf));
        let mate = (pair.len() == 2).then_some(rank ^ 1);
        if let Some(mate) = mate {
            if tree.speaker(tree.leaf) == mate {
                link.send(mate, Buffer::bytes(self.ours)).await?;
                return if root.is_none() {
                    link.receive(mate, BufferMut::bytes(self.ours)).await
                } else {
                    Ok(())
                };
            }
            self.absorb(mate, all.clone(), None).await?;
        }
        if all.len() > SHORT {
            self.by_halving(tree).await?
        } else {
            self.by_doubling(tree).await?
        }
        match mate.filter(|_| root.is_none()) {
            Some(mate) => link.send(mate, Buffer::bytes(self.ours)).await,
            None => Ok(()),
        }
    }

    /// Partners combine all their data in each step.
    async fn by_doubling(&mut self, tree: Tree) -> Result<()> {
        let all = 0..self.ours.len();
        for bit in doublings(tree.bracketing.leaves) {
            if tree.leaves_at(bit) {
                return self.link.send(tree.partner(bit), Buffer::bytes(self.ours)).await;
            }
            self.absorb(tree.partner(bit), all.clone(), tree.root.is_none().then(|| all.clone())).await?;
        }
        Ok(())
    }

    /// Rabenseifner's algorithm: partners combine half their data each, and the results go back the same way.
    async fn by_halving(&mut self, tree: Tree) -> Result<()> {
        let (granule, mut kept) = (self.reducer.granule(), 0..self.ours.len());
        let mut steps = Vec::new();
        for bit in doublings(tree.bracketing.leaves) {
            let middle = kept.start + kept.len() / granule / 2 * granule;
            let (low, high) = (kept.start..middle, middle..kept.end);
            let given;
            (kept, given) = if tree.leaf & bit == 0 { (low, high) } else { (high, low) };
            self.absorb(tree.partner(bit), kept.clone(), Some(given.clone())).await?;
            steps.push((bit, [kept.clone(), given]));
        }
        for (bit, halves) in steps.into_iter().rev() {
            let [kept, given] = self.ours.get_disjoint_mut(halves).expect("halves do not overlap");
            let (partner, kept, given) = (tree.partner(bit), Buffer::bytes(kept), BufferMut::bytes(given));
            match tree.root {
                None => self.link.swap(partner, kept, partner, given).await?,
                Some(_) if tree.leaves_at(bit) => return self.link.send(partner, kept).await,
                Some(_) => self.link.receive(partner, given).await?,
            }
        }
        Ok(())
    }
}

/// This rank's leaf in the bracketing, and where the result is bound.
#[derive(Clone, Copy)]
struct Tree {
    bracketing: Bracketing,
    leaf: usize,
    root: Option<usize>,
}

impl Tree {
    fn new(link: Link<'_>, root: Option<usize>) -> Self {
        let bracketing = Bracketing::new(link.size());
        Self { bracketing, leaf: bracketing.leaf_of(link.rank()), root }
    }

    /// The rank that acts for a leaf.
    fn speaker(self, leaf: usize) -> usize {
        let ranks = self.bracketing.ranks_of(leaf);
        self.root.filter(|root| ranks.contains(root)).unwrap_or(ranks.start)
    }

    fn partner(self, bit: usize) -> usize {
        self.speaker(self.leaf ^ bit)
    }

    /// Whether the partner across `bit` is nearer to the root, so that this rank hands over and is done.
    fn leaves_at(self, bit: usize) -> bool {
        self.root.is_some_and(|root| (self.bracketing.leaf_of(root) ^ self.leaf) & bit != 0)
    }
}

/// After each step a rank has combined twice as many of the operands below it. An exclusive scan first moves
/// every operand up by one rank.
pub(super) async fn scan(link: Link<'_>, reduction: &mut Reduction<'_>, exclusive: bool) -> Result<()> {
    let (len, step) = (reduction.operand().len(), SEGMENT.next_multiple_of(reduction.reducer.granule()));
    let (rank, size, first) = (link.rank(), link.size(), usize::from(exclusive));
    let mut stage = Stage::from_elem(0, 2 * len.min(step));
    for range in segments(len, step) {
        let link = link.with(|heading| heading.more(range.end < len));
        let (mut ours, mut theirs) = stage[..2 * range.len()].split_at_mut(range.len());
        reduction.operand().pack(range.start, ours);
        if exclusive {
            shift(link, 1, 0, ours, theirs).await?;
            std::mem::swap(&mut ours, &mut theirs);
        }
        if rank < first {
            continue;
        }
        for distance in doublings(size - first) {
            if shift(link, distance, first, ours, theirs).await? {
                reduction.reducer.fold(theirs, ours);
            }
        }
        reduction.receive.unpack(range.start, ours);
    }
    Ok(())
}

/// Passes data `distance` ranks upwards, among the ranks from `first` on. Returns whether any came.
async fn shift(
    link: Link<'_>,
    distance: usize,
    first: usize,
    ours: &[u8],
    theirs: &mut [u8],
) -> Result<bool> {
    let (to, from) =
        (link.rank() + distance, link.rank().checked_sub(distance).filter(|&from| from >= first));
    let send = (to < link.size()).then_some((to, Buffer::bytes(ours)));
    link.exchange(send.into_iter(), from.zip(Some(BufferMut::bytes(theirs))).into_iter()).await?;
    Ok(from.is_some())
}
