//! The flags with which a file is opened.

use crate::ensure;
use crate::error::Result;

/// How a file is opened. All ranks give the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    /// It may be read.
    #[doc(alias("MPI_MODE_RDONLY", "MPI_MODE_RDWR"))]
    pub read: bool,
    /// It may be written.
    #[doc(alias = "MPI_MODE_WRONLY")]
    pub write: bool,
    /// It is created if it is missing.
    #[doc(alias = "MPI_MODE_CREATE")]
    pub create: bool,
    /// It is created, and must not exist.
    #[doc(alias = "MPI_MODE_EXCL")]
    pub create_new: bool,
    /// It is emptied, once all ranks have it open. MPI has no such flag.
    pub truncate: bool,
    /// The pointers start at its end.
    #[doc(alias = "MPI_MODE_APPEND")]
    pub append: bool,
    /// It is deleted when it is closed, or when rank 0 drops it.
    #[doc(alias = "MPI_MODE_DELETE_ON_CLOSE")]
    pub delete_on_close: bool,
    /// The program promises that it is not open elsewhere.
    #[doc(alias = "MPI_MODE_UNIQUE_OPEN")]
    pub unique: bool,
    /// It is accessed only at the shared pointer, which only moves forward. A pipe needs this.
    #[doc(alias = "MPI_MODE_SEQUENTIAL")]
    pub sequential: bool,
}

impl Mode {
    pub(super) fn check(self) -> Result<()> {
        let Self { read, write, create, create_new, truncate, sequential, .. } = self;
        ensure!(read || write, Amode, "the mode allows neither reading nor writing");
        let changes = create || create_new || truncate;
        ensure!(write || !changes, Amode, "a file that is only read cannot be created or truncated");
        ensure!(
            !(sequential && read && write),
            Amode,
            "a sequential file is either read or written, not both"
        );
        Ok(())
    }

    /// Fails if the file is sequential, which forbids the call `what`.
    pub(super) fn check_random(self, what: &'static str) -> Result<()> {
        ensure!(!self.sequential, UnsupportedOperation, "{what} is not possible in a sequential file");
        Ok(())
    }

    pub(super) fn check_writable(self) -> Result<()> {
        ensure!(self.write, ReadOnly, "the file was opened only for reading");
        Ok(())
    }
}
