//! Starting a job from a rank.
//!
//! A thread of the root's is the new job's launcher, so the children die with that rank and print through it. They
//! connect to a port of the root's when they initialize. The root's process waits for them when it exits.

use std::env;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, Once};
use std::thread::JoinHandle;

use super::line::{self, Line, Opened};
use super::{PortName, check_one_node, errand};
use crate::comm::{Comm, Occasion};
use crate::error::{ErrorClass, Result};
use crate::ids::Rank;
use crate::job::{Failure, Launch, Output, PARENT_VARIABLE, Program};
use crate::message::{Engine, Procedure};
use crate::mutex::lock;
use crate::os::handover::Counter;
use crate::os::process;
use crate::{ensure, error};

type Launcher = JoinHandle<Result<(), Failure>>;

/// The jobs that this process has spawned.
struct Children {
    running: Vec<Launcher>,
    first_failure: Option<Failure>,
}

static CHILDREN: Mutex<Children> = Mutex::new(Children { running: Vec::new(), first_failure: None });
static PARENT: Mutex<Option<Comm>> = Mutex::new(None);

fn outcome(launcher: Launcher) -> Result<(), Failure> {
    launcher.join().unwrap_or_else(|_| Err(error!(Other, "its launcher panicked").into()))
}

impl Children {
    fn add(&mut self, launcher: Launcher) {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| process::at_exit(await_children));
        self.collect(Launcher::is_finished);
        self.running.push(launcher);
    }

    fn collect(&mut self, is_due: fn(&Launcher) -> bool) {
        for launcher in self.running.extract_if(.., |launcher| is_due(launcher)) {
            self.first_failure = self.first_failure.take().or(outcome(launcher).err());
        }
    }
}

/// A process that fails takes its children along. Any other outlives them, and reports the first that has failed.
pub(crate) extern "C" fn await_children() {
    let member = Engine::running().member();
    if !member.has_left() || member.is_failing() {
        return;
    }
    let mut children = lock(&CHILDREN);
    children.collect(|_| true);
    if let Some(failure) = &children.first_failure {
        // One write keeps the line whole. There is nowhere to report that it failed.
        let _ = io::stderr().write_all(format!("rmpi: a spawned job failed: {failure}\n").as_bytes());
        process::exit_at_once(failure.status());
    }
}

/// Starts the job and waits for its rank 0 to connect.
fn launch(mut programs: Vec<Program>, ours: &[u8]) -> Result<(Opened, Launcher)> {
    check_one_node(ErrorClass::Spawn)?;
    let counter = Arc::new(Counter::open()?);
    programs
        .iter_mut()
        .for_each(|program| program.set_variable(PARENT_VARIABLE, PortName(counter.name).to_string()));
    let job =
        Launch::builder().programs(programs).output(Output::Lines).must_join(true).no_input(true).build();
    let port = Arc::clone(&counter);
    let launcher = errand::start("rmpi-launcher", move || {
        let outcome = job.run();
        port.close();
        outcome
    })?;
    match line::serve(&counter, ours) {
        Ok(opened) => Ok((opened, launcher)),
        Err(cause) => {
            // The children fail when they find it closed.
            counter.close();
            let failure =
                outcome(launcher).err().map_or_else(|| cause.to_string(), |failure| failure.to_string());
            Err(error!(Spawn, "cannot spawn: {failure}"))
        }
    }
}

impl Comm {
    /// Starts the root's `programs` as one job, and joins its world to this group. Collective.
    ///
    /// It is over when all of the job's ranks have initialized.
    ///
    /// # Errors
    /// On all ranks, `Spawn` if a program cannot be started or a rank ends before it initializes, or if this job spans
    /// nodes. When the root has that error, no rank of the new job is left.
    #[doc(alias("MPI_Comm_spawn", "MPI_Comm_spawn_multiple"))]
    pub fn spawn(
        &self,
        root: Rank,
        programs: Vec<Program>,
    ) -> Procedure<impl Future<Output = Result<Self>> + Send + use<>> {
        let started = Arc::new(Mutex::new(None));
        let slot = Arc::clone(&started);
        let line = || {
            ensure!(!programs.is_empty(), Arg, "the root must give a program to spawn");
            Ok(Line::new(move |ours| {
                let (opened, launcher) = launch(programs, ours)?;
                *lock(&slot) = Some(launcher);
                Ok(opened)
            }))
        };
        let meeting = self.meet(Occasion::Spawn, root, line());
        Procedure::new(async move {
            let children = meeting.body().await;
            let Some(launcher) = lock(&started).take() else { return children };
            match children {
                Ok(_) => lock(&CHILDREN).add(launcher),
                // They fail to initialize, for the reason that this call gives.
                Err(_) => _ = errand::run(|| Ok(outcome(launcher))).await,
            }
            children
        })
    }
}

/// Connects the world to the group that has spawned it, if any. Collective.
pub(crate) fn meet_parent(world: &Comm) -> Result<()> {
    // A rank's own subprocesses inherit the variable.
    let port = env::var(PARENT_VARIABLE).ok().filter(|_| world.engine().member().has_launcher());
    if let Some(port) = port {
        let parent = world.connect(Rank(0), Some(port.parse()?), None).wait()?;
        parent.set_name("MPI_COMM_PARENT");
        *lock(&PARENT) = Some(parent);
    }
    Ok(())
}

/// The intercommunicator to the group that spawned this job, until it is disconnected or forgotten.
#[doc(alias = "MPI_Comm_get_parent")]
pub fn parent() -> Option<Comm> {
    lock(&PARENT).clone()
}

/// Makes [`parent`] give nothing from now on. It is local.
pub fn forget_parent() {
    let _parent = lock(&PARENT).take();
}

/// Frees a communicator once all its messages have left, after which it connects no jobs. Collective.
///
/// # Errors
/// `Comm` for a predefined communicator. The first that a delete callback returns, in which case it is disconnected all
/// the same.
#[doc(alias = "MPI_Comm_disconnect")]
pub fn disconnect(comm: &Comm) -> Procedure<impl Future<Output = Result<()>> + Send + use<>> {
    if parent().is_some_and(|parent| parent.as_ptr() == comm.as_ptr()) {
        forget_parent();
    }
    comm.part()
}
