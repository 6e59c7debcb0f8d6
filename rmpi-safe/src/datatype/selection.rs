//! Datatypes that pick whole elements from a slice, and so can be applied to one without `unsafe`.
//!
//! Invariant *whole*: a selection's datatype is made of `T`'s datatype at multiples of `T`'s size. So wherever
//! it lies within a slice of `T`, it names only bytes that `T`'s own datatype names, as the same primitives.
#![expect(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::OnceLock;

use rmpi_core::{ensure, error};

use super::{Block, Darray, Elements, ElementsMut, Equivalence, Layout, OwnedDatatype, Subarray};
use crate::error::{AtCaller, Result};

/// Some elements of a slice of `T`, in some order: a column, a face of a grid, a list of indices.
///
/// Make it once, and apply it to any slice to get a buffer. Nothing is copied until the buffer is sent. The
/// constructors fail as [`OwnedDatatype::new`] does.
///
/// ```
/// use rmpi_safe::datatype::{Representation, Selection, pack};
///
/// let matrix: [u8; 6] = [1, 2, 3, 4, 5, 6];
/// let column = Selection::strided(2, 1, 3)?;
/// assert_eq!(pack(&column.of(&matrix[1..])?, Representation::Native), [2, 5]);
/// assert!(column.of(&matrix[3..]).is_err());
/// # rmpi_safe::error::Result::<()>::Ok(())
/// ```
pub struct Selection<T> {
    datatype: OwnedDatatype,
    count: usize,
    /// Whether the repetitions may be written. Finding out can cost as much as a copy.
    disjoint: OnceLock<Result<()>>,
    element: PhantomData<fn(T) -> T>,
}

#[inline]
fn distance(elements: usize) -> Result<isize> {
    isize::try_from(elements).map_err(|_| error!(Disp, "no slice has {elements} elements"))
}

impl<T: Equivalence> Selection<T> {
    #[track_caller]
    fn new(construct: impl FnOnce(&Layout) -> Result<OwnedDatatype>) -> Result<Self> {
        let (element, size) = (T::equivalent_layout(), size_of::<T>());
        let extent = element.extent();
        ensure!(
            extent == size.cast_signed(),
            Type,
            "{element} has the extent {extent}, but its type {size} bytes"
        );
        Ok(Self {
            datatype: construct(element).at_caller()?,
            count: 1,
            disjoint: OnceLock::new(),
            element: PhantomData,
        })
    }

    /// `count` blocks of `block_length` elements, which start `stride` elements apart.
    #[doc(alias = "MPI_Type_vector")]
    #[track_caller]
    pub fn strided(count: usize, block_length: usize, stride: usize) -> Result<Self> {
        Self::new(|element| element.vector(count, block_length, distance(stride)?))
    }

    /// The elements at `indices`.
    #[doc(alias = "MPI_Type_create_indexed_block")]
    #[track_caller]
    pub fn indices(indices: impl IntoIterator<Item = usize>) -> Result<Self> {
        Self::new(|element| {
            let indices: Vec<isize> = indices.into_iter().map(usize::cast_signed).collect();
            indices.iter().try_for_each(|index| distance(index.cast_unsigned()).map(drop))?;
            element.indexed_block(1, indices)
        })
    }

    /// The elements in each of `ranges`.
    #[doc(alias = "MPI_Type_indexed")]
    #[track_caller]
    pub fn ranges(ranges: impl IntoIterator<Item = Range<usize>>) -> Result<Self> {
        let block = |Range { start, end }| {
            ensure!(start <= end, Arg, "the range {start}..{end} ends before it starts");
            Ok(Block { displacement: distance(start)?, length: end - start })
        };
        Self::new(|element| element.indexed(ranges.into_iter().map(block).collect::<Result<Vec<_>>>()?))
    }

    /// A box within the slice, taken as a multidimensional array.
    #[doc(alias = "MPI_Type_create_subarray")]
    #[track_caller]
    pub fn subarray(array: Subarray) -> Result<Self> {
        Self::new(|element| element.subarray(array))
    }

    /// One process's share of the slice, taken as a distributed array.
    #[doc(alias = "MPI_Type_create_darray")]
    #[track_caller]
    pub fn darray(array: Darray) -> Result<Self> {
        Self::new(|element| element.darray(array))
    }

    /// This selection `count` times, each `step` elements after the last. A buffer of the result has `count`
    /// elements, so a scatter or a gather can deal them out: columns, say, with a step of 1.
    #[doc(alias = "MPI_Type_create_resized")]
    #[track_caller]
    pub fn repeated(&self, count: usize, step: usize) -> Result<Self> {
        let extent = distance(step.saturating_mul(size_of::<T>())).at_caller()?;
        let datatype =
            self.datatype.contiguous(self.count).and_then(|one| one.resized(0, extent)).at_caller()?;
        datatype.span(count).at_caller()?;
        Ok(Self { datatype, count, disjoint: OnceLock::new(), element: PhantomData })
    }

    pub(crate) fn repetitions(&self) -> usize {
        self.count
    }

    /// The datatype of one repetition.
    pub fn datatype(&self) -> &OwnedDatatype {
        &self.datatype
    }

    /// The selected elements of `values`, as a buffer to send.
    ///
    /// # Errors
    /// `Buffer` if one lies beyond the slice.
    #[track_caller]
    pub fn of<'a>(&'a self, values: &'a [T]) -> Result<Elements<'a>> {
        self.datatype.check_within(size_of_val(values), 0, self.count).at_caller()?;
        // SAFETY: *whole*, and the elements are within the slice.
        Ok(unsafe { Elements::from_raw(values.as_ptr().cast(), self.count, &self.datatype) })
    }

    /// The selected elements of `values`, as a buffer to receive into.
    ///
    /// # Errors
    /// `Buffer` if one lies beyond the slice, and `Type` if two repetitions overlap.
    #[track_caller]
    pub fn of_mut<'a>(&'a self, values: &'a mut [T]) -> Result<ElementsMut<'a>> {
        self.datatype.check_within(size_of_val(values), 0, self.count).at_caller()?;
        self.disjoint.get_or_init(|| self.datatype.check_disjoint(self.count)).clone().at_caller()?;
        // SAFETY: *whole*, the elements are within the slice, and no two repetitions share a byte.
        Ok(unsafe { ElementsMut::from_raw(values.as_mut_ptr().cast(), self.count, &self.datatype) })
    }
}

impl<T> Clone for Selection<T> {
    fn clone(&self) -> Self {
        Self { datatype: self.datatype.clone(), disjoint: self.disjoint.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Selection<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Selection").field("datatype", &self.datatype).field("count", &self.count).finish()
    }
}
