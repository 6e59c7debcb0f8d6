//! Files that the ranks of a communicator read and write together.
//!
//! A [`File<T>`] is a row of `T`, of which each rank sees the part that its [`FileView`] shows. Offsets and
//! pointers count the visible elements.
//!
//! ```
//! use rmpi_safe::prelude::*;
//!
//! #[rmpi_safe::main(ranks = 2)]
//! fn main(world: SimpleCommunicator) -> Result<()> {
//! #   let path = std::env::temp_dir().join(format!("rmpi-doc-{}", world.broadcast(0, std::process::id())?));
//!     let mut file = File::<i32>::create(&world, &path)?;
//!     file.set_view(FileView::interleaved(1, world.rank() as usize, 2))?;
//!     file.write_all(&[world.rank(); 3])?;
//!     file.close()?;
//!
//!     let mut all = [0; 6];
//!     File::<i32>::open(&world, &path)?.read_at(0, &mut all)?;
//!     assert_eq!(all, [0, 1, 0, 1, 0, 1]);
//! #   if world.rank() == 0 { rmpi_safe::file::delete(&path)?; }
//!     Ok(())
//! }
//! ```

mod access;
mod buffer;
mod options;
mod started;
mod view;

use std::fmt;
use std::io::SeekFrom;
use std::marker::PhantomData;
use std::path::Path;

pub use buffer::{Packed, Sink, Source, UpTo};
pub use options::OpenOptions;
use rmpi_core::io;
pub use rmpi_core::io::{Converter, DataRepresentation, Mode, ViewPlan};
pub use view::FileView;

use crate::datatype::{Layout, Plain};
use crate::error::{AtCaller, Result};
use crate::handler::{ErrorHandler, ErrorHandling, Handled};
use crate::info::Info;
use crate::topology::{Communicator, UserGroup};

/// What `rmpi-async` builds on.
#[doc(hidden)]
pub mod internal {
    pub use super::buffer::{Reading, Writing};
}

/// A handler for files of any element. It sees them as files of bytes.
#[doc(alias = "MPI_File_create_errhandler")]
pub type FileErrorHandler = ErrorHandler<io::File>;

/// Deletes a file. It involves no other rank, so have one rank call it.
///
/// # Errors
/// `NoSuchFile`, `Access` or whatever else the system reports.
#[track_caller]
#[doc(alias = "MPI_File_delete")]
pub fn delete(path: impl AsRef<Path>) -> Result<()> {
    io::delete(path.as_ref()).at_caller()
}

/// A file of `T` that the ranks of a communicator have opened together. The communicator need not outlive it.
///
/// Every error names the path. A collective call fails on all ranks or on none, with `NotSame` if arguments differ
/// that must not. One that moves no data first waits for the accesses that have been started.
///
/// Dropping it waits for no rank, and leaves it to the system when the data reaches storage: only
/// [`close`](Self::close) and [`sync`](Self::sync) can report that it has not.
#[doc(alias = "MPI_File")]
pub struct File<T = u8> {
    core: io::File,
    element: PhantomData<fn(T) -> T>,
}

impl<T: Plain> File<T> {
    /// Opens a file for reading. Collective. It fails like [`OpenOptions::open`].
    #[track_caller]
    pub fn open(comm: &(impl Communicator + ?Sized), path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().read(true).open(comm, path)
    }

    /// Opens a file for reading and writing, which is created or else emptied. Collective. It fails like
    /// [`OpenOptions::open`].
    #[track_caller]
    pub fn create(comm: &(impl Communicator + ?Sized), path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::creating().open(comm, path)
    }

    /// Replaces this rank's view, and sets both pointers to 0. Collective. The ranks must agree on the
    /// representation.
    ///
    /// # Errors
    /// Nothing has changed after any of these:
    ///
    /// | Class | Cause |
    /// |---|---|
    /// | `Arg` | the arguments of the view's constructor were invalid |
    /// | `Type` | the pattern does not consist of `T`, or reaches below 0; or the file can be written, and the pattern's elements do not ascend |
    /// | `UnsupportedOperation` | the file is sequential, and the view has a displacement |
    /// | `InfoValue` | a hint is invalid |
    #[track_caller]
    #[doc(alias = "MPI_File_set_view")]
    pub fn set_view(&mut self, view: FileView<T>) -> Result<()> {
        view.apply(self.core.call()).at_caller()
    }

    /// Like [`set_view`](Self::set_view), with another element: for the data after a header, say. An error drops the
    /// file.
    #[track_caller]
    pub fn with_view<U: Plain>(self, view: FileView<U>) -> Result<File<U>> {
        let mut file = File::from_core(self.core);
        file.set_view(view).map(|()| file)
    }
}

impl<T> File<T> {
    /// The typed handle on a file. Each access checks its buffer against the view.
    #[doc(hidden)]
    pub fn from_core(core: io::File) -> Self {
        Self { core, element: PhantomData }
    }

    /// The same file in `rmpi-core`'s terms.
    pub fn as_core(&self) -> &io::File {
        &self.core
    }

    /// Does what [`sync`](Self::sync) does and closes the file, or deletes it if its mode says so. Collective.
    #[track_caller]
    #[doc(alias = "MPI_File_close")]
    pub fn close(self) -> Result<()> {
        self.core.call().close().at_caller()
    }

