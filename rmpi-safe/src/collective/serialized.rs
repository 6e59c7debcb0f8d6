//! Collectives of any value that serde can write, in the format of serialized messages.
//!
//! No value is written as zero bytes. So a rank that cannot write its value sends none, and those who wait for it
//! get an error in its place.

use std::any::type_name;

use rmpi_core::collective::Pattern;
use rmpi_core::{ensure, ids};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::calls::Call;
use super::collectives::{Collectives, is_root, launch, located, perform, value_forms};
use super::results::{Outgoing, apart, at_root, joined, spread, then};
use crate::error::Result;
use crate::point_to_point::{self, encode};
use crate::request::OwnedRequest;
use crate::topology::Rank;

/// The call that `make` builds from the bytes of each value. It fails afterwards if one could not be written.
fn encoding<T: Serialize, C: Call>(values: &[T], make: impl FnOnce(Vec<Vec<u8>>) -> C) -> (C, Result<()>) {
    let mut outcome = Ok(());
    let parts =
        values.iter().map(|value| encode(value).map_err(|error| outcome = Err(error)).unwrap_or_default());
    (make(parts.collect()), outcome)
}

fn decode<T: DeserializeOwned>(source: usize, bytes: &[u8]) -> Result<T> {
    let name = type_name::<T>();
    ensure!(!bytes.is_empty(), Type, "rank {source} has given no serialized {name}");
    point_to_point::decode(bytes, format_args!("the value from rank {source}"))
}

/// Reads the one part that comes from the root.
fn from_root<T: DeserializeOwned>(
    root: Rank,
    (call, written): (impl Call<Output = Vec<u8>>, Result<()>),
) -> impl Call<Output = T> {
    then(call, move |bytes| written.and_then(|()| decode(root as usize, &bytes)))
}

/// Reads the part that comes from each rank.
fn from_each<T: DeserializeOwned>(
    (call, written): (impl Call<Output = Vec<Vec<u8>>>, Result<()>),
) -> impl Call<Output = Vec<T>> {
    then(call, |parts| {
        written.and_then(|()| parts.iter().enumerate().map(|(source, bytes)| decode(source, bytes)).collect())
    })
}

fn check_one_group(comm: &(impl Collectives + ?Sized), call: &'static str) -> Result<()> {
    ensure!(!comm.as_core().is_inter(), Comm, "`{call}` needs a communicator of one group");
    Ok(())
}

/// Collectives of values that own memory, such as a `String` or a struct with a `Vec` in it.
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # rmpi_safe::launch(2, |world| -> Result<()> {
/// let names = world.all_gather_serialized(&format!("rank {}", world.rank()))?;
/// assert_eq!(names, ["rank 0", "rank 1"]);
/// # Ok(()) }).unwrap();
/// ```
///
/// # Errors
/// Those of [`Collectives`], and `Type` if a value cannot be written or read. Whoever was to get that value has the
/// error too, and the communicator stays usable.
pub trait SerializedCollectives: Collectives {
    value_forms! {
        /// The root's `value`. The others give `None`. An intercommunicator refuses it.
        fn broadcast_serialized / start_broadcast_serialized<T: [Serialize + DeserializeOwned]>
            (&self, root: Rank, value: Option<&T>) -> T
        {
            check_one_group(self, "broadcast_serialized")?;
            let (pattern, value) = (Pattern::Broadcast(ids::Rank(root)), value.filter(|_| self.rank() == root));
            from_root(root, encoding(value.as_slice(), |mut parts| spread(pattern, parts.pop().unwrap_or_default())))
        }

        /// At the root, every rank's `value`.
        fn gather_serialized / start_gather_serialized<T: [Serialize + DeserializeOwned]>
            (&self, root: Rank, value: &T) -> Option<Vec<T>>
        {
            let call = encoding(&[value], |parts| apart(Pattern::Gather(ids::Rank(root)), Outgoing::each(parts)));
            at_root(is_root(self.as_core(), root), from_each(call))
        }

        /// This rank's value, of the root's one for each rank. The others' `values` are not looked at. An
        /// intercommunicator refuses it.
        fn scatter_serialized / start_scatter_serialized<T: [Serialize + DeserializeOwned]>
            (&self, root: Rank, values: &[T]) -> T
        {
            check_one_group(self, "scatter_serialized")?;
            let (pattern, values) = (Pattern::Scatter(ids::Rank(root)), if self.rank() == root { values } else { &[] });
            from_root(root, encoding(values, |parts| joined(pattern, Outgoing::each(parts))))
        }

        /// Every rank's `value`.
        fn all_gather_serialized / start_all_gather_serialized<T: [Serialize + DeserializeOwned]>
            (&self, value: &T) -> Vec<T>
        {
            from_each(encoding(&[value], |parts| apart(Pattern::AllGather, Outgoing::each(parts))))
        }

        /// Sends each rank one of `values`, and gives the value that came from each.
        fn all_to_all_serialized / start_all_to_all_serialized<T: [Serialize + DeserializeOwned]>
            (&self, values: &[T]) -> Vec<T>
        {
            from_each(encoding(values, |parts| apart(Pattern::AllToAll, Outgoing::each(parts))))
        }
    }
}

impl<C: Collectives + ?Sized> SerializedCollectives for C {}
