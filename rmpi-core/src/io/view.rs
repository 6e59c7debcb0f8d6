//! Which bytes of a file one rank sees.
//!
//! The visible bytes, in order, are the view's *stream*. This module maps ranges of that to places in the file.

use std::ops::Range;

use super::mode::Mode;
use super::representation::DataRepresentation;
use super::stripes::{self, Stripe};
use crate::datatype::{Datatype, Layout};
use crate::error::Result;
use crate::{ensure, error};

/// No access reaches this byte. Locks beyond it serve as flags.
pub(super) const FILE_LIMIT: usize = 1 << 62;

/// The arguments of a view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ViewPlan {
    /// The byte at which it starts. Without one that is 0, and in a sequential file the shared pointer's.
    #[doc(alias = "MPI_DISPLACEMENT_CURRENT")]
    pub displacement: Option<u64>,
    /// MPI's etype: what offsets count, and what is read and written. Bytes match any type.
    pub element: Datatype,
    /// MPI's filetype: elements and holes, repeated without end.
    pub pattern: Datatype,
    /// How numbers are stored.
    pub representation: DataRepresentation,
}

impl ViewPlan {
    /// The whole file, as native elements.
    pub fn of(element: &Layout) -> Self {
        let (element, representation) = (element.retain(), DataRepresentation::NATIVE);
        Self { displacement: None, pattern: element.clone(), element, representation }
    }
}

/// What the ranks' views are like together.
#[derive(Clone, Copy, Debug)]
pub(super) struct Company {
    pub(super) any_has_holes: bool,
    pub(super) all_ascend: bool,
    /// Whether they seem to be the same.
    pub(super) are_alike: bool,
}

#[derive(Debug)]
pub(super) struct View {
    pub(super) plan: ViewPlan,
    pub(super) displacement: usize,
    /// The bytes of the stream that one element takes.
    pub(super) unit: usize,
    /// The pattern, in the file's representation.
    tile: Datatype,
    runs_per_tile: usize,
    /// Those of this view alone, until the ranks have compared.
    pub(super) company: Company,
}

impl View {
    pub(super) fn new(plan: ViewPlan, mode: Mode) -> Result<Self> {
        let ViewPlan { displacement, element, pattern, representation } = &plan;
        ensure!(element.size() > 0, Type, "a view cannot consist of {element}, which has no bytes");
        let fits = pattern.size().is_multiple_of(element.size())
            && element.accepts(pattern.signature(1), pattern.size());
        ensure!(fits, Type, "a view's pattern, {pattern}, does not consist of its element, {element}");
        let start = displacement.unwrap_or(0);
        ensure!(start < FILE_LIMIT as u64, Arg, "a view cannot start at byte {start}, beyond any file");

        let (unit, tile) =
            (representation.stored_type(element)?.size(), representation.stored_type(pattern)?);
        let is_empty = tile.size() == 0;
        let forward = is_empty || (tile.true_bounds().start >= 0 && tile.extent() > 0);
        ensure!(
            forward,
            Type,
            "a view's pattern, {pattern}, must have no negative displacement and a positive extent"
        );
        let ascends = is_empty || tile.ascends();
        ensure!(
            ascends || !mode.write,
            Type,
            "in a file that is written the elements of a view must ascend and not overlap, unlike those of {pattern}"
        );
        let runs_per_tile = tile.run_count();
        let has_holes = !is_empty && (runs_per_tile > 1 || tile.extent() != tile.size().cast_signed());
        ensure!(!(has_holes && mode.sequential), Type, "the view of a sequential file cannot have holes");
        let company = Company { any_has_holes: has_holes, all_ascend: ascends, are_alike: true };
        Ok(Self { plan, displacement: start as usize, unit, tile, runs_per_tile, company })
    }

    /// Whether the stream is one range of the file.
    pub(super) fn is_contiguous(&self) -> bool {
        self.runs_per_tile == 1 && self.tile.extent() == self.tile.size().cast_signed()
    }

    /// What views that show the same bytes have in common, unless their patterns repeat at other lengths.
    pub(super) fn outline(&self) -> impl std::hash::Hash + use<> {
        let tile = &self.tile;
        let first = self.displacement + tile.true_bounds().start.cast_unsigned();
        (first, (!self.is_contiguous()).then(|| (tile.size(), tile.extent(), tile.true_extent())))
    }

