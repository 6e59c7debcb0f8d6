//! A vector that becomes a rank's part of a window. One that lies in the shared heap stays where it is.
//!
//! Invariant **Token**: whoever may touch such a vector's bytes holds its token, a lease with no bytes of its own. The
//! vector is handed back or freed only when its owner has released the token as the last to hold it.
#![expect(unsafe_code)]

use std::any::Any;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard};

use super::view::View;
use super::window::Window;
use crate::error::Result;
use crate::heap::{Arena, Lease, SINGLE_COPY_BYTES, bequeath};
use crate::job::Member;
use crate::mutex::lock;

/// The data of a window that is made from a vector. Clones are the same data.
#[derive(Clone)]
pub struct Moved(Arc<Shared>);

struct Shared {
    bytes: View<'static>,
    held: Mutex<Held>,
}

struct Held {
    vector: Option<Box<dyn Any + Send>>,
    token: Option<Lease>,
}

impl Moved {
    /// # Safety
    /// `T` has no padding, and any bytes are a `T`.
    pub unsafe fn new<T: Copy + Send + 'static>(mut vector: Vec<T>) -> Self {
        let first = NonNull::new(vector.as_mut_ptr().cast()).expect("a vector's pointer is never null");
        // SAFETY: the caller's promise. The bytes are used only while the vector is held, which lends no reference.
        let bytes = unsafe { View::new(first, size_of_val(&*vector)) };
        Self(Arc::new(Shared {
            bytes,
            held: Mutex::new(Held { vector: Some(Box::new(vector)), token: None }),
        }))
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        lock(&self.0.held)
    }

    /// Runs `read` on its bytes, which are none once it has been taken.
    pub(super) fn with_view<R>(&self, read: impl FnOnce(View<'_>) -> R) -> R {
        let held = self.held();
        read(if held.vector.is_some() { self.0.bytes } else { View::EMPTY })
    }

    /// The vector, unless it is no `Vec<T>`, has been taken, or may still be in use as a part.
    fn take<T: 'static>(&self) -> Option<Vec<T>> {
        let mut held = self.held();
        held.token.take_if(|token| token.release_if_alone());
        let is_unused = held.token.is_none();
        held.vector
            .take_if(|vector| is_unused && vector.is::<Vec<T>>())?
            .downcast()
            .ok()
            .map(|vector| *vector)
    }

    /// Lets one window lie over it, if it is in the shared heap at a multiple of `align`.
    pub(super) fn adopt(&self, member: &'static Member, align: usize) -> Result<Option<Adoption>> {
        let (mut held, first) = (self.held(), self.0.bytes.as_ptr());
        let is_free = held.vector.is_some() && held.token.is_none();
        let is_fit = self.0.bytes.len() >= SINGLE_COPY_BYTES && first.addr().is_multiple_of(align);
        let Some(offset) =
            Arena::get().and_then(|arena| arena.offset_of(first)).filter(|_| is_free && is_fit)
        else {
            return Ok(None);
        };
        let token = Lease::join(member, held.token.insert(Lease::create(member, 0, 0)?).extent())?;
        Ok(Some(Adoption { token, offset, bytes: self.0.bytes }))
    }
}

/// This rank's part of a window that has been freed, or could not be made.
pub struct Remains(Result<Moved, Arc<Window>>);

impl From<Moved> for Remains {
    fn from(moved: Moved) -> Self {
        Self(Ok(moved))
    }
}

impl Remains {
    pub(super) fn of(window: Arc<Window>) -> Self {
        Self(window.adopted.clone().ok_or(window))
    }

    /// The vector that the part was made from, if that holds its bytes and no rank can touch it any more.
    pub fn take<T: 'static>(&self) -> Option<Vec<T>> {
        self.0.as_ref().ok()?.take()
    }

    /// Runs `read` on its bytes, which are none once they have been taken.
    pub fn with_view<R>(&self, read: impl FnOnce(View<'_>) -> R) -> R {
        match &self.0 {
            Ok(moved) => moved.with_view(read),
            Err(window) => read(window.own_part().mapped()),
        }
    }
}

/// A vector that is on offer as a part.
pub(super) struct Adoption {
    pub(super) token: Lease,
    /// Where it lies in the job's file.
    pub(super) offset: u64,
    pub(super) bytes: View<'static>,
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some((vector, token)) = self.vector.take().zip(self.token.take()) {
            bequeath(vector, token);
        }
    }
}
