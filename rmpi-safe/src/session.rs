//! Sessions: MPI for a library that cannot know whether, or when, its program initializes.

use rmpi_core::comm::Comm;
pub use rmpi_core::comm::{NODE_SET, SELF_SET, WORLD_SET};
use rmpi_core::ids;
use rmpi_core::runtime::{self, OpenSession};

use crate::error::{AtCaller, On, Result};
use crate::handler::{ErrorHandler, ErrorHandling, Handled};
use crate::info::Info;
use crate::point_to_point::SendBuffer;
use crate::request::OwnedRequest;
use crate::topology::{CommunicatorHandle, Group, InterCommunicator, Rank, SimpleCommunicator, UserGroup};

/// A handler for sessions.
#[doc(alias = "MPI_Session_create_errhandler")]
pub type SessionErrorHandler = ErrorHandler<runtime::Session>;

/// One use of MPI, from [`new`](Self::new) until the value is dropped.
///
/// A process may have any number, at once or in turn, and before, beside, after or without a
/// [`Universe`](crate::environment::Universe). Dropping one [finalizes](Self::finalize) it, and during a panic that
/// waits for nothing.
///
/// ```
/// use rmpi_safe::prelude::*;
/// use rmpi_safe::session::WORLD_SET;
///
/// let session = Session::new()?;
/// let all = session.communicator(WORLD_SET, "org.example.solver")?;
/// assert_eq!(all.all_reduce(1, Op::Sum)?, all.size());
/// # Result::<()>::Ok(())
/// ```
#[derive(Debug)]
#[doc(alias = "MPI_Session")]
pub struct Session {
    core: runtime::Session,
    /// Absent in the handle that an error handler gets.
    open: Option<OpenSession>,
}

impl Session {
    /// [`new_with`](Self::new_with) no hints, and the handler that does nothing.
    #[track_caller]
    pub fn new() -> Result<Self> {
        Self::new_with(&Info::new(), &ErrorHandler::returning())
    }

    /// Begins a session. The first joins the job, as [`initialize`](crate::initialize) does.
    ///
    /// The hint `thread_level` is reported back, and is `MPI_THREAD_MULTIPLE` by default. `handler` gets the errors
    /// of this call and of the session's.
    ///
    /// # Errors
    /// `InfoValue` for an unknown level. `UnsupportedOperation` if the system MPI runs the job and has ended with the
    /// world.
    #[track_caller]
    #[doc(alias = "MPI_Session_init")]
    pub fn new_with(info: &Info, handler: &SessionErrorHandler) -> Result<Self> {
        let open = OpenSession::begin(info, handler.to_core())?;
        Ok(Self { core: open.session().clone(), open: Some(open) })
    }

    /// Ends the session. Its communicators, windows and files must not be used afterwards, but may be dropped.
    ///
    /// It waits for the messages in its buffer to leave and, if nothing else in the process uses MPI, for operations
    /// whose requests have been dropped. It waits for no rank's session to end.
    #[track_caller]
    #[doc(alias = "MPI_Session_finalize")]
    pub fn finalize(mut self) {
        if let Some(open) = self.open.take() {
            open.finalize();
        }
    }

    /// The hints in use: `thread_level` and `mpi_memory_alloc_kinds`.
    #[doc(alias = "MPI_Session_get_info")]
    pub fn info(&self) -> Info {
        self.core.info()
    }

    /// The names of the process sets that this process is in: [`WORLD_SET`], [`SELF_SET`] and [`NODE_SET`].
    #[doc(alias("MPI_Session_get_num_psets", "MPI_Session_get_nth_pset"))]
    pub fn process_sets(&self) -> &[&str] {
        self.core.process_sets()
    }

    /// What is known of a process set: its `mpi_size`. Fails like [`group`](Self::group).
    #[track_caller]
    #[doc(alias = "MPI_Session_get_pset_info")]
    pub fn process_set_info(&self, set: &str) -> Result<Info> {
        self.core.process_set_info(set).on(&self.core).at_caller()
    }

    /// The members of a process set, in the order of their ranks in the job.
    ///
    /// # Errors
    /// `Arg` if there is no such set.
    #[track_caller]
    #[doc(alias = "MPI_Group_from_session_pset")]
    pub fn group(&self, set: &str) -> Result<UserGroup> {
        self.core.group(set).map(UserGroup::from).on(&self.core).at_caller()
    }

