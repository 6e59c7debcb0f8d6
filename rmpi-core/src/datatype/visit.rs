//! Lists the runs of memory that a datatype names, for transfers that the kernel makes.

use std::ops::Range;

use super::Layout;
use super::buffer::check_range;
use super::plan::{Part, Plan, Shape};

impl Layout {
    /// Calls `visit(displacement, len)` for each run of memory that holds the `packed_len` packed bytes from
    /// `packed_offset` on of `count` elements. Runs come in packed order, and adjacent ones come as one.
    ///
    /// # Panics
    /// If those bytes are not within the elements.
    #[track_caller]
    pub(crate) fn for_each_run(
        &self,
        count: usize,
        packed_offset: usize,
        packed_len: usize,
        mut visit: impl FnMut(isize, usize),
    ) {
        check_range("bytes", packed_offset, packed_len, count.saturating_mul(self.size()));
        let mut pending = None::<(isize, usize)>;
        let mut merge = |at: isize, len: usize| match &mut pending {
            Some((start, run)) if start.wrapping_add_unsigned(*run) == at => *run += len,
            _ => pending.replace((at, len)).into_iter().for_each(|(at, len)| visit(at, len)),
        };
        self.for_each_stripe(packed_offset..packed_offset + packed_len, &mut |at, len, count, stride| {
            (0..count).for_each(|index| merge(step(at, index, stride), len));
        });
        pending.into_iter().for_each(|(at, len)| visit(at, len));
    }

    /// Like [`for_each_run`](Self::for_each_run), for a range of the packed bytes of an endless row of elements.
    /// Runs at even distances come in one call, and adjacent ones may come apart.
    pub(crate) fn for_each_stripe(&self, packed: Range<usize>, visit: Visit<'_>) {
        let plan = &self.geometry.plan;
        if !packed.is_empty() {
            row(plan, plan.offset, self.extent(), packed, visit);
        }
    }
}

/// Gets `(displacement, len, count, stride)` for `count` runs of `len` bytes.
type Visit<'a> = &'a mut dyn FnMut(isize, usize, usize, isize);

fn step(at: isize, count: usize, stride: isize) -> isize {
    at.wrapping_add(stride.wrapping_mul(count.cast_signed()))
}

/// The share of `range` that falls on the `size` bytes at `start`, counted from those.
fn share(range: &Range<usize>, start: usize, size: usize) -> Range<usize> {
    range.start.saturating_sub(start)..size.min(range.end - start)
}

/// The index and the share of each item of `size` bytes that `range` touches.
fn items(range: Range<usize>, size: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    (range.start / size..range.end.div_ceil(size))
        .map(move |index| (index, share(&range, index * size, size)))
}

fn run(at: isize, range: Range<usize>, visit: Visit<'_>) {
    visit(at.wrapping_add_unsigned(range.start), range.len(), 1, 0);
}

fn row(body: &Plan, at: isize, stride: isize, range: Range<usize>, visit: Visit<'_>) {
    if body.gapless && stride == body.size.cast_signed() {
        return run(at, range, visit);
    }
    let one_by_one = |range: Range<usize>, visit: Visit<'_>| {
        items(range, body.size)
            .for_each(|(index, share)| single(body, step(at, index, stride), share, visit));
    };
    let whole = range.start.div_ceil(body.size)..range.end / body.size;
    if !body.gapless || whole.is_empty() {
        return one_by_one(range, visit);
    }
    one_by_one(range.start..whole.start * body.size, visit);
    visit(step(at, whole.start, stride), body.size, whole.len(), stride);
    one_by_one(whole.end * body.size..range.end, visit);
}

fn single(plan: &Plan, at: isize, range: Range<usize>, visit: Visit<'_>) {
    match &plan.shape {
        Shape::Run => run(at, range, visit),
        Shape::Strided { stride, body } => row(body, at, *stride, range, visit),
        Shape::Scattered { len, offsets } => {
            items(range, *len).for_each(|(index, share)| run(at.wrapping_add(offsets[index]), share, visit));
        }
        Shape::Sequence(parts) => {
            let first = parts.partition_point(|part| part.start <= range.start) - 1;
            for Part { start, plan } in parts[first..].iter().take_while(|part| part.start < range.end) {
                single(plan, at.wrapping_add(plan.offset), share(&range, *start, plan.size), visit);
            }
        }
    }
}
