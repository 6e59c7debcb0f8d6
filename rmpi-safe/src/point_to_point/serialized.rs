//! Messages that hold any value that serde can write, as MessagePack with named fields.
//!
//! That format describes itself, so untagged enums, flattened and skipped fields work, and a value of the wrong
//! shape is an error.

use std::any::type_name;
use std::fmt;

use rmpi_core::{ensure, error};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::matched::Message;
use super::messages::Messages;
use super::status::Status;
use crate::Tag;
use crate::error::{AtCaller, On, Result};
use crate::request::OwnedRequest;
use crate::topology::{Communicator, Rank};

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value)
        .map_err(|cause| error!(Type, "cannot serialize a {}: {cause}", type_name::<T>()))
}

/// The one value in `bytes`. An error calls them `origin`.
pub(crate) fn decode<T: DeserializeOwned>(mut bytes: &[u8], origin: fmt::Arguments<'_>) -> Result<T> {
    let name = type_name::<T>();
    let value = rmp_serde::from_read(&mut bytes)
        .map_err(|cause| error!(Type, "{origin} is no serialized {name}: {cause}"))?;
    ensure!(bytes.is_empty(), Type, "{origin} is no serialized {name}: {} bytes are left over", bytes.len());
    Ok(value)
}

/// The value in a message of bytes.
pub fn decode_message<T: DeserializeOwned>((bytes, status): (Vec<u8>, Status)) -> Result<(T, Status)> {
    let (source, tag) = (status.source_rank(), status.tag());
    Ok((decode(&bytes, format_args!("the message from rank {source} with tag {tag}"))?, status))
}

impl Message {
    /// Receives what [`SerializedMessages::send_serialized`] sent.
    ///
    /// # Errors
    /// `Type` if it is not a serialized `T`. The message is consumed.
    #[track_caller]
    pub fn receive_serialized<T: DeserializeOwned>(self) -> Result<(T, Status)> {
        let origin = self.origin;
        decode_message(self.receive_vec()?).on(&origin).at_caller()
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
    #[track_caller]
    fn send_serialized<T>(&self, destination: impl Into<Option<Rank>>, tag: Tag, value: &T) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        self.send_to(destination, tag, &encode(value).on(self.as_core()).at_caller()?)
    }

    /// Starts to send `value`, which is free again at once. The request gives the bytes that were sent.
    #[track_caller]
    fn start_send_serialized<T: Serialize + ?Sized>(
        &self,
        destination: impl Into<Option<Rank>>,
        tag: Tag,
        value: &T,
    ) -> Result<OwnedRequest<Vec<u8>>> {
        self.start_send(destination, tag, encode(value).on(self.as_core()).at_caller()?)
    }

    /// Receives one value.
    #[track_caller]
    fn receive_serialized<T: DeserializeOwned>(&self, source: Rank, tag: Tag) -> Result<(T, Status)> {
        self.matched_probe_from(source, tag)?.receive_serialized()
    }
}

impl<C: Communicator + ?Sized> SerializedMessages for C {}