    /// [`communicator_from_group`](Self::communicator_from_group) for a whole process set, without hints.
    #[track_caller]
    pub fn communicator(&self, set: &str, tag: &str) -> Result<SimpleCommunicator> {
        let comm = self.communicator_from_group(&self.group(set)?, tag, &Info::new())?;
        Ok(comm.expect("a process is in each of its sets"))
    }

    /// A communicator of the members of `group`, or `None` for another process. Collective over `group`.
    ///
    /// All pass the same `tag`, which tells apart calls that threads or libraries make at the same time. The
    /// communicator starts with the handler that does nothing.
    ///
    /// # Errors
    /// `Group` if the members pass different groups, and those of [`set_info`](crate::info::CommunicatorInfo::set_info).
    #[track_caller]
    #[doc(alias = "MPI_Comm_create_from_group")]
    pub fn communicator_from_group(
        &self,
        group: &dyn Group,
        tag: &str,
        info: &Info,
    ) -> Result<Option<SimpleCommunicator>> {
        let founder = self.core.founder(tag, info).on(&self.core).at_caller()?;
        Ok(founder.create(group.as_core()).wait().on(&self.core).at_caller()?.map(SimpleCommunicator::owning))
    }

    /// Starts [`communicator_from_group`](Self::communicator_from_group). The request is also a future.
    #[track_caller]
    pub fn start_communicator_from_group(
        &self,
        group: &dyn Group,
        tag: &str,
        info: &Info,
    ) -> Result<OwnedRequest<Option<SimpleCommunicator>>> {
        let founder = self.core.founder(tag, info).on(&self.core).at_caller()?;
        let made = founder.create(group.as_core()).map(|comm| comm.map(SimpleCommunicator::owning));
        OwnedRequest::of(&self.core, made.start()).at_caller()
    }

    /// Joins two disjoint groups, each given with the rank in it of its leader. Collective over both.
    ///
    /// Gives `None` at once if a group is empty, or this process is not in the local one.
    ///
    /// # Errors
    /// As for [`communicator_from_group`](Self::communicator_from_group). `Rank` for a leader outside its group, and
    /// `Group` if the groups overlap or the other side is not `remote`.
    #[track_caller]
    #[doc(alias = "MPI_Intercomm_create_from_groups")]
    pub fn intercommunicator_from_groups(
        &self,
        local: (&dyn Group, Rank),
        remote: (&dyn Group, Rank),
        tag: &str,
        info: &Info,
    ) -> Result<Option<InterCommunicator>> {
        self.start_intercommunicator_from_groups(local, remote, tag, info)?.wait()
    }

    /// Starts [`intercommunicator_from_groups`](Self::intercommunicator_from_groups). The request is also a future.
    #[track_caller]
    pub fn start_intercommunicator_from_groups(
        &self,
        local: (&dyn Group, Rank),
        remote: (&dyn Group, Rank),
        tag: &str,
        info: &Info,
    ) -> Result<OwnedRequest<Option<InterCommunicator>>> {
        let [local, remote] = [local, remote].map(|(group, leader)| (group.as_core(), ids::Rank(leader)));
        let founder = self.core.founder(tag, info).on(&self.core).at_caller()?;
        let own = |comm: Option<Comm>| comm.map(|comm| InterCommunicator(CommunicatorHandle::owning(comm)));
        OwnedRequest::of(&self.core, founder.create_inter(local, remote).map(own).start()).at_caller()
    }

    /// Where its buffer for buffered sends is attached. That serves the communicators that descend from this session
    /// and have none of their own. Without one they use [the process's](SendBuffer::of_process).
    pub fn send_buffer(&self) -> &SendBuffer {
        self.core.send_buffer()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        match self.open.take() {
            // Finalizing could wait for ranks that wait for this one.
            Some(open) if std::thread::panicking() => open.abandon(),
            Some(open) => open.finalize(),
            None => {}
        }
    }
}

impl Handled for runtime::Session {
    type Handle = Session;

    fn lend(&self, action: impl FnOnce(&Session)) {
        action(&Session { core: self.clone(), open: None });
    }
}

impl ErrorHandling for Session {
    type Kind = runtime::Session;

    fn subject(&self) -> &runtime::Session {
        &self.core
    }
}
