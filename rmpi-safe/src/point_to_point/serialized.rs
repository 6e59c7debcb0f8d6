//! Messages that hold any value that serde can write, as MessagePack with named fields.
//!
//! That format describes itself, so untagged enums, flattened and skipped fields work, and a value of the wrong
//! shape is an error.

use std::any::type_name;

use rmpi_core::error;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::matched::Message;
use super::messages::Messages;
use super::status::Status;
use crate::Tag;
use crate::error::Result;
use crate::request::OwnedRequest;
use crate::topology::{Communicator, Rank};

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value)
        .map_err(|cause| error!(Type, "cannot serialize a {}: {cause}", type_name::<T>()))
}

impl Message {
    /// Receives what [`SerializedMessages::send_serialized`] sent.
    ///
    /// # Errors
    /// `Type` if it is not a serialized `T`. The message is consumed.
    pub fn receive_serialized<T: DeserializeOwned>(self) -> Result<(T, Status)> {
        let (bytes, status) = self.receive_vec::<u8>()?;
        let (source, tag, name) = (status.0.source, status.0.tag, type_name::<T>());
        let value = rmp_serde::from_slice(&bytes).map_err(|cause| {
            error!(Type, "the message from rank {source} with tag {tag} is no serialized {name}: {cause}")
        })?;
        Ok((value, status))
    }
}

/// Sends and receives of values that own memory, such as a `String` or a struct with a `Vec` in it.
///
/// Each value is one message of bytes. As in JSON, `Some(None)` and `Some(())` arrive as `None`.
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// # rmpi_safe::launch(2, |world| -> Result<()> {
/// if world.rank() == 0 {
///     world.send_serialized(1, 0, &vec!["alpha", "beta"])?;
/// } else {
///     let (words, _) = world.receive_serialized::<Vec<String>>(0, 0)?;
///     assert_eq!(words, ["alpha", "beta"]);
/// }
/// # Ok(()) }).unwrap();
/// ```
///
/// # Errors
/// `Type` if the value cannot be written or read, and those of [`Messages`].
pub trait SerializedMessages: Communicator {
    /// Sends `value` as [`send_to`](Messages::send_to) does.
    fn send_serialized<T>(&self, destination: impl Into<Option<Rank>>, tag: Tag, value: &T) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        self.send_to(destination, tag, &encode(value)?)
    }

    /// Starts to send `value`, which is free again at once. The request gives the bytes that were sent.
    fn start_send_serialized<T: Serialize + ?Sized>(
        &self,
        destination: impl Into<Option<Rank>>,
        tag: Tag,
        value: &T,
    ) -> Result<OwnedRequest<Vec<u8>>> {
        self.start_send(destination, tag, encode(value)?)
    }

    /// Receives one value.
    fn receive_serialized<T: DeserializeOwned>(&self, source: Rank, tag: Tag) -> Result<(T, Status)> {
        self.matched_probe_from(source, tag)?.receive_serialized()
    }
}

impl<C: Communicator + ?Sized> SerializedMessages for C {}
