//! rsmpi's owning datatypes. Their constructors take C integers and panic; [`Layout`]'s return errors.

use std::mem;
use std::ops::Deref;

use rmpi_core::{ensure, error};

use super::layout_of;
use super::{
    Block, DatatypeRef, Field, Layout, OwnedDatatype, Primitive, UncommittedDatatype, UncommittedDatatypeRef,
};
use crate::error::{OrPanic, Result};
use crate::ffi::MPI_Datatype;
use crate::raw::MatchesRaw;
use crate::{Address, Count};

/// A derived datatype. It derefs to the [`Layout`], which has the queries. A clone is a duplicate, and
/// dropping one deletes its attributes.
///
/// The constructors panic on a negative count, on lists of different lengths, and on a type too large for the
/// address space.
#[derive(Debug)]
pub struct UserDatatype(OwnedDatatype);

/// A derived datatype that can only be a part of others until it is [committed](Self::commit).
#[derive(Debug)]
pub struct UncommittedUserDatatype(OwnedDatatype);

/// `count` as a length, unless it is negative. `what` names the argument.
pub(super) fn length(what: &str, count: Count) -> Result<usize> {
    usize::try_from(count).map_err(|_| error!(Count, "the {what} {count} is negative"))
}

fn distances<D: Copy + Into<Address>>(distances: &[D]) -> Vec<isize> {
    distances.iter().map(|&distance| distance.into() as isize).collect()
}

fn blocks<D: Copy + Into<Address>>(lengths: &[Count], displacements: &[D]) -> Result<Vec<Block>> {
    let (count, other) = (lengths.len(), displacements.len());
    ensure!(count == other, Arg, "there are {count} block lengths but {other} displacements");
    let block = |(&count, displacement)| Ok(Block { displacement, length: length("block length", count)? });
    lengths.iter().zip(distances(displacements)).map(block).collect()
}

fn fields<D: UncommittedDatatype>(blocks: Vec<Block>, types: &[D]) -> Result<Vec<Field>> {
    let (count, other) = (blocks.len(), types.len());
    ensure!(count == other, Arg, "there are {count} block lengths but {other} types");
    let field = |(Block { displacement, length }, datatype)| Field { displacement, length, datatype };
    Ok(blocks.into_iter().zip(types.iter().map(|each| layout_of(each).retain())).map(field).collect())
}

#[track_caller]
fn build<T: From<OwnedDatatype>>(construct: impl FnOnce() -> Result<OwnedDatatype>) -> T {
    construct().or_panic().into()
}

/// Moves the datatype out of an owner, and leaves one that freeing ignores.
fn take(datatype: &mut OwnedDatatype) -> OwnedDatatype {
    mem::replace(datatype, Primitive::Byte.into())
}

macro_rules! owners {
    ($($owner:ident lends $borrowed:ident),*) => {$(
        impl $owner {
            /// `count` consecutive elements.
            #[doc(alias = "MPI_Type_contiguous")]
            #[track_caller]
            pub fn contiguous<D: UncommittedDatatype>(count: Count, oldtype: &D) -> Self {
                build(|| layout_of(oldtype).contiguous(length("count", count)?))
            }

            /// `count` blocks of `blocklength` elements, which start `stride` elements apart.
            #[doc(alias = "MPI_Type_vector")]
            #[track_caller]
            pub fn vector<D>(count: Count, blocklength: Count, stride: Count, oldtype: &D) -> Self
            where
                D: UncommittedDatatype,
            {
                let (count, block) = (length("count", count), length("block length", blocklength));
                build(|| layout_of(oldtype).vector(count?, block?, stride as isize))
            }

            /// A [`vector`](Self::vector) whose stride is in bytes.
            #[doc(alias = "MPI_Type_create_hvector")]
            #[track_caller]
            pub fn heterogeneous_vector<D>(count: Count, blocklength: Count, stride: Address, oldtype: &D) -> Self
            where
                D: UncommittedDatatype,
            {
                let (count, block) = (length("count", count), length("block length", blocklength));
                build(|| layout_of(oldtype).hvector(count?, block?, stride as isize))
            }

            /// Blocks of any lengths, at displacements that count elements.
            #[doc(alias = "MPI_Type_indexed")]
            #[track_caller]
            pub fn indexed<D>(blocklengths: &[Count], displacements: &[Count], oldtype: &D) -> Self
            where
                D: UncommittedDatatype,
            {
                build(|| layout_of(oldtype).indexed(blocks(blocklengths, displacements)?))
            }

            /// Blocks of any lengths, at displacements in bytes.
            #[doc(alias = "MPI_Type_create_hindexed")]
            #[track_caller]
            pub fn heterogeneous_indexed<D>(blocklengths: &[Count], displacements: &[Address], oldtype: &D) -> Self
            where
                D: UncommittedDatatype,
            {
                build(|| layout_of(oldtype).hindexed(blocks(blocklengths, displacements)?))
            }

            /// Blocks of one length, at displacements that count elements.
            #[doc(alias = "MPI_Type_create_indexed_block")]
            #[track_caller]
            pub fn indexed_block<D>(blocklength: Count, displacements: &[Count], oldtype: &D) -> Self
            where
                D: UncommittedDatatype,
            {
                let block = length("block length", blocklength);
                build(|| layout_of(oldtype).indexed_block(block?, distances(displacements)))
            }

            /// Blocks of one length, at displacements in bytes.
            #[doc(alias = "MPI_Type_create_hindexed_block")]
            #[track_caller]
            pub fn heterogeneous_indexed_block<D>(blocklength: Count, displacements: &[Address], oldtype: &D) -> Self
            where
                D: UncommittedDatatype,
            {
                let block = length("block length", blocklength);
                build(|| layout_of(oldtype).hindexed_block(block?, distances(displacements)))
            }

            /// Blocks of any lengths and types, at displacements in bytes.
            #[doc(alias = "MPI_Type_create_struct")]
            #[track_caller]
            pub fn structured<D>(blocklengths: &[Count], displacements: &[Address], types: &[D]) -> Self
            where
                D: UncommittedDatatype + MatchesRaw<Raw = MPI_Datatype>,
            {
                build(|| OwnedDatatype::structure(fields(blocks(blocklengths, displacements)?, types)?))
            }

            /// Drops the datatype, and returns the first error of its attributes' delete callbacks.
            #[doc(alias = "MPI_Type_free")]
            pub fn free(mut self) -> Result<()> {
                take(&mut self.0).free()
            }

            /// Borrows the datatype.
            pub fn as_ref(&self) -> $borrowed<'_> {
                $borrowed(self)
            }
        }

        impl Drop for $owner {
            fn drop(&mut self) {
                // There is nobody to tell of a delete callback's error.
                drop(take(&mut self.0).free());
            }
        }

        impl Clone for $owner {
            fn clone(&self) -> Self {
                self.dup()
            }
        }

        impl Deref for $owner {
            type Target = Layout;

            #[inline]
            fn deref(&self) -> &Layout {
                &self.0
            }
        }

        /// The result owns the type's attributes, unless the type is predefined.
        impl From<OwnedDatatype> for $owner {
            fn from(datatype: OwnedDatatype) -> Self {
                Self(datatype)
            }
        }
    )*};
}

owners!(UserDatatype lends DatatypeRef, UncommittedUserDatatype lends UncommittedDatatypeRef);

impl UncommittedUserDatatype {
    /// Makes the datatype usable for messages. It was compiled when it was constructed, so this is free.
    #[doc(alias = "MPI_Type_commit")]
    pub fn commit(mut self) -> UserDatatype {
        UserDatatype(take(&mut self.0))
    }
}
