//! Sessions: uses of MPI that begin and end without regard to each other or to the world.

use std::fmt;
use std::sync::Arc;

use super::{Threading, users};
use crate::comm::{Comm, Founder, NODE_SET, ProcessSet, SELF_SET, WORLD_SET};
use crate::error;
use crate::error::{Handler, Handling, On, Origin, Result, Source, Subject};
use crate::group::Group;
use crate::info::{Info, MEMORY_KINDS_KEY, memory_kinds_for};
use crate::message::{Engine, SendBuffer};

/// A handle on a session. Clones are the same session, and none of them ends it.
#[derive(Clone)]
#[doc(alias = "MPI_Session")]
pub struct Session(Arc<Parts>);

struct Parts {
    info: Info,
    send_buffer: Arc<SendBuffer>,
    handling: Handling<Session>,
}

/// The duty to end a session. A process that exits without doing so fails its job.
#[derive(Debug)]
#[must_use = "a session must be finalized"]
pub struct OpenSession(Session);

impl OpenSession {
    /// Begins a session, and joins the job if this process has not. Only `mpiexec` and `srun` make that wait.
    ///
    /// # Errors
    /// They are raised on `handler`. `InfoValue` for an unknown `thread_level`, and `UnsupportedOperation` if the
    /// system MPI runs the job and has ended with the world.
    #[track_caller]
    #[doc(alias = "MPI_Session_init")]
    pub fn begin(given: &Info, handler: Handler<Session>) -> Result<Self> {
        let threading = given.get(Threading::KEY).map_or(Ok(Threading::Multiple), Threading::named);
        let info = Info::from([
            (Threading::KEY, threading.as_ref().map_or("", |threading| threading.name())),
            (MEMORY_KINDS_KEY, &memory_kinds_for(given)),
        ]);
        let session =
            Session(Arc::new(Parts { info, send_buffer: Arc::default(), handling: Handling::default() }));
        session.set_handler(handler);
        match threading.and_then(|_| users::begin_session()) {
            Ok(_) => Ok(Self(session)),
            // The handler lives no longer than this call.
            Err(error) => Err(error.on(&session).at_caller()),
        }
    }

    /// A handle.
    pub fn session(&self) -> &Session {
        &self.0
    }

    /// Waits for the messages in its buffer and, if nothing else uses MPI, for the operations left to the engine.
    #[track_caller]
    #[doc(alias = "MPI_Session_finalize")]
    pub fn finalize(self) {
        self.0.send_buffer().detach();
        if users::end_session() {
            // The program need make no more calls, so nothing else would drive what it has left to the engine.
            Engine::running().finish_detached();
        }
    }

    /// Ends it without waiting for anything.
    pub fn abandon(self) {
        users::end_session();
    }
}

impl Session {
    /// The names of the process sets that this process is in.
    #[doc(alias("MPI_Session_get_num_psets", "MPI_Session_get_nth_pset"))]
    pub fn process_sets(&self) -> &'static [&'static str] {
        &[WORLD_SET, SELF_SET, NODE_SET]
    }

    /// The members of a process set, in the order of their ranks in the job.
    ///
    /// # Errors
    /// `Arg` if there is no such set, and `Session` in the handler of a session that has failed to begin.
    #[doc(alias = "MPI_Group_from_session_pset")]
    pub fn group(&self, set: &str) -> Result<Group> {
        let (member, sets) = (engine()?.member(), self.process_sets());
        let unknown = || error!(Arg, "there is no process set {set:?}, only {}", sets.join(", "));
        let set = ProcessSet::named(set).ok_or_else(unknown)?;
        Ok(Group::from_peers(Group::world(member.size()).peers().filter(|&peer| set.contains(member, peer))))
    }

    /// What is known of a process set: its `mpi_size`. Fails like [`group`](Self::group).
    #[doc(alias = "MPI_Session_get_pset_info")]
    pub fn process_set_info(&self, set: &str) -> Result<Info> {
        Ok(Info::from([("mpi_size", self.group(set)?.size().to_string())]))
    }

    /// The hints in use: `thread_level` and `mpi_memory_alloc_kinds`.
    #[doc(alias = "MPI_Session_get_info")]
    pub fn info(&self) -> Info {
        self.0.info.clone()
    }

    /// Where the buffer is attached that serves those of its communicators which have none of their own.
    pub fn send_buffer(&self) -> &SendBuffer {
        &self.0.send_buffer
    }

    /// What makes its communicators. Calls that threads make at one time need different tags.
    pub fn founder(&self, tag: &str, info: &Info) -> Result<Founder> {
        engine()?.check_open()?;
        Ok(Comm::founder(tag, info, Arc::clone(&self.0.send_buffer)))
    }
}

fn engine() -> Result<&'static Engine> {
    Engine::get().ok_or_else(|| error!(Session, "the session has not begun"))
}

impl Source for Session {
    fn origin(&self) -> Origin {
        self.0.handling.origin()
    }
}

impl Subject for Session {
    fn handling(&self) -> &Handling<Self> {
        &self.0.handling
    }

    fn downgrade(&self) -> impl Fn() -> Option<Self> + Send + Sync + 'static {
        let parts = Arc::downgrade(&self.0);
        move || parts.upgrade().map(Self)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.0.info).finish()
    }
}