    /// Brings all ranks' writes to storage, and makes them visible to all. Collective, and no rank returns before
    /// all have called it.
    ///
    /// # Errors
    /// Also that of a started write whose request has not reported it.
    #[track_caller]
    #[doc(alias = "MPI_File_sync")]
    pub fn sync(&self) -> Result<()> {
        self.core.call().sync().at_caller()
    }

    /// The size of the whole file, in bytes.
    #[track_caller]
    #[doc(alias = "MPI_File_get_size")]
    pub fn size(&self) -> Result<u64> {
        self.core.size().at_caller()
    }

    /// Cuts the file off at a number of bytes, or extends it with zeros. Collective. The pointers stay.
    ///
    /// # Errors
    /// `ReadOnly`, `UnsupportedOperation` in a sequential file, or what the system reports.
    #[track_caller]
    #[doc(alias = "MPI_File_set_size")]
    pub fn set_size(&self, bytes: u64) -> Result<()> {
        self.core.call().set_size(bytes).at_caller()
    }

    /// Gives storage to the first bytes, which extends a shorter file. Collective. It fails like
    /// [`set_size`](Self::set_size), and with `UnsupportedOperation` if the file system cannot do that.
    #[track_caller]
    #[doc(alias = "MPI_File_preallocate")]
    pub fn preallocate(&self, bytes: u64) -> Result<()> {
        self.core.call().preallocate(bytes).at_caller()
    }

    /// Whether each access is atomic. At first none is.
    #[doc(alias = "MPI_File_get_atomicity")]
    pub fn is_atomic(&self) -> bool {
        self.core.is_atomic()
    }

    /// Says whether each access is to be atomic: no rank then sees, or leaves, a mixture of two that overlap.
    /// Collective.
    ///
    /// # Errors
    /// `UnsupportedOperation` if the file system has no locks that all ranks see.
    #[track_caller]
    #[doc(alias = "MPI_File_set_atomicity")]
    pub fn set_atomic(&self, is_atomic: bool) -> Result<()> {
        self.core.call().set_atomic(is_atomic).at_caller()
    }

    /// The hints in use, with the path as `filename`.
    #[doc(alias = "MPI_File_get_info")]
    pub fn info(&self) -> Info {
        self.core.info()
    }

    /// Every hint that was given, whether or not it is in use.
    pub fn requested_info(&self) -> Info {
        self.core.requested_info()
    }

    /// Adds [hints](crate::info::FileHints), or replaces their values. Collective.
    ///
    /// # Errors
    /// `InfoValue` if a known key has an invalid value. Nothing has changed then.
    #[track_caller]
    #[doc(alias = "MPI_File_set_info")]
    pub fn set_info(&self, info: &Info) -> Result<()> {
        self.core.call().set_info(info).at_caller()
    }

    /// The path that this rank gave.
    pub fn path(&self) -> &Path {
        self.core.path()
    }

    /// How it was opened.
    #[doc(alias = "MPI_File_get_amode")]
    pub fn mode(&self) -> Mode {
        self.core.mode()
    }

    /// The ranks that opened it.
    #[doc(alias = "MPI_File_get_group")]
    pub fn group(&self) -> UserGroup {
        self.core.group().clone().into()
    }

    /// This rank's view. Convert it into a [`FileView`] to set it again.
    #[doc(alias = "MPI_File_get_view")]
    pub fn view(&self) -> ViewPlan {
        self.core.view()
    }

    /// The extent that a type has in the view's representation.
    #[track_caller]
    #[doc(alias = "MPI_File_get_type_extent")]
    pub fn type_extent(&self, datatype: &Layout) -> Result<isize> {
        self.core.type_extent(datatype).at_caller()
    }

    /// The byte of the file at which the element at `offset` starts.
    ///
    /// # Errors
    /// `Arg` if the view has no such element.
    #[track_caller]
    #[doc(alias = "MPI_File_get_byte_offset")]
    pub fn byte_offset(&self, offset: u64) -> Result<u64> {
        self.core.byte_offset(offset).at_caller()
    }
}

/// The pointers count elements of the view. In a sequential file these calls fail with `UnsupportedOperation`, and a
/// seek to before the start fails with `Arg`.
impl<T> File<T> {
    /// Where this rank's own pointer is.
    #[track_caller]
    #[doc(alias = "MPI_File_get_position")]
    pub fn position(&self) -> Result<u64> {
        self.core.position().at_caller()
    }

    /// Moves this rank's own pointer, and returns where it is then.
    #[track_caller]
    #[doc(alias = "MPI_File_seek")]
    pub fn seek(&self, to: SeekFrom) -> Result<u64> {
        self.core.seek(to).at_caller()
    }

    /// Where the shared pointer is.
    #[track_caller]
    #[doc(alias = "MPI_File_get_position_shared")]
    pub fn shared_position(&self) -> Result<u64> {
        self.core.shared_position().at_caller()
    }

    /// Moves the shared pointer, and returns where it is then. Collective.
    #[track_caller]
    #[doc(alias = "MPI_File_seek_shared")]
    pub fn seek_shared(&self, to: SeekFrom) -> Result<u64> {
        self.core.call().seek_shared(to).at_caller()
    }
}

impl Handled for io::File {
    type Handle = File;

    fn lend(&self, action: impl FnOnce(&File)) {
        action(&File::from_core(self.clone()));
    }
}

impl<T> ErrorHandling for File<T> {
    type Kind = io::File;

    fn subject(&self) -> &io::File {
        &self.core
    }
}

impl<T> fmt::Debug for File<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.core.fmt(f)
    }
}
