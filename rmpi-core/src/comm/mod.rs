//! Communicators: a context for messages, a team for collectives, and what MPI hangs on them.
//!
//! A constructor takes its place among the parent's collectives when it is called, and gives a [`Procedure`]
//! that must then be waited for or started. Ids are never reused, so making a communicator takes one exchange
//! (`vote`) and freeing one takes none.

mod arrange;
mod card;
mod duplicate;
mod from_group;
mod hints;
mod inter;
mod meeting;
mod partitioned;
mod process_set;
mod split;
pub mod topology;
mod vote;

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

pub use from_group::Founder;
pub use hints::CommHints;
pub(crate) use meeting::{Occasion, Rendezvous};
pub use partitioned::{PartitionedReceive, PartitionedSend};
pub(crate) use process_set::ProcessSet;
pub use process_set::{NODE_SET, SELF_SET, WORLD_SET};
pub use split::SplitType;
pub(crate) use vote::digest;

use self::arrange::Shape;
use crate::attribute::{Attributes, Host};
use crate::collective::{Team, Turn};
use crate::ensure;
use crate::error::{Handling, Origin, Result, Source, Subject};
use crate::group::{Group, GroupRelation};
use crate::info::Hints;
use crate::message::{Context, ContextId, Object, Procedure};
use crate::mutex::lock;

/// The lane of a communicator's id on which constructors send messages. The lower ones are the user's and the team's.
const BACKSTAGE: u8 = 3;

/// A handle on a communicator. Clones are the same communicator; messages go through its [`Context`].
///
/// Its memory goes with the last handle. Whoever owns it frees it with [`Host::delete_attributes`].
#[derive(Clone)]
#[doc(alias = "MPI_Comm")]
pub struct Comm(Arc<Parts>);

struct Parts {
    context: Context,
    team: Team,
    is_inter: bool,
    shape: Option<Arc<Shape>>,
    attributes: Attributes<Comm>,
    hints: Hints,
    handling: Handling<Comm>,
    name: Mutex<String>,
}

impl Object for Parts {
    fn noun(&self) -> &'static str {
        "communicator"
    }

    fn name(&self) -> String {
        lock(&self.name).clone()
    }
}

/// How two communicators compare, from most alike to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommunicatorRelation {
    /// They are one communicator.
    Identical,
    /// They have the same members in the same order.
    Congruent,
    /// They have the same members in another order.
    Similar,
    /// They have different members, or only one is an intercommunicator.
    Unequal,
}

/// From `MPI_IDENT` to `MPI_UNEQUAL`, which MPICH and Open MPI number 0 to 3. It panics for another value.
impl From<i32> for CommunicatorRelation {
    #[track_caller]
    fn from(value: i32) -> Self {
        match value {
            0 => Self::Identical,
            1 => Self::Congruent,
            2 => Self::Similar,
            3 => Self::Unequal,
            _ => panic!("{value} stands for no relation between communicators"),
        }
    }
}

// A caught panic leaves a communicator usable: no user's code runs under its locks.
impl std::panic::UnwindSafe for Comm {}
impl std::panic::RefUnwindSafe for Comm {}

impl Comm {
    pub(crate) fn new(id: ContextId, group: Group) -> Self {
        Self::assemble(Context::new(id, group.clone(), group), None, Handling::default())
    }

    /// The predefined communicator of this process alone.
    pub(crate) fn of_self(group: Group) -> Self {
        Self::assemble(Context::new(ContextId::SELF, group.clone(), group), None, Handling::of_last_resort())
    }

    /// A new communicator that inherits what MPI says from this one.
    fn child(&self, context: Context, shape: Option<Arc<Shape>>) -> Self {
        let child = Self::assemble(context, shape, Handling::default());
        child.set_handler(self.handler());
        child.send_buffer().fall_back_on(self.send_buffer().session());
        child
    }

    /// A [`child`](Self::child) of one group.
    fn child_of(&self, id: ContextId, group: Group) -> Self {
        self.child(Context::new(id, group.clone(), group), None)
    }

