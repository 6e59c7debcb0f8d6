//! Programs and tests that start their own ranks, by running their executable again.

pub(crate) mod harness;

use std::any::Any;
use std::fmt::Debug;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::{env, io};

use rmpi_core::ids::Rank;
use rmpi_core::job::{self, Failure, Launch, Program};
use rmpi_core::runtime::environment::fail;
use rmpi_core::{ensure, error};

use crate::environment::{Threading, Universe, is_initialized};
use crate::error::Result;
use crate::topology::{Communicator, SimpleCommunicator};

/// What a rank's main function or test may return: `()`, an [`ExitCode`], or a `Result` of those.
#[diagnostic::on_unimplemented(
    message = "a rank cannot return `{Self}`",
    note = "return `()`, an `ExitCode`, or a `Result` of those whose error is `Debug`"
)]
pub trait Outcome {
    /// The status with which the rank exits after finalizing, or the error that ends the job at once.
    fn status(&self) -> Result<ExitCode, &dyn Debug>;
}

impl Outcome for () {
    fn status(&self) -> Result<ExitCode, &dyn Debug> {
        Ok(ExitCode::SUCCESS)
    }
}

impl Outcome for ExitCode {
    fn status(&self) -> Result<ExitCode, &dyn Debug> {
        Ok(*self)
    }
}

impl<T: Outcome, E: Debug> Outcome for Result<T, E> {
    fn status(&self) -> Result<ExitCode, &dyn Debug> {
        self.as_ref().map_err(|error| error as &dyn Debug)?.status()
    }
}

/// Runs `body` on every rank of a job, between initializing and finalizing, and returns what it returns.
///
/// - Under `rmpirun` the process joins that job, whatever its size.
/// - Otherwise it starts `ranks` copies of its executable with its own arguments, waits for them and exits with
///   the job's status. So code before the call runs in this process and in every rank, and code after it only
///   in the ranks.
/// - With `ranks` 1 the process is the one rank itself.
///
/// An `Err` or a panic that leaves `body` ends every rank at once. It is printed, and the status is 1 or 101.
/// The level of threading is [`Threading::Multiple`].
///
/// ```
/// use rmpi_safe::prelude::*;
///
/// rmpi_safe::launch(3, |world| println!("rank {} of {}", world.rank(), world.size()));
/// ```
pub fn launch<T: Outcome>(ranks: usize, body: impl FnOnce(SimpleCommunicator) -> T) -> T {
    let lead = || -> Result<(), Failure> {
        ensure!(!is_initialized(), Other, "cannot launch a job from a process that has initialized MPI");
        if ranks == 1 || job::is_rank()? {
            return Ok(());
        }
        let mut words = env::args_os();
        let program = Program::builder().path(executable()?).name(words.next()).arguments(words).ranks(ranks);
        Launch::builder().programs([program.build()]).relay_signals(true).must_join(true).build().run()?;
        process::exit(0)
    };
    lead().unwrap_or_else(|failure| fail(&failure));
    run_rank(body)
}

fn executable() -> Result<PathBuf> {
    let lost = |cause: io::Error| error!(Spawn, "cannot find this program's executable: {cause}");
    let path = env::current_exe().map_err(lost)?;
    // A rebuild may have replaced the file. The link still leads to ours, but makes every rank's name `exe`.
    Ok(if path.exists() { path } else { "/proc/self/exe".into() })
}

/// Returns only if this rank has finalized.
fn run_rank<T: Outcome>(body: impl FnOnce(SimpleCommunicator) -> T) -> T {
    let universe = Universe::new(Threading::Multiple).unwrap_or_else(|error| fail(&error.into()));
    let world = universe.world();
    let rank = Rank(world.rank());
    // Dropped by a panic, it would end the job before the panic could be reported.
    let universe = ManuallyDrop::new(universe);
    let run = || {
        let outcome = body(world);
        if let Err(error) = outcome.status() {
            fail(&Failure::Failed(rank, format!("{error:?}")));
        }
        ManuallyDrop::into_inner(universe)
            .finalize()
            .unwrap_or_else(|error| fail(&Failure::Failed(rank, format!("{error:?}"))));
        outcome
    };
    // Nothing runs after a panic but the end of the job.
    let panicked = |payload: Box<dyn Any + Send>| fail(&Failure::Panicked(rank, panic_message(&*payload)));
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(panicked)
}

fn panic_message(payload: &(dyn Any + Send)) -> String {
    let literal = payload.downcast_ref::<&str>().copied();
    literal.or(payload.downcast_ref::<String>().map(String::as_str)).unwrap_or("Box<dyn Any>").to_owned()
}