    /// Fails unless the shared pointer means the same to all ranks.
    pub(super) fn check_common(&self) -> Result<()> {
        ensure!(self.company.are_alike, Arg, "the shared pointer needs the same view on all ranks");
        Ok(())
    }

    /// The `len` bytes of the stream from element `offset` on. Other methods take only parts of such ranges.
    pub(super) fn range(&self, offset: u64, len: usize) -> Result<Range<usize>> {
        if len == 0 {
            return Ok(0..0);
        }
        ensure!(self.tile.size() > 0, Arg, "this rank's view has no elements, so it cannot access any");
        let start = (offset as usize).checked_mul(self.unit);
        let range = start.and_then(|start| Some(start..start.checked_add(len)?));
        range
            .filter(|range| range.end <= self.stream_limit())
            .ok_or_else(|| error!(Arg, "{len} bytes at offset {offset} of the view lie beyond any file"))
    }

    /// The length of the stream of all tiles that lie below the limit. The tile must not be empty.
    fn stream_limit(&self) -> usize {
        let room = (FILE_LIMIT - self.displacement).checked_sub(self.tile.true_bounds().end.cast_unsigned());
        let tiles = room.map_or(0, |room| room / self.tile.extent().cast_unsigned() + 1);
        tiles.saturating_mul(self.tile.size()).min(FILE_LIMIT)
    }

    /// Where a byte of the stream lies.
    pub(super) fn locate(&self, byte: usize) -> usize {
        let mut found = 0;
        self.tile.for_each_stripe(byte..byte + 1, &mut |at, _, _, _| found = at.cast_unsigned());
        self.displacement + found
    }

    /// A range of the file that holds a range of the stream. If the view ascends, it is the smallest.
    pub(super) fn span(&self, range: &Range<usize>) -> Range<usize> {
        if range.is_empty() {
            return 0..0;
        }
        if self.company.all_ascend {
            return self.locate(range.start)..self.locate(range.end - 1) + 1;
        }
        let origin =
            |byte: usize| self.displacement + byte / self.tile.size() * self.tile.extent().cast_unsigned();
        origin(range.start)..origin(range.end - 1) + self.tile.true_bounds().end.cast_unsigned()
    }

    /// About how many runs a range of the stream has.
    pub(super) fn run_count(&self, range: &Range<usize>) -> usize {
        if self.span(range).len() == range.len() {
            return range.len().min(1);
        }
        (range.len() as u128 * self.runs_per_tile as u128).div_ceil(self.tile.size() as u128).max(2) as usize
    }

    /// The first byte of `range` that lies at `limit` or beyond, or the end of the range. The view must ascend.
    pub(super) fn cut(&self, range: Range<usize>, limit: usize) -> usize {
        partition(range, |byte| self.locate(byte) < limit)
    }

    /// The offset of the first element that starts at or after the end of a file of `size` bytes.
    pub(super) fn end_of(&self, size: u64) -> u64 {
        let elements = if self.tile.size() == 0 { 0 } else { self.stream_limit() / self.unit };
        partition(0..elements, |offset| (self.locate(offset * self.unit) as u64) < size) as u64
    }

    /// Replaces `list` with the places of a range of the stream.
    pub(super) fn stripes(&self, range: Range<usize>, list: &mut Vec<Stripe>) {
        list.clear();
        self.tile.for_each_stripe(range, &mut |at, len, count, stride| {
            let place =
                |index: usize| self.displacement + (at + index.cast_signed() * stride).cast_unsigned();
            if count > 1 && stride > len.cast_signed() {
                list.push(Stripe { at: place(0), len, count, stride: stride.cast_unsigned() });
            } else {
                (0..count).for_each(|index| stripes::push(list, Stripe::run(place(index), len)));
            }
        });
    }
}

/// The first number in `range` that is not `before`, which holds up to some point and not after it.
fn partition(Range { mut start, mut end }: Range<usize>, before: impl Fn(usize) -> bool) -> usize {
    if start == end || !before(start) {
        return start;
    }
    if before(end - 1) {
        return end;
    }
    while start < end {
        let middle = start.midpoint(end);
        (start, end) = if before(middle) { (middle + 1, end) } else { (start, middle) };
    }
    start
}
