//! Reads and writes that block.

use rmpi_core::io::Manner::{self, Collective, Independent};
use rmpi_core::io::Position::{self, At, Own, Shared};

use super::buffer::{Reading, Writing};
use super::{File, Sink, Source};
use crate::datatype::Plain;
use crate::error::{AtCaller, Result};

/// A read fills its whole [`Sink`] or fails, unless that is wrapped in [`UpTo`](super::UpTo). An access at a pointer
/// moves it past the whole buffer, even if the file ends sooner. The ranks of a collective may give buffers of any
/// lengths, also empty ones.
///
/// # Errors
///
/// | Class | Cause |
/// |---|---|
/// | `Io` | the file ends before the sink is full, or the system reports a fault |
/// | `NoSpace`, `Quota` | the disk is full. Some of the data may have been written |
/// | `ReadOnly`, `Access` | the file was not opened for writing, or not for reading |
/// | `Type`, `Buffer` | a shaped or packed buffer does not consist of `T`, or reaches outside its memory |
/// | `Arg` | the offset is beyond any file, or the shared pointer is used while the ranks' views differ |
/// | `UnsupportedOperation` | the file is sequential, and the access is not at the shared pointer |
/// | `Conversion` | the representation's converter has failed |
impl<T: Plain> File<T> {
    /// Fills `sink` from the elements at an offset.
    #[track_caller]
    #[doc(alias = "MPI_File_read_at")]
    pub fn read_at<B: Sink<T> + ?Sized>(&self, offset: u64, sink: &mut B) -> Result<B::Count> {
        self.read_now(At(offset), Independent, sink)
    }

    /// Writes `source` at an offset.
    #[track_caller]
    #[doc(alias = "MPI_File_write_at")]
    pub fn write_at<B: Source<T> + ?Sized>(&self, offset: u64, source: &B) -> Result<()> {
        self.write_now(At(offset), Independent, source)
    }

    /// Fills `sink` from the elements at an offset. Collective.
    #[track_caller]
    #[doc(alias = "MPI_File_read_at_all")]
    pub fn read_at_all<B: Sink<T> + ?Sized>(&self, offset: u64, sink: &mut B) -> Result<B::Count> {
        self.read_now(At(offset), Collective, sink)
    }

    /// Writes `source` at an offset. Collective.
    #[track_caller]
    #[doc(alias = "MPI_File_write_at_all")]
    pub fn write_at_all<B: Source<T> + ?Sized>(&self, offset: u64, source: &B) -> Result<()> {
        self.write_now(At(offset), Collective, source)
    }

    /// Fills `sink` from the elements at this rank's own pointer.
    #[track_caller]
    #[doc(alias = "MPI_File_read")]
    pub fn read<B: Sink<T> + ?Sized>(&self, sink: &mut B) -> Result<B::Count> {
        self.read_now(Own, Independent, sink)
    }

    /// Writes `source` at this rank's own pointer.
    #[track_caller]
    #[doc(alias = "MPI_File_write")]
    pub fn write<B: Source<T> + ?Sized>(&self, source: &B) -> Result<()> {
        self.write_now(Own, Independent, source)
    }

    /// Fills `sink` from the elements at this rank's own pointer. Collective.
    #[track_caller]
    #[doc(alias = "MPI_File_read_all")]
    pub fn read_all<B: Sink<T> + ?Sized>(&self, sink: &mut B) -> Result<B::Count> {
        self.read_now(Own, Collective, sink)
    }

    /// Writes `source` at this rank's own pointer. Collective.
    #[track_caller]
    #[doc(alias = "MPI_File_write_all")]
    pub fn write_all<B: Source<T> + ?Sized>(&self, source: &B) -> Result<()> {
        self.write_now(Own, Collective, source)
    }

    /// Fills `sink` from the elements at the shared pointer.
    #[track_caller]
    #[doc(alias = "MPI_File_read_shared")]
    pub fn read_shared<B: Sink<T> + ?Sized>(&self, sink: &mut B) -> Result<B::Count> {
        self.read_now(Shared, Independent, sink)
    }

    /// Writes `source` at the shared pointer.
    #[track_caller]
    #[doc(alias = "MPI_File_write_shared")]
    pub fn write_shared<B: Source<T> + ?Sized>(&self, source: &B) -> Result<()> {
        self.write_now(Shared, Independent, source)
    }

    /// Fills `sink` from the elements at the shared pointer, after the lower ranks' elements. Collective.
    #[track_caller]
    #[doc(alias = "MPI_File_read_ordered")]
    pub fn read_ordered<B: Sink<T> + ?Sized>(&self, sink: &mut B) -> Result<B::Count> {
        self.read_now(Shared, Collective, sink)
    }

    /// Writes `source` at the shared pointer, after the lower ranks' elements. Collective.
    #[track_caller]
    #[doc(alias = "MPI_File_write_ordered")]
    pub fn write_ordered<B: Source<T> + ?Sized>(&self, source: &B) -> Result<()> {
        self.write_now(Shared, Collective, source)
    }

    #[track_caller]
    fn read_now<B: Sink<T> + ?Sized>(
        &self,
        position: Position,
        manner: Manner,
        sink: &mut B,
    ) -> Result<B::Count> {
        Reading::new(&self.core, position, manner, sink).finish(sink).map(B::count).at_caller()
    }

    #[track_caller]
    fn write_now<B: Source<T> + ?Sized>(&self, position: Position, manner: Manner, source: &B) -> Result<()> {
        Writing::new(&self.core, position, manner, source).finish(source).at_caller()
    }
}
