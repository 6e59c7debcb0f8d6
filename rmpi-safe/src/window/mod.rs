//! One-sided communication: memory that other ranks read and write without this rank's help.
//!
//! ```
//! use rmpi_safe::prelude::*;
//!
//! # rmpi_safe::launch(3, |world| -> Result<()> {
//! let mut window = Window::<i32>::allocate(&world, world.size() as usize)?;
//! let epoch = window.fence()?;
//! for rank in 0..world.size() {
//!     epoch.put(rank, world.rank() as usize, &[10 * world.rank()])?;
//! }
//! epoch.close()?;
//! assert_eq!(*window.local()?, [0, 10, 20]);
//! # Ok(()) }).unwrap();
//! ```
//!
//! | To | Use |
//! |---|---|
//! | make a window | [`Window::allocate`], [`Window::allocate_shared`], [`Window::from_vec`], [`Window::over`], [`DynamicWindow::new`] |
//! | access all ranks, in step with them | [`Window::fence`] |
//! | access a few, in step with those | [`Window::post`] and [`Window::start`] |
//! | access ranks that take no part | [`Window::lock`], [`Window::lock_all`] |
//! | move data in any of those epochs | [`Access`] |
//! | use the memory as a slice | [`Window::local`], [`Window::freeze`] |

mod access;
mod any;
mod buffer;
mod cast;
mod create;
mod dynamic;
mod epochs;
mod lend;
mod operand;
mod operation;
mod returned;
mod view;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

pub use access::{Access, Integer};
pub use any::{AnyWindow, WindowKey};
pub use buffer::{ExposedBuffer, SharedBuffer};
pub use dynamic::{Dynamic, DynamicWindow, Region, RemoteAddress};
pub use epochs::{Exposure, Fence, Locked, Ranks, Requested, Started};
pub use lend::{Frozen, Local};
pub use operand::{Location, Own, Shaped, Sink, Source};
pub use returned::Returned;
pub use rmpi_core::rma::{Flavor, LockKind, Model, WindowHints};
use rmpi_core::{ids, rma};
pub use view::View;

use crate::datatype::Plain;
use crate::error::{AtCaller, On, Result};
use crate::topology::Rank;

/// What `rmpi-async` builds on.
#[doc(hidden)]
pub mod internal {
    pub use super::cast::{moved, vector_from, zeroed};
    pub use super::create::plan;
    pub use super::operand::{Side, Spot};
    pub use super::operation::{Operation, compare_and_swap, lower_swap};
}

/// Marks a window whose parts are fixed when it is made, and addressed by the index of an element.
#[derive(Clone, Copy, Debug)]
pub enum Fixed {}

/// An array of `T` of which each rank of a group holds one part, and every rank can access all.
///
/// It dereferences to [`AnyWindow`], which answers what does not depend on `T`. Dropping it is local and deletes its
/// attributes. Other ranks can go on using this rank's part, as the memory lives until the last of them lets go.
#[doc(alias = "MPI_Win")]
pub struct Window<T, K = Fixed> {
    any: AnyWindow,
    element: PhantomData<fn(T, K) -> T>,
}

impl<T: Plain, K> Window<T, K> {
    /// The owner of a window that has been made for this element.
    #[doc(hidden)]
    pub fn from_core(core: Arc<rma::Window>) -> Self {
        Self { any: AnyWindow::owning(core), element: PhantomData }
    }

    /// Deletes the attributes, and waits until no rank can access the window any more. Collective.
    ///
    /// # Errors
    /// `RmaSync` if this rank has forgotten a guard, or another rank makes another call. A delete callback's, after
    /// the window has been freed.
    #[track_caller]
    #[doc(alias = "MPI_Win_free")]
    pub fn free(self) -> Result<()> {
        self.as_core().free().wait().on(self.as_core()).at_caller()
    }
}

impl<T: Plain> Window<T> {
    /// The number of elements in this rank's part.
    pub fn len(&self) -> usize {
        self.size() / size_of::<T>()
    }

    /// Whether this rank's part has none.
    pub fn is_empty(&self) -> bool {
        self.size() == 0
    }

    /// The number of elements in a rank's part.
    ///
    /// # Errors
    /// `Rank` if there is no such rank.
    #[track_caller]
    pub fn len_at(&self, rank: Rank) -> Result<usize> {
        Ok(self.as_core().size_at(ids::Rank(rank)).on(self.as_core()).at_caller()? / size_of::<T>())
    }

    /// Frees the window like [`free`](Self::free), and gives this rank's part. That is a copy, unless the window was made
    /// from a vector in the [`SharedHeap`](crate::SharedHeap).
    ///
    /// # Errors
    /// Also `RmaFlavor` if it lies over a buffer or exposes memory in place.
    #[track_caller]
    pub fn into_vec(self) -> Result<Vec<T>> {
        let remains = self.as_core().dissolve().wait().on(self.as_core()).at_caller()?;
        Ok(cast::vector_from(&remains))
    }
}

impl<T, K> Deref for Window<T, K> {
    type Target = AnyWindow;

    #[inline]
    fn deref(&self) -> &AnyWindow {
        &self.any
    }
}

impl<T, K> fmt::Debug for Window<T, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.any.fmt(f)
    }
}
