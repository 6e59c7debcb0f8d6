//! What every window has, whatever its elements.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use rmpi_core::attribute::Host;
use rmpi_core::{ids, rma};

use super::{Flavor, Model, Window};
use crate::attribute::{Carrier, Key, Kind};
use crate::error::{AtCaller, On, OrPanic, Result};
use crate::info::Info;
use crate::topology::{Rank, UserGroup};

/// A key for values of type `T` on windows of any element and flavour.
#[doc(alias = "MPI_Win_create_keyval")]
pub type WindowKey<T> = Key<Arc<rma::Window>, T>;

/// A window of any element. Every [`Window`] dereferences to one, and a key's callbacks get one.
pub struct AnyWindow {
    core: Arc<rma::Window>,
    /// Whether dropping this deletes the attributes.
    owned: bool,
}

impl AnyWindow {
    pub(super) fn owning(core: Arc<rma::Window>) -> Self {
        Self { core, owned: true }
    }

    /// The same window in `rmpi-core`'s terms.
    #[inline]
    pub fn as_core(&self) -> &Arc<rma::Window> {
        &self.core
    }

    /// This process's rank in the [`group`](Self::group).
    #[inline]
    pub fn rank(&self) -> Rank {
        self.core.rank().0
    }

    /// The ranks of the communicator that it was made of.
    #[doc(alias = "MPI_Win_get_group")]
    pub fn group(&self) -> UserGroup {
        self.core.group().clone().into()
    }

    /// Where this rank's part starts. A dynamic window's base is null.
    #[doc(alias = "MPI_WIN_BASE")]
    pub fn base(&self) -> *mut u8 {
        self.core.own_segment().base
    }

    /// The bytes of this rank's part, which are 0 in a dynamic window.
    #[doc(alias = "MPI_WIN_SIZE")]
    pub fn size(&self) -> usize {
        self.core.own_segment().size
    }

    /// The bytes that one step of an offset counts: an element's size, or 1 in a dynamic window.
    #[doc(alias = "MPI_WIN_DISP_UNIT")]
    pub fn disp_unit(&self) -> usize {
        self.core.own_segment().unit
    }

    /// Where a rank's part lies in this process, or for `PROC_NULL` the first that is not empty. The slice is empty
    /// if the part is another process's private memory. [`Access::view`](super::Access::view) is the safe form.
    ///
    /// # Errors
    /// `Rank` if there is no such rank, and `RmaFlavor` on a dynamic window.
    #[track_caller]
    #[doc(alias = "MPI_Win_shared_query")]
    pub fn segment(&self, rank: Rank) -> Result<*mut [u8]> {
        let segment = self.core.segment(ids::Rank(rank)).on(&self.core).at_caller()?;
        Ok(std::ptr::slice_from_raw_parts_mut(segment.base, segment.size))
    }

    /// How it was made.
    pub fn flavor(&self) -> Flavor {
        self.core.flavor()
    }

    /// Its memory model, which is always the unified one.
    pub fn model(&self) -> Model {
        self.core.model()
    }

    /// Its name in this process, which starts empty.
    #[doc(alias = "MPI_Win_get_name")]
    pub fn name(&self) -> String {
        self.core.name()
    }

    /// Names it, in this process only.
    #[doc(alias = "MPI_Win_set_name")]
    pub fn set_name(&self, name: &str) {
        self.core.set_name(name);
    }

    /// The hints in use: MPI's with their defaults, and each given one that is honoured, as it was typed.
    #[doc(alias = "MPI_Win_get_info")]
    pub fn info(&self) -> Info {
        self.core.info()
    }

    /// Every hint that was given, as it was typed, whether or not it is in use.
    pub fn requested_info(&self) -> Info {
        self.core.requested_info()
    }

    /// Adds hints, or replaces their values. Collective.
    ///
    /// # Errors
    /// On all ranks, and with nothing changed, if a known key has an invalid value on any of them, or a hint that
    /// must agree does not.
    #[track_caller]
    #[doc(alias = "MPI_Win_set_info")]
    pub fn set_info(&self, info: &Info) -> Result<()> {
        self.core.set_info(info).wait().on(&self.core).at_caller()
    }
}

impl Drop for AnyWindow {
    fn drop(&mut self) {
        if self.owned {
            let outcome = self.core.delete_attributes();
            if !std::thread::panicking() {
                outcome.on(&self.core).or_panic();
            }
        }
    }
}

impl fmt::Debug for AnyWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.core.fmt(f)
    }
}

impl Kind for Arc<rma::Window> {
    type Handle = AnyWindow;

    fn handle(&self) -> AnyWindow {
        AnyWindow { core: Arc::clone(self), owned: false }
    }
}

impl Carrier<Arc<rma::Window>> for AnyWindow {
    #[inline]
    fn host(&self) -> Cow<'_, Arc<rma::Window>> {
        Cow::Borrowed(&self.core)
    }
}

impl<T, K> Carrier<Arc<rma::Window>> for Window<T, K> {
    #[inline]
    fn host(&self) -> Cow<'_, Arc<rma::Window>> {
        self.any.host()
    }
}