    fn assemble(context: Context, shape: Option<Arc<Shape>>, handling: Handling<Self>) -> Self {
        Self(Arc::new(Parts {
            team: Team::new(&context),
            is_inter: context.group().peer(0) != context.targets().peer(0),
            context,
            shape,
            attributes: Attributes::default(),
            hints: Hints::default(),
            handling,
            name: Mutex::default(),
        }))
    }

    /// What carries out its collectives.
    #[inline]
    pub fn team(&self) -> &Team {
        &self.0.team
    }

    /// Whether it joins two groups.
    #[inline]
    #[doc(alias = "MPI_Comm_test_inter")]
    pub fn is_inter(&self) -> bool {
        self.0.is_inter
    }

    /// How alike two communicators are.
    #[doc(alias = "MPI_Comm_compare")]
    pub fn compare(&self, other: &Self) -> CommunicatorRelation {
        if Arc::ptr_eq(&self.0, &other.0) {
            return CommunicatorRelation::Identical;
        }
        match self.group().compare(other.group()).max(self.targets().compare(other.targets())) {
            GroupRelation::Identical => CommunicatorRelation::Congruent,
            GroupRelation::Similar => CommunicatorRelation::Similar,
            GroupRelation::Unequal => CommunicatorRelation::Unequal,
        }
    }

    /// Its name in this process. Only the predefined communicators start with one.
    #[doc(alias = "MPI_Comm_get_name")]
    pub fn name(&self) -> String {
        self.0.name()
    }

    /// Names it, in this process only. Spaces at the end do not count.
    #[doc(alias = "MPI_Comm_set_name")]
    pub fn set_name(&self, name: &str) {
        name.trim_end_matches(' ').clone_into(&mut lock(&self.0.name));
        self.0.context.belongs_to(Arc::downgrade(&self.0));
    }

    /// An address that identifies the communicator for as long as it has a handle.
    pub fn as_ptr(&self) -> *const () {
        Arc::as_ptr(&self.0).cast()
    }

    /// Another handle on the communicator with this address.
    ///
    /// # Safety
    /// The address came from [`as_ptr`](Self::as_ptr) of a communicator that still has a handle.
    #[expect(unsafe_code)]
    pub unsafe fn from_ptr(address: *const ()) -> Self {
        let parts = address.cast::<Parts>();
        // SAFETY: the address is that of a live `Arc`'s value, and the count rises for the new handle.
        unsafe {
            Arc::increment_strong_count(parts);
            Self(Arc::from_raw(parts))
        }
    }

    /// A collective operation, which takes its place in the order now and owns a handle on this communicator.
    #[inline]
    fn procedure<T, F: Future<Output = Result<T>>>(
        &self,
        body: impl FnOnce(Self, Turn) -> F,
    ) -> Procedure<F> {
        Procedure::new(body(self.clone(), self.team().turn()))
    }

    /// The same ranks, for messages of constructors in which not all of them take part.
    fn backstage(&self) -> Context {
        self.with_id(self.id().lane(BACKSTAGE))
    }

    fn check_intra(&self, product: &'static str) -> Result<()> {
        ensure!(!self.is_inter(), Comm, "{product} cannot be made from an intercommunicator");
        Ok(())
    }
}

impl Deref for Comm {
    type Target = Context;

    #[inline]
    fn deref(&self) -> &Context {
        &self.0.context
    }
}

impl Host for Comm {
    #[inline]
    fn attributes(&self) -> &Attributes<Self> {
        &self.0.attributes
    }
}

impl Source for Comm {
    #[inline(always)]
    fn origin(&self) -> Origin {
        self.0.handling.origin()
    }
}

impl Subject for Comm {
    fn handling(&self) -> &Handling<Self> {
        &self.0.handling
    }

    fn downgrade(&self) -> impl Fn() -> Option<Self> + Send + Sync + 'static {
        let parts = Arc::downgrade(&self.0);
        move || parts.upgrade().map(Self)
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comm")
            .field("name", &self.name())
            .field("rank", &self.rank().0)
            .field("size", &self.size())
            .finish()
    }
}
