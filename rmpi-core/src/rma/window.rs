//! A window: what it is made of, what it can be asked, and its end.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use super::asserts::Asserts;
use super::dynamic::Attachments;
use super::far::Far;
use super::moved::{Moved, Remains};
use super::offer::Constructor;
use super::part::{Part, Parts};
use super::state::{Meeting, Mode, State};
use crate::attribute::{Attributes, Host};
use crate::collective::Team;
use crate::datatype::{Datatype, Layout};
use crate::error::{Handling, Origin, Result, Source, Subject};
use crate::group::Group;
use crate::ids::Rank;
use crate::info::Hints;
use crate::message::{Context, Procedure};
use crate::mutex::lock;
use crate::sync::biased::BiasedLock;
use crate::{ensure, error};

/// How a window was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "MPI_WIN_CREATE_FLAVOR")]
pub enum Flavor {
    /// From memory that the program had.
    Create,
    /// With new memory.
    Allocate,
    /// With new memory, in which the parts follow each other.
    Shared,
    /// With none: regions are attached later.
    Dynamic,
}

/// How a window's memory relates to the program's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "MPI_WIN_MODEL")]
pub enum Model {
    /// They are the same bytes. All of rmpi's windows are of this kind.
    Unified,
    /// The window is a copy, which synchronisation brings up to date.
    Separate,
}

/// Where a part lies in this process's address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// Its first byte.
    pub base: *mut u8,
    /// Its length in bytes, which is 0 if it is not mapped here.
    pub size: usize,
    /// The bytes that one step of a displacement into it counts.
    pub unit: usize,
}

/// Memory that each rank of a group opens to the others. [`Window::create`] makes one.
///
/// Dropping the last handle is local, and gives up any lock that is still held. The memory goes when all ranks
/// have dropped theirs. Whoever owns the window deletes its attributes, as [`free`](Self::free) does.
#[doc(alias = "MPI_Win")]
pub struct Window {
    pub(super) parts: Parts,
    /// The vector that is the own part. Declared after the parts, which use it.
    pub(super) adopted: Option<Moved>,
    pub(super) state: BiasedLock<State>,
    pub(super) context: Context,
    pub(super) team: Team,
    pub(super) constructor: Constructor,
    pub(super) element: Datatype,
    /// Present in a dynamic window.
    pub(super) attachments: Option<Arc<Attachments>>,
    /// Present if some ranks are on other nodes.
    pub(super) far: Option<Arc<Far>>,
    pub(super) hints: Hints,
    pub(super) attributes: Attributes<Arc<Window>>,
    pub(super) handling: Handling<Arc<Window>>,
    pub(super) name: Mutex<String>,
    pub(super) this: Weak<Window>,
}

mod sealed {
    pub trait Sealed {
        /// Whether the guard belongs to a thread that may block. One that owns its window may be dropped by a task.
        const MAY_BLOCK: bool;
    }

    impl Sealed for &super::Window {
        const MAY_BLOCK: bool = true;
    }

    impl Sealed for std::sync::Arc<super::Window> {
        const MAY_BLOCK: bool = false;
    }
}

/// How a guard holds its window: `&Window` or `Arc<Window>`.
pub trait Handle: sealed::Sealed + Deref<Target = Window> + Clone + Send + Sync {}

impl Handle for &Window {}
impl Handle for Arc<Window> {}

impl Window {
    /// An owning handle on this window.
    pub fn retain(&self) -> Arc<Self> {
        self.this.upgrade().expect("a borrowed window has an owner")
    }

    /// This process's rank in the [`group`](Self::group).
    #[inline]
    pub fn rank(&self) -> Rank {
        self.context.rank()
    }

    /// The ranks that made the window.
    #[doc(alias = "MPI_Win_get_group")]
    pub fn group(&self) -> &Group {
        self.context.group()
    }

    /// The type of the elements, on which all ranks have agreed.
    #[inline]
    pub fn element(&self) -> &Layout {
        &self.element
    }

    /// How it was made.
    pub fn flavor(&self) -> Flavor {
        self.constructor.flavor()
    }

    /// Its memory model.
    pub fn model(&self) -> Model {
        Model::Unified
    }

    /// This rank's part. In a dynamic window that is no bytes at [`BOTTOM`](crate::datatype::BOTTOM).
    #[doc(alias("MPI_WIN_BASE", "MPI_WIN_SIZE", "MPI_WIN_DISP_UNIT"))]
    pub fn own_segment(&self) -> Segment {
        match self.attachments {
            Some(_) => Segment { base: std::ptr::null_mut(), size: 0, unit: 1 },
            None => segment(self.own_part()),
        }
    }

    /// A rank's part, or for [`Rank::NULL`] the first on this node that is not empty.
    ///
    /// # Errors
    /// `Rank` if there is no such rank, and `RmaFlavor` on a dynamic window.
    #[doc(alias = "MPI_Win_shared_query")]
    pub fn segment(&self, rank: Rank) -> Result<Segment> {
        Ok(segment(self.part("a query", self.queried(rank)?)?))
    }

