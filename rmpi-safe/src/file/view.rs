//! The part of a file that one rank sees.

use std::marker::PhantomData;

use rmpi_core::io::Call;
use rmpi_core::{ensure, error};

use super::{DataRepresentation, ViewPlan};
use crate::datatype::{Darray, Layout, OwnedDatatype, Plain, Subarray};
use crate::error::Result;
use crate::info::Info;

/// The datatype of `T` in a file. Where it can, it has no displacement in bytes, and so fits any representation.
pub(super) fn element<T: Plain>() -> OwnedDatatype {
    match T::PRIMITIVE.filter(|primitive| primitive.size() < size_of::<T>()) {
        Some(primitive) => {
            primitive.layout().contiguous(size_of::<T>() / primitive.size()).expect("it has a size")
        }
        None => T::plain_layout().retain(),
    }
}

/// The elements of a file that one rank sees: a pattern of elements and holes, repeated without end.
///
/// Invalid arguments are reported by [`set_view`](super::File::set_view), so that all ranks learn of them.
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// // Columns 50 to 99 of a matrix of 80 by 100, after a header of 16 bytes.
/// let view = FileView::<f64>::subarray(Subarray::new([80, 100], [0..80, 50..100]))
///     .displacement(16)
///     .representation(DataRepresentation::EXTERNAL32);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct FileView<T> {
    plan: Result<ViewPlan>,
    info: Info,
    element: PhantomData<fn(T) -> T>,
}

impl<T: Plain> FileView<T> {
    /// Every element.
    pub fn whole() -> Self {
        ViewPlan::of(&element::<T>()).into()
    }

    /// The pattern that `construct` makes of the datatype of `T`, with any of [`Layout`]'s constructors.
    pub fn pattern(construct: impl FnOnce(&Layout) -> Result<OwnedDatatype>) -> Self {
        Self::whole().change(|plan| Ok(ViewPlan { pattern: construct(&plan.element)?, ..plan }))
    }

    /// A box within an array. The file may hold one such array after another.
    pub fn subarray(array: Subarray) -> Self {
        Self::pattern(|element| element.subarray(array))
    }

    /// One process's share of a distributed array.
    pub fn darray(array: Darray) -> Self {
        Self::pattern(|element| element.darray(array))
    }

    /// The blocks of `block_length` elements that fall to number `index`, if the file is dealt to `parties` in turn.
    pub fn interleaved(block_length: usize, index: usize, parties: usize) -> Self {
        Self::pattern(|element| {
            ensure!(index < parties, Arg, "there is no number {index} among {parties} parties");
            let too_long = || error!(Arg, "{parties} blocks of {block_length} elements are too long");
            let period = block_length.checked_mul(parties).ok_or_else(too_long)?;
            let start = index * block_length;
            element.subarray(Subarray::new([period], std::array::from_fn(|_| start..start + block_length)))
        })
    }

    /// Lets the view start at this byte of the file. Otherwise it starts at 0, or in a sequential file where the
    /// shared pointer is.
    pub fn displacement(self, bytes: u64) -> Self {
        self.change(|plan| Ok(ViewPlan { displacement: Some(bytes), ..plan }))
    }

    /// Says how the file stores numbers. Otherwise it stores them as memory does.
    pub fn representation(self, representation: DataRepresentation) -> Self {
        self.change(|plan| Ok(ViewPlan { representation, ..plan }))
    }

    /// Gives hints, which are added to the file's.
    pub fn info(self, info: impl Into<Info>) -> Self {
        Self { info: info.into(), ..self }
    }

    fn change(self, change: impl FnOnce(ViewPlan) -> Result<ViewPlan>) -> Self {
        Self { plan: self.plan.and_then(change), ..self }
    }

    /// Makes the core's call.
    #[doc(hidden)]
    pub fn apply(self, call: Call) -> Result<()> {
        call.set_view(self.plan, &self.info)
    }
}

/// Any view that MPI can describe. Offsets then count its element, of which each buffer must consist.
impl<T> From<ViewPlan> for FileView<T> {
    fn from(plan: ViewPlan) -> Self {
        Self { plan: Ok(plan), info: Info::new(), element: PhantomData }
    }
}
