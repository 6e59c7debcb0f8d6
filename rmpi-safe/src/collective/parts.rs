//! The ways to divide a described call's buffer into one part for each rank or neighbour.
#![expect(unsafe_code)]

use std::ops::Range;

use rmpi_core::collective::{Parts, PartsMut};
use rmpi_core::{ensure, error};

use super::holders::{Input, Output};
use crate::datatype::{Elements, ElementsMut, Equivalence, Selection};
use crate::error::Result;

/// Data with a part for each rank or neighbour: any [`Input`], which is divided equally, or [`Ranges`], [`Separate`]
/// or [`Selected`]. Either all ranks divide equally, or none does.
pub trait InputParts {
    /// Whether all parts are alike.
    #[doc(hidden)]
    const EVEN: bool = false;

    /// Nothing if they are in place.
    #[doc(hidden)]
    fn input_parts(&self) -> Result<Option<Parts<'_>>>;
}

/// Room with a part for each rank or neighbour: any [`Output`], which is divided equally, or [`Ranges`],
/// [`Separate`] or [`Selected`]. Either all ranks divide equally, or none does.
pub trait OutputParts {
    /// Whether all parts are alike.
    #[doc(hidden)]
    const EVEN: bool = false;

    #[doc(hidden)]
    fn output_parts(&mut self) -> Result<PartsMut<'_>>;
}

/// A buffer that cannot be left out. `role` says whether it is sent or received.
#[inline]
pub(super) fn needed<B>(buffer: Option<B>, role: &'static str) -> Result<B> {
    buffer.ok_or_else(|| error!(Buffer, "the {role} buffer of this collective cannot be in place"))
}

impl<I: Input> InputParts for I {
    const EVEN: bool = true;

    #[inline]
    fn input_parts(&self) -> Result<Option<Parts<'_>>> {
        Ok(self.input().map(Parts::Even))
    }
}

impl<O: Output> OutputParts for O {
    const EVEN: bool = true;

    #[inline]
    fn output_parts(&mut self) -> Result<PartsMut<'_>> {
        needed(self.output(), "receive").map(PartsMut::Even)
    }
}

/// Parts that are ranges of one buffer's elements, as in MPI's v forms. Those that are received must not overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ranges<B> {
    /// The buffer that holds all parts.
    pub buffer: B,
    /// The elements of each part.
    pub ranges: Vec<Range<usize>>,
}

impl<B> Ranges<B> {
    /// Parts of the given lengths, one after the other from the start of `buffer`.
    pub fn consecutive(buffer: B, counts: impl IntoIterator<Item = usize>) -> Self {
        let next = |end: &mut usize, count| Some(std::mem::replace(end, end.saturating_add(count))..*end);
        Self { buffer, ranges: counts.into_iter().scan(0, next).collect() }
    }
}

impl<B: Input> InputParts for Ranges<B> {
    fn input_parts(&self) -> Result<Option<Parts<'_>>> {
        self.buffer.input().map(|whole| Parts::ranges(whole, &self.ranges)).transpose()
    }
}

impl<B: Output> OutputParts for Ranges<B> {
    fn output_parts(&mut self) -> Result<PartsMut<'_>> {
        PartsMut::ranges(needed(self.buffer.output(), "receive")?, &self.ranges)
    }
}

/// Parts that are a buffer each, of any length and datatype.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Separate<B>(pub Vec<B>);

impl<B: Input> InputParts for Separate<B> {
    fn input_parts(&self) -> Result<Option<Parts<'_>>> {
        let each = self.0.iter().map(|part| needed(part.input(), "send"));
        Ok(Some(Parts::Each(each.collect::<Result<_>>()?)))
    }
}

impl<B: Output> OutputParts for Separate<B> {
    fn output_parts(&mut self) -> Result<PartsMut<'_>> {
        let each = self.0.iter_mut().map(|part| needed(part.output(), "receive"));
        Ok(PartsMut::Each(each.collect::<Result<_>>()?))
    }
}

/// Parts that are a [`Selection`] each of one slice, as in MPI's w forms: the faces of a grid, or the blocks of a
/// transpose. Those that are received must not overlap.
#[derive(Clone, Debug)]
pub struct Selected<T, B> {
    /// The slice that holds all parts, or something that lends it.
    pub values: B,
    selections: Vec<Selection<T>>,
    /// Whether no two selections, or places in one, share a byte. Finding out costs as much as a copy.
    known_disjoint: bool,
}

impl<T: Equivalence, B> Selected<T, B> {
    /// One part for each selection.
    pub fn new(values: B, selections: impl IntoIterator<Item = Selection<T>>) -> Self {
        Self { values, selections: selections.into_iter().collect(), known_disjoint: false }
    }
}

fn select<'a, T: Equivalence>(selections: &'a [Selection<T>], values: &'a [T]) -> Result<Vec<Elements<'a>>> {
    selections.iter().map(|selection| selection.of(values)).collect()
}

/// Checks that parts whose origin is the start of `len` bytes name none of those twice.
fn check_disjoint(parts: &[Elements<'_>], len: usize) -> Result<()> {
    let (mut marks, named) = (vec![0u8; len], parts.iter().map(Elements::len).sum::<usize>());
    if named <= len {
        for part in parts {
            ElementsMut::within(&mut marks, 0, part.count(), part.layout())?.unpack(0, &vec![1; part.len()]);
        }
    }
    let marked = marks.iter().filter(|&&mark| mark == 1).count();
    ensure!(marked == named, Buffer, "the selections of a receive buffer overlap");
    Ok(())
}

impl<T: Equivalence, B: AsRef<[T]>> InputParts for Selected<T, B> {
    fn input_parts(&self) -> Result<Option<Parts<'_>>> {
        Ok(Some(Parts::Each(select(&self.selections, self.values.as_ref())?)))
    }
}

impl<T: Equivalence, B: AsMut<[T]>> OutputParts for Selected<T, B> {
    fn output_parts(&mut self) -> Result<PartsMut<'_>> {
        let values = self.values.as_mut();
        let parts = select(&self.selections, values)?;
        if !self.known_disjoint {
            check_disjoint(&parts, size_of_val(values))?;
            self.known_disjoint = true;
        }
        let counts: Vec<usize> = parts.iter().map(Elements::count).collect();
        let origin = values.as_mut_ptr().cast();
        let part = |(selection, count): (_, usize)| {
            // SAFETY: a selection names whole values, here within the slice, which stays borrowed exclusively. No
            // byte is named twice.
            unsafe { ElementsMut::from_raw(origin, count, Selection::datatype(selection)) }
        };
        Ok(PartsMut::Each(self.selections.iter().zip(counts).map(part).collect()))
    }
}
