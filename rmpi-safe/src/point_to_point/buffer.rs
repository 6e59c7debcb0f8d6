//! rsmpi's calls on the process's buffer for buffered sends.

use rmpi_core::message::SendBuffer;

use crate::environment::Universe;
use crate::error::OrPanic;

impl Universe {
    /// How many bytes buffered sends may hold at a time.
    pub fn buffer_size(&self) -> usize {
        SendBuffer::of_process().size().unwrap_or(0)
    }

    /// Replaces the buffer for buffered sends with one of `size` bytes, after a [`detach_buffer`](Self::detach_buffer).
    ///
    /// Memory is taken only as messages need it, and a message needs no more than its own length.
    #[track_caller]
    #[doc(alias = "MPI_Buffer_attach")]
    pub fn set_buffer_size(&mut self, size: usize) {
        self.detach_buffer();
        if size > 0 {
            SendBuffer::of_process().attach(size).or_panic();
        }
    }

    /// Takes the buffer away, and waits until the messages in it have left.
    #[doc(alias = "MPI_Buffer_detach")]
    pub fn detach_buffer(&mut self) {
        SendBuffer::of_process().detach();
    }
}
