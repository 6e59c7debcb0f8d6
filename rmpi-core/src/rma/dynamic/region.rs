//! The handle on attached memory.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use super::Attachments;
use super::directory::Entry;
use crate::error::Result;
use crate::heap::MAX_BYTES;
use crate::os::foreign::admit_siblings;
use crate::rma::state::Mode;
use crate::rma::{Handle, InPlace, View, Window};
use crate::{ensure, error};

impl Window {
    fn attachable(&self) -> Result<&Attachments> {
        self.context.engine().check_open()?;
        let state = self.state.lock();
        if state.mode == Mode::Freed {
            return Err(state.refusal("attach"));
        }
        self.attachments.as_deref().ok_or_else(|| error!(RmaFlavor, "only a dynamic window takes regions"))
    }
}

/// Memory that is attached to a dynamic window, until this is detached or dropped.
///
/// Both are local and may happen during epochs. They wait only for copies that are under way.
#[must_use = "dropping a region detaches it"]
pub struct Region<W: Handle> {
    window: W,
    entry: Entry,
}

impl<W: Handle> Region<W> {
    /// Attaches a copy of `bytes`, in shared memory.
    ///
    /// # Errors
    /// `RmaFlavor` unless the window is dynamic, `Win` if it has been freed, and `NoMem` or `RmaAttach` if the
    /// memory cannot be had.
    #[doc(alias = "MPI_Win_attach")]
    pub fn attach(window: W, bytes: &[u8]) -> Result<Self> {
        let (attachments, len) = (window.attachable()?, bytes.len());
        // The spare byte keeps regions from touching.
        let offset = window.context.engine().member().reserve(len as u64 + 1)? as usize;
        // Each machine counts its offsets from the same start. This keeps their first 16 TiB apart.
        let node = window.parts.near().next().map_or(0, |(first, _)| first.index() % (1 << 17));
        let start = offset.wrapping_add(node << 44) | 1 << (usize::BITS - 1);
        let block = (len > 0)
            .then(|| attachments.take_block(&window.parts, &mut attachments.ledger(), len))
            .transpose()?;
        if let Some(block) = block {
            attachments.own_view(&window.parts, block, len).write(bytes);
        }
        Self::publish(window, Entry { start, len, block })
    }

    /// Attaches private memory, at its own address.
    ///
    /// # Errors
    /// Also `RmaAttach` if it overlaps an attached region.
    pub fn attach_in_place(window: W, InPlace { address, len }: InPlace) -> Result<Self> {
        window.attachable()?;
        ensure!(
            len <= MAX_BYTES && (address > 0 || len == 0),
            RmaAttach,
            "cannot attach {len} bytes at address {address:#x}"
        );
        window.parts.bulletin(window.rank()).process.store(admit_siblings(), Relaxed);
        Self::publish(window, Entry { start: address, len, block: None })
    }

    fn publish(window: W, entry: Entry) -> Result<Self> {
        if entry.len > 0 {
            let attachments = window.attachments.as_ref().expect("the window is dynamic");
            attachments.insert(&window.parts, entry).inspect_err(|_| release(&window, entry))?;
        }
        Ok(Self { window, entry })
    }

    /// The displacement of its first byte.
    #[doc(alias = "MPI_Get_address")]
    pub fn address(&self) -> isize {
        self.entry.start.cast_signed()
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.entry.len
    }

    /// Detaches it, and gives what `read` makes of its final bytes. There are none if it was attached in place.
    #[doc(alias = "MPI_Win_detach")]
    pub fn detach<T>(self, read: impl FnOnce(View<'_>) -> T) -> T {
        let (window, Entry { len, block, .. }) = (&*self.window, self.entry);
        match window.attachments.as_ref().zip(block) {
            Some((attachments, block)) => {
                attachments.remove(&window.parts, self.entry);
                read(attachments.own_view(&window.parts, block, len))
            }
            None => {
                drop(self);
                read(View::EMPTY)
            }
        }
    }
}

/// Frees the memory of a region that is in no directory.
fn release(window: &Window, Entry { len, block, .. }: Entry) {
    if let Some((attachments, block)) = window.attachments.as_ref().zip(block) {
        attachments.ledger().pool.give(attachments.chunks(window.rank()), block, len);
    }
}

impl<W: Handle> Drop for Region<W> {
    fn drop(&mut self) {
        if let Some(attachments) = self.window.attachments.as_ref().filter(|_| self.entry.len > 0) {
            attachments.remove(&self.window.parts, self.entry);
            release(&self.window, self.entry);
        }
    }
}

impl<W: Handle> fmt::Debug for Region<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Region({} bytes at {:#x})", self.entry.len, self.entry.start)
    }
}
