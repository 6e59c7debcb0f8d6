//! Starting and ending MPI in a process.

pub mod environment;
#[cfg(feature = "system-mpi")]
pub mod system;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::attribute::{self, Host};
use crate::comm::Comm;
use crate::error::Result;
use crate::group::Group;
use crate::job::Member;
use crate::message::{ContextId, Engine};
use crate::{dynamic, ensure, error};

/// How a program says that it will use threads. rmpi is always thread-safe, and reports the level asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Threading {
    /// There is one thread.
    Single,
    /// Only the thread that initialized calls MPI.
    Funneled,
    /// Threads call MPI one at a time.
    Serialized,
    /// Threads call MPI as they like.
    Multiple,
}

struct Predefined {
    world: Comm,
    own: Comm,
    threading: Threading,
}

static ATTEMPTED: AtomicBool = AtomicBool::new(false);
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
        ensure!(
            !ATTEMPTED.swap(true, Ordering::Relaxed),
            Other,
            "MPI can be initialized only once in a process"
        );
        let member = Engine::start(join()?)?.member();
        let world = Comm::new(ContextId::WORLD, Group::world(member.size()));
        let own = Comm::of_self(Group::from_peers([member.peer()]));
        world.set_name("MPI_COMM_WORLD");
        own.set_name("MPI_COMM_SELF");
        dynamic::meet_parent(&world)?;
        PREDEFINED.get_or_init(|| Predefined { world, own, threading });
        Ok(Self(()))
    }

    /// The communicator of all ranks.
    pub fn world(&self) -> Comm {
        world().expect("a universe is initialized").clone()
    }

    /// Deletes all attributes, finishes detached operations and waits for every rank to do the same.
    ///
    /// # Errors
    /// The first that a delete callback returns. MPI is finalized all the same.
    #[track_caller]
    #[doc(alias = "MPI_Finalize")]
    pub fn finalize(self) -> Result<()> {
        let Predefined { world, own, .. } = predefined()?;
        let outcome = own.delete_attributes().and(world.delete_attributes()).and(attribute::delete_all());
        dynamic::forget_parent();
        Engine::running().finalize();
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

/// Whether MPI has been initialized. That stays so after finalization.
#[doc(alias = "MPI_Initialized")]
pub fn is_initialized() -> bool {
    PREDEFINED.get().is_some()
}

/// Whether MPI has been finalized.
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
