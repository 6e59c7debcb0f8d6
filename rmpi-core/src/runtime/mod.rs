//! Starting and ending MPI in a process.

pub mod environment;
mod session;
#[cfg(feature = "system-mpi")]
pub mod system;
mod threading;
mod users;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

pub use session::{OpenSession, Session};
pub use threading::Threading;

use crate::attribute::Host;
use crate::comm::Comm;
use crate::error::Result;
use crate::group::Group;
use crate::ids::Rank;
use crate::job::Member;
use crate::message::{ContextId, Engine};
use crate::{dynamic, error};

struct Predefined {
    world: Comm,
    own: Comm,
    threading: Threading,
    main_thread: ThreadId,
}

static PREDEFINED: OnceLock<Predefined> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);

/// The right to finalize MPI. A process that ends without doing so fails its job.
#[derive(Debug)]
#[must_use = "a rank must finalize"]
pub struct Universe(());

impl Universe {
    /// Joins the job that started this process, or makes a job of one rank. It waits for other ranks only in a job
    /// that was spawned, or started by `mpiexec` or `srun`.
    ///
    /// # Errors
    /// `Other` if this process has tried before.
    #[doc(alias("MPI_Init", "MPI_Init_thread"))]
    pub fn initialize(threading: Threading) -> Result<Self> {
        Self::initialize_as(threading, Member::join)
    }

    fn initialize_as(threading: Threading, join: impl FnOnce() -> Result<Member>) -> Result<Self> {
        let member = users::begin_world(join)?.member();
        let world = Comm::new(ContextId::WORLD, Group::world(member.size()));
        let own = Comm::of_self(Group::from_peers([member.peer()]));
        world.set_name("MPI_COMM_WORLD");
        own.set_name("MPI_COMM_SELF");
        dynamic::meet_parent(&world)?;
        PREDEFINED.get_or_init(|| Predefined { world, own, threading, main_thread: thread::current().id() });
        Ok(Self(()))
    }

    /// The communicator of all ranks.
    pub fn world(&self) -> Comm {
        world().expect("a universe is initialized").clone()
    }

    /// Deletes all attributes, finishes detached operations and waits for every rank to do the same. While a
    /// session is open, it only deletes the attributes of the predefined communicators.
    ///
    /// # Errors
    /// The first that a delete callback returns, that of a detached operation, or that the ranks have made different
    /// collective calls. MPI is finalized all the same.
    #[track_caller]
    #[doc(alias = "MPI_Finalize")]
    pub fn finalize(self) -> Result<()> {
        let Predefined { world, own, .. } = predefined()?;
        let outcome = own.delete_attributes().and(world.delete_attributes());
        dynamic::forget_parent();
        let outcome = outcome.and(users::end_world());
        FINALIZED.store(true, Ordering::Relaxed);
        outcome
    }
}

fn predefined() -> Result<&'static Predefined> {
    PREDEFINED.get().ok_or_else(|| error!(Other, "MPI has not been initialized"))
}

/// The communicator of all ranks, once MPI is initialized.
#[doc(alias = "MPI_COMM_WORLD")]
pub fn world() -> Result<&'static Comm> {
    Ok(&predefined()?.world)
}

/// The communicator of this rank alone, once MPI is initialized.
#[doc(alias = "MPI_COMM_SELF")]
pub fn self_comm() -> Result<&'static Comm> {
    Ok(&predefined()?.own)
}

/// The level that MPI was initialized with.
#[doc(alias = "MPI_Query_thread")]
pub fn threading() -> Result<Threading> {
    Ok(predefined()?.threading)
}

/// This process's place in a group, if it has one.
#[doc(alias = "MPI_Group_rank")]
pub fn own_rank_in(group: &Group) -> Option<Rank> {
    group.rank_of(Engine::get()?.member().peer())
}

/// Whether this thread has initialized the world model.
#[doc(alias = "MPI_Is_thread_main")]
pub fn is_main_thread() -> bool {
    PREDEFINED.get().is_some_and(|predefined| predefined.main_thread == thread::current().id())
}

/// Fails with `Other` unless the world or a session can communicate.
pub fn check_open() -> Result<()> {
    Engine::get().ok_or_else(|| error!(Other, "MPI has not been initialized"))?.check_open()
}

/// Whether the world model has been initialized. That stays so after finalization.
#[doc(alias = "MPI_Initialized")]
pub fn is_initialized() -> bool {
    PREDEFINED.get().is_some()
}

/// Whether the world model has been finalized.
#[doc(alias = "MPI_Finalized")]
pub fn is_finalized() -> bool {
    FINALIZED.load(Ordering::Relaxed)
}

/// Ends the whole job with the status `code`.
#[doc(alias = "MPI_Abort")]
pub fn abort(code: i32) -> ! {
    match Engine::get() {
        Some(engine) => engine.member().abort(code),
        None => std::process::exit(code),
    }
}
