//! What a message is made of: datatypes, and the buffers that they describe.
//!
//! | To send | Use |
//! |---|---|
//! | numbers, `bool`s, tuples, and slices, arrays or vectors of them | the value itself |
//! | your own struct | `#[derive(Equivalence)]` |
//! | a column, a box or scattered elements of a slice | a [`Selection`] |
//! | anything that an MPI datatype can describe | the constructors on [`Layout`], or [`UserDatatype`]'s |
//!
//! Datatypes need no running job: they can be made before `initialize` and on any thread.

mod buffer;
mod cache;
mod dynamic;
mod equivalence;
mod handle;
mod pack;
mod partition;
mod plain;
mod selection;
mod user;
mod view;

pub use buffer::{AsDatatype, Buffer, BufferMut, Collection, Pointer, PointerMut, lower, lower_mut};
pub use dynamic::{DynBuffer, DynBufferMut};
pub use equivalence::Equivalence;
pub(crate) use equivalence::reserve_to_receive;
pub(crate) use handle::layout_of;
pub use handle::{
    Datatype, DatatypeRef, SystemDatatype, UncommittedDatatype, UncommittedDatatypeRef, value_index,
};
pub use pack::{pack, pack_into, unpack_from};
pub use partition::{
    Partition, PartitionMut, Partitioned, PartitionedBuffer, PartitionedBufferMut, lower_partition,
    lower_partition_mut,
};
pub use plain::{Plain, bytes_of, bytes_of_mut, lower_plain, lower_plain_mut};
pub use rmpi_core::datatype::{
    Block, Buffer as Elements, BufferMut as ElementsMut, Combiner, Contents, Darray, DarrayAxis,
    Datatype as OwnedDatatype, Distribution, Field, Layout, Order, Primitive, Representation, Signature,
    Subarray, SubarrayAxis, address_add, address_difference,
};
pub use rmpi_macros::{Equivalence, Plain};
pub use selection::Selection;
pub use user::{UncommittedUserDatatype, UserDatatype};
pub use view::{MutView, View};

use crate::Address;

/// The traits of this module.
pub mod traits {
    pub use super::{
        AsDatatype, Buffer, BufferMut, Collection, Datatype, Equivalence, Partitioned, PartitionedBuffer,
        PartitionedBufferMut, Pointer, PointerMut, UncommittedDatatype,
    };
}

/// `Complex32` and `Complex64` of `num-complex` are [`Equivalence`](trait@Equivalence) and
/// [`Plain`](trait@Plain).
#[cfg(feature = "complex")]
pub mod complex_datatype {}

/// What the derives expand to.
#[doc(hidden)]
pub mod internal {
    pub use zerocopy::{FromBytes, Immutable, IntoBytes};

    pub use super::cache::{equivalence_of, plain_of};
    pub use super::equivalence::{Member, structure};
    pub use super::plain::common_primitive;
}

/// The absolute address of `x`. The difference of two is a displacement for a datatype.
#[doc(alias = "MPI_Get_address")]
pub fn address_of<T>(x: &T) -> Address {
    rmpi_core::datatype::address_of(x) as Address
}