    /// The size of a rank's part in bytes, wherever it lies.
    ///
    /// # Errors
    /// `Rank` if there is no such rank.
    pub fn size_at(&self, rank: Rank) -> Result<usize> {
        Ok(self.part("a query", rank)?.size)
    }

    /// The rank that a query about `rank` is answered for.
    pub(super) fn queried(&self, rank: Rank) -> Result<Rank> {
        ensure!(self.attachments.is_none(), RmaFlavor, "a dynamic window has no parts to look at");
        let first_filled = || {
            let first = self.parts.near().min_by_key(|(_, part)| part.size == 0);
            first.map_or(self.rank(), |(rank, _)| rank)
        };
        Ok(if rank == Rank::NULL { first_filled() } else { rank })
    }

    #[inline]
    pub(super) fn part(&self, call: &'static str, rank: Rank) -> Result<&Part> {
        let size = self.parts.len();
        let outside =
            move || error!(Rank, "{call} names rank {rank}, which is outside the window's {size} ranks");
        self.parts.get(rank.index()).ok_or_else(outside)
    }

    /// Like [`part`](Self::part), for a call that needs its bytes.
    #[inline]
    pub(super) fn near_part(&self, call: &'static str, rank: Rank) -> Result<&Part> {
        let part = self.part(call, rank)?;
        ensure!(!part.is_far, RmaShared, "{call} names rank {rank}, which is on another node");
        Ok(part)
    }

    #[inline]
    pub(super) fn own_part(&self) -> &Part {
        self.parts.own()
    }

    /// Its name in this process, which starts empty.
    #[doc(alias = "MPI_Win_get_name")]
    pub fn name(&self) -> String {
        lock(&self.name).clone()
    }

    /// Names it, in this process only. Spaces at the end do not count.
    #[doc(alias = "MPI_Win_set_name")]
    pub fn set_name(&self, name: &str) {
        name.trim_end_matches(' ').clone_into(&mut lock(&self.name));
    }

    /// Deletes the attributes, now, and then waits until no rank can access the window any more. Collective.
    ///
    /// # Errors
    /// `RmaSync` if this rank has an epoch open. A delete callback's, after the window has been freed.
    #[doc(alias = "MPI_Win_free")]
    pub fn free(&self) -> Procedure<impl Future<Output = Result<()>> + Send + use<>> {
        self.free_then(|_| ())
    }

    /// Frees the window like [`free`](Self::free), and gives this rank's final bytes.
    ///
    /// # Errors
    /// Also `RmaFlavor`, at once, unless the window owns its memory.
    pub fn dissolve(&self) -> Procedure<impl Future<Output = Result<Remains>> + Send + use<>> {
        match self.check_lends("taking the data out") {
            Ok(()) => self.free_then(Remains::of),
            Err(error) => Procedure::over(Err(error)),
        }
    }

    fn free_then<T, F: FnOnce(Arc<Self>) -> T + Send>(
        &self,
        last: F,
    ) -> Procedure<impl Future<Output = Result<T>> + Send + use<T, F>> {
        let window = self.retain();
        let is_idle = window.try_enter(|state| state.check_idle("free")).unwrap_or(Ok(()));
        let deleted = is_idle.map(|()| window.delete_attributes());
        Procedure::new(async move {
            let deleted = deleted?;
            window.enter(|state| state.begin("free", Mode::Freed)).await?;
            // Before the meeting, so that a buffer's owner finds it unused afterwards.
            window.parts.release_buffers(false);
            // The porter outlasts the meeting, after which another job is free to fail.
            window.context.ties().inspect(|ties| ties.loosen());
            window.meet(Meeting::Free, Asserts::NONE).body().await?;
            // Until now the porter may have used it.
            window.parts.release_buffers(true);
            deleted.map(|()| last(window))
        })
    }
}

fn segment(part: &Part) -> Segment {
    Segment { base: part.mapped().as_ptr(), size: part.mapped().len(), unit: part.unit }
}

impl Host for Arc<Window> {
    #[inline]
    fn attributes(&self) -> &Attributes<Self> {
        &self.attributes
    }
}

impl Source for Window {
    #[inline(always)]
    fn origin(&self) -> Origin {
        self.handling.origin()
    }
}

impl Subject for Arc<Window> {
    fn handling(&self) -> &Handling<Self> {
        &self.handling
    }

    fn downgrade(&self) -> impl Fn() -> Option<Self> + Send + Sync + 'static {
        let window = self.this.clone();
        move || window.upgrade()
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // Every guard held a handle, so any that has not closed its epoch has been forgotten.
        self.close_parts();
        self.attachments.iter().for_each(|_| self.parts.withdraw_regions());
        self.far.take().into_iter().for_each(Far::depart);
    }
}

impl fmt::Debug for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window")
            .field("name", &self.name())
            .field("flavor", &self.flavor())
            .field("element", &self.element)
            .field("rank", &self.rank().0)
            .field("size", &self.own_part().size)
            .finish()
    }
}
