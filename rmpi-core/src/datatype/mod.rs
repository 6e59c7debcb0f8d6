//! Datatypes, and buffers that are described by them.
//!
//! A [`Layout`] is a compiled MPI datatype and a [`Datatype`] is an owning handle to one. A [`Buffer`] is
//! some memory read through a layout. The engine moves a buffer's *packed* form: the bytes of its primitives
//! in the order of the type map, with no gaps.

mod address;
mod array;
mod buffer;
mod contents;
mod copy;
mod geometry;
mod layout;
mod members;
mod pack;
mod plan;
mod primitive;
mod retained;
mod runs;
mod signature;
mod stripe;
#[cfg(test)]
mod tests;
mod visit;

pub use address::{BOTTOM, address_add, address_difference, address_of};
pub use array::{Darray, DarrayAxis, Distribution, Order, Subarray, SubarrayAxis};
pub use buffer::{Buffer, BufferMut};
pub use contents::{Block, Combiner, Contents, Field};
pub use layout::{Datatype, Layout};
pub use pack::Representation;
pub use primitive::{Number, Primitive};
pub use retained::{RetainedBuffer, RetainedBufferMut};
pub(crate) use runs::copy_bytes;
pub(crate) use signature::Makeup;
pub use signature::Signature;
pub(crate) use stripe::{gather_evenly, scatter_evenly};
