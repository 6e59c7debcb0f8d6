//! Buffers that have one part for each rank.

use std::ops::Range;

use smallvec::SmallVec;

use crate::datatype::{Buffer, BufferMut};
use crate::ensure;
use crate::error::Result;

/// Data with one part for each rank or neighbour.
#[derive(Clone, Debug)]
pub enum Divided<B> {
    /// One buffer, in equal parts.
    Even(B),
    /// A buffer for each part, of any length and type: MPI's v and w forms.
    Each(Vec<B>),
}

/// A list that needs no allocation in a small call.
pub type Few<T> = SmallVec<[T; 4]>;
/// Parts to be sent.
pub type Parts<'a> = Divided<Buffer<'a>>;
/// Parts to be received into.
pub type PartsMut<'a> = Divided<BufferMut<'a>>;

#[inline]
fn check_ranges(ranges: &[Range<usize>], count: usize) -> Result<()> {
    ranges.iter().enumerate().try_for_each(|(index, range)| {
        ensure!(
            range.start <= range.end && range.end <= count,
            Buffer,
            "part {index}, elements {range:?}, is outside a buffer of {count} elements"
        );
        Ok(())
    })
}

impl<B> Divided<B> {
    #[inline]
    pub(super) fn is_even(&self) -> bool {
        matches!(self, Self::Even(_))
    }

    /// The buffer, where the parts are one or none.
    pub(super) fn into_only(self) -> Option<B> {
        match self {
            Self::Even(whole) => Some(whole),
            Self::Each(mut each) => each.pop(),
        }
    }

    /// Checks that there are `parts` parts. `role` says whether they are sent or received.
    #[inline(always)]
    fn check_with(&self, role: &'static str, parts: usize, count: impl FnOnce(&B) -> usize) -> Result<()> {
        match self {
            Self::Even(whole) => {
                let count = count(whole);
                ensure!(
                    count.is_multiple_of(parts),
                    Count,
                    "a {role} buffer of {count} elements does not divide into {parts} equal parts"
                );
            }
            Self::Each(each) => {
                let given = each.len();
                ensure!(given == parts, Count, "the {role} buffer has {given} parts, but {parts} are needed");
            }
        }
        Ok(())
    }
}

impl<'a> Parts<'a> {
    /// Ranges of the elements of `whole`, which may overlap.
    ///
    /// # Errors
    /// `Buffer` if one is outside it.
    #[inline]
    pub fn ranges(whole: Buffer<'a>, ranges: &[Range<usize>]) -> Result<Self> {
        check_ranges(ranges, whole.count())?;
        Ok(Self::Each(ranges.iter().map(|range| whole.slice(range.start, range.len())).collect()))
    }

    #[inline(always)]
    pub(super) fn check(&self, parts: usize) -> Result<()> {
        self.check_with("send", parts, Buffer::count)
    }

    /// Part `index` of `parts`.
    #[inline(always)]
    pub(super) fn get(&self, index: usize, parts: usize) -> Buffer<'a> {
        match self {
            Self::Even(whole) => whole.slice(index * (whole.count() / parts), whole.count() / parts),
            Self::Each(each) => each[index],
        }
    }
}

impl<'a> PartsMut<'a> {
    /// Ranges of the elements of `whole`, in any order.
    ///
    /// # Errors
    /// `Buffer` if one is outside it, or two overlap.
    #[inline]
    pub fn ranges(whole: BufferMut<'a>, ranges: &[Range<usize>]) -> Result<Self> {
        check_ranges(ranges, whole.count())?;
        let order = (!ranges.is_sorted_by_key(|range| range.start)).then(|| {
            let mut order: Vec<usize> = (0..ranges.len()).collect();
            order.sort_by_key(|&index| ranges[index].start);
            order
        });
        let order = (0..ranges.len()).map(|place| order.as_ref().map_or(place, |order| order[place]));
        let mut each: Vec<_> = ranges.iter().map(|_| BufferMut::empty()).collect();
        let (mut rest, mut used, mut previous) = (whole, 0, 0);
        for index in order.filter(|&index| !ranges[index].is_empty()) {
            let (range, other) = (&ranges[index], &ranges[previous]);
            ensure!(
                range.start >= used,
                Buffer,
                "parts {previous} and {index} of a receive buffer overlap: elements {other:?} and {range:?}"
            );
            (each[index], rest) = rest.split_at(range.start - used).1.split_at(range.len());
            (used, previous) = (range.end, index);
        }
        Ok(Self::Each(each))
    }

    #[inline(always)]
    pub(super) fn check(&self, parts: usize) -> Result<()> {
        self.check_with("receive", parts, BufferMut::count)
    }

    /// Part `index` of `parts`, to be read.
    #[inline(always)]
    pub(super) fn get(&self, index: usize, parts: usize) -> Buffer<'_> {
        match self {
            Self::Even(whole) => Parts::Even(whole.as_buffer()).get(index, parts),
            Self::Each(each) => each[index].as_buffer(),
        }
    }

    /// The first of `parts` parts that has any data, whose type stands for all.
    pub(super) fn sample(&self, parts: usize) -> Buffer<'_> {
        (0..parts)
            .map(|index| self.get(index, parts))
            .find(|part| !part.is_empty())
            .unwrap_or(Buffer::empty())
    }

    /// The same parts, to be read.
    pub(super) fn as_parts(&self) -> Parts<'_> {
        match self {
            Self::Even(whole) => Parts::Even(whole.as_buffer()),
            Self::Each(each) => Parts::Each(each.iter().map(BufferMut::as_buffer).collect()),
        }
    }

    /// Part `index` of `parts`.
    #[inline]
    pub(super) fn get_mut(&mut self, index: usize, parts: usize) -> BufferMut<'_> {
        match self {
            Self::Even(whole) => whole.slice(index * (whole.count() / parts), whole.count() / parts),
            Self::Each(each) => each[index].reborrow(),
        }
    }

    /// All `parts` parts, in order.
    #[inline]
    pub(super) fn each_mut(&mut self, parts: usize) -> impl Iterator<Item = BufferMut<'_>> {
        let (mut rest, mut each) = match self {
            Self::Even(whole) => (Some(whole.reborrow()), [].iter_mut()),
            Self::Each(each) => (None, each.iter_mut()),
        };
        let count = rest.as_ref().and_then(|whole| whole.count().checked_div(parts)).unwrap_or(0);
        (0..parts).map_while(move |_| {
            let Some(whole) = rest.take() else { return each.next().map(BufferMut::reborrow) };
            let (part, after) = whole.split_at(count);
            rest = Some(after);
            Some(part)
        })
    }

    /// The same in a list.
    pub(super) fn split(&mut self, parts: usize) -> Vec<BufferMut<'_>> {
        let mut each = Vec::with_capacity(parts);
        each.extend(self.each_mut(parts));
        each
    }
}
