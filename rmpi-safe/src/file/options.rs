//! The ways to open a file.

use std::path::Path;

use rmpi_core::io::Opening;

use super::view::element;
use super::{File, Mode};
use crate::datatype::Plain;
use crate::error::{AtCaller, Result};
use crate::info::Info;
use crate::topology::Communicator;

/// How to open a [`File`]. All flags start as false, and all ranks must set them alike.
///
/// ```no_run
/// # use rmpi_safe::prelude::*;
/// # fn log(world: &SimpleCommunicator) -> Result<File<u8>> {
/// OpenOptions::new().write(true).create(true).append(true).open(world, "run.log")
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    mode: Mode,
    info: Info,
}

macro_rules! flags {
    ($($(#[$doc:meta])* $flag:ident,)*) => {$(
        $(#[$doc])*
        pub fn $flag(mut self, $flag: bool) -> Self {
            self.mode.$flag = $flag;
            self
        }
    )*};
}

impl OpenOptions {
    /// No flags and no hints.
    pub fn new() -> Self {
        Self::default()
    }

    /// The flags of [`File::create`]: `read`, `write`, `create` and `truncate`.
    pub fn creating() -> Self {
        Self::new().read(true).write(true).create(true).truncate(true)
    }

    flags! {
        /// Whether it may be read.
        read,
        /// Whether it may be written.
        write,
        /// Whether it is created if it is missing.
        create,
        /// Whether it is created, and must not exist.
        create_new,
        /// Whether it is emptied, once all ranks have it open.
        truncate,
        /// Whether the pointers start at its end. They can be moved from there.
        append,
        /// Whether it is deleted when it is closed, or when rank 0 drops it.
        delete_on_close,
        /// Whether the program promises that it is not open elsewhere.
        unique,
        /// Whether it is accessed only at the shared pointer, from front to back. A pipe needs this.
        sequential,
    }

    /// Gives hints: an [`Info`], or [`FileHints`](crate::info::FileHints).
    pub fn info(self, info: impl Into<Info>) -> Self {
        Self { info: info.into(), ..self }
    }

    /// Opens a file, which each rank's `path` must name. Collective. Every rank then sees all of it, in the native
    /// representation.
    ///
    /// # Errors
    /// It fails on all ranks or on none:
    ///
    /// | Class | Cause |
    /// |---|---|
    /// | `Amode` | the flags do not go together |
    /// | `NoSuchFile`, `FileExists`, `Access`, `BadFile`, `ReadOnly`, `NoSpace`, `Io` | the system refuses some rank |
    /// | `NotSame` | the ranks differ in flags, in hints that must agree, or in the size of `T` |
    /// | `InfoValue` | a hint is invalid |
    /// | `Comm` | it is an intercommunicator |
    #[track_caller]
    #[doc(alias = "MPI_File_open")]
    pub fn open<T: Plain>(
        &self,
        comm: &(impl Communicator + ?Sized),
        path: impl AsRef<Path>,
    ) -> Result<File<T>> {
        self.opening::<T>(comm, path.as_ref()).wait().map(File::from_core).at_caller()
    }

    /// The core's call.
    #[doc(hidden)]
    #[track_caller]
    pub fn opening<T: Plain>(&self, comm: &(impl Communicator + ?Sized), path: &Path) -> Opening {
        Opening::new(comm.as_core(), path, self.mode, &element::<T>(), &self.info)
    }
}

impl From<Mode> for OpenOptions {
    fn from(mode: Mode) -> Self {
        Self { mode, info: Info::new() }
    }
}
