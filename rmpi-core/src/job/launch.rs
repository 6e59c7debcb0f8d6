//! Starting a job's ranks.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use typed_builder::TypedBuilder;

use super::output::{Output, Printer, Sink, Stream};
use super::program::{Program, c_string};
use super::roster::Roster;
use super::ticket::{self, Ticket};
use super::watch::Watch;
use super::{Failure, available_cores};
use crate::error::{Error, Result};
use crate::ids::{Rank, Seat};
use crate::os::cores::Cores;
use crate::os::inherit::Heirloom;
use crate::os::poller::{allow_descriptors, pipe};
use crate::os::process::{Child, Image};
use crate::{ensure, error};

/// Room for the descriptors that the launching process has open besides its ranks'.
const OTHER_DESCRIPTORS: u64 = 128;

/// Where ranks may run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    /// The ranks start spread over the launcher's cores, and each may use all of them.
    #[default]
    None,
    /// Each rank, with all its threads, stays on one of the launcher's cores. They are dealt out in order.
    Core,
}

/// A job to run on this machine.
///
/// Rank 0 reads the launcher's standard input. The first rank that fails ends all the others, and all of
/// them die if the launcher does.
///
/// ```
/// use rmpi_core::job::{Failure, Launch, Program};
///
/// let program = Program::builder().path("sh").arguments(["-c", "exit 3"]).ranks(2).build();
/// let outcome = Launch::builder().programs([program]).build().run();
/// assert!(matches!(outcome, Err(Failure::Exited(_, 3))));
/// ```
#[derive(Clone, Debug, TypedBuilder)]
#[doc(alias = "mpiexec")]
pub struct Launch {
    /// The programs, in the order of their ranks.
    #[builder(setter(into))]
    programs: Vec<Program>,
    /// What becomes of the ranks' output.
    #[builder(default)]
    output: Output,
    /// Where the ranks may run.
    #[builder(default)]
    binding: Binding,
    /// Ends the job when it has run for this long.
    #[builder(default, setter(into))]
    pub(super) timeout: Option<Duration>,
    /// Passes SIGINT, SIGTERM, SIGHUP, SIGUSR1 and SIGUSR2 on to the ranks while the job runs, and answers
    /// SIGQUIT with a table of what they are doing. That suits a process whose only thread is the launcher.
    #[builder(default)]
    pub(super) relay_signals: bool,
    /// Fails the job if the ranks exit without joining it. Otherwise either all of them join or none.
    #[builder(default)]
    pub(super) must_join: bool,
    /// Keeps the launcher's standard input from rank 0 too.
    #[builder(default)]
    no_input: bool,
}

impl Launch {
    /// Starts the ranks and waits until all of them have ended.
    ///
    /// # Errors
    /// The first cause of the job's failure. Nothing has been printed about it.
    pub fn run(&self) -> Result<(), Failure> {
        let mut printer = Printer::new(self.output);
        let sink: Sink<'_> = &mut |rank, stream, text| printer.print(rank, stream, text);
        self.run_into(sink, self.output != Output::Direct)
    }

    /// Like [`run`](Self::run), but gives the ranks' output to `sink`, some whole lines at a time.
    ///
    /// Only a rank's last line, a prompt on a terminal and a line of over 1 MiB come without their end.
    pub fn run_capturing(&self, mut sink: impl FnMut(Rank, Stream, &[u8]) + Send) -> Result<(), Failure> {
        let sink: Sink<'_> = &mut |rank, stream, text| {
            sink(rank, stream, text);
            Ok(())
        };
        self.run_into(sink, true)
    }

    fn run_into(&self, sink: Sink<'_>, piped: bool) -> Result<(), Failure> {
        let size = self.programs.iter().fold(0, |size: usize, program| size.saturating_add(program.ranks));
        let roster = Roster::create(size, available_cores())?;
        let needed = size as u64 * if piped { 3 } else { 1 } + OTHER_DESCRIPTORS;
        allow_descriptors(needed).map_err(|limit| {
            error!(Spawn, "starting {size} ranks takes {needed} open files, and the limit is {limit}")
        })?;
        let (sink, lost_output) = (piped.then_some(sink), OnceLock::new());
        thread::scope(|scope| {
            let mut watch =
                Watch::new(self, &roster, scope, sink.map(|sink| sink as Sink<'_>), &lost_output)?;
            let started = self.start(&roster, &mut watch, piped);
            watch.finish(started)
        })?;
        lost_output.into_inner().map_or(Ok(()), |error| Err(error.into()))
    }

    fn start(&self, roster: &Roster, watch: &mut Watch<'_>, piped: bool) -> Result<(), Failure> {
        let prepared = self.programs.iter().map(Program::prepare).collect::<Result<Vec<_>>>()?;
        let no_input = File::open("/dev/null").map_err(Error::from)?;
        let file = Heirloom::of(roster.file()).map_err(Error::from)?;
        let lifeline = Heirloom::of(watch.lifeline()).map_err(Error::from)?;
        let allowed = Cores::allowed().filter(|_| self.binding == Binding::Core);
        ensure!(
            allowed.is_some() || self.binding == Binding::None,
            Spawn,
            "this machine has too many cores to bind"
        );
        let mut cores = allowed.iter().flat_map(|cores| cores.starting_at(0)).cycle().map(Cores::only);

        let parts = self.programs.iter().enumerate();
        let seats = parts.flat_map(|(index, program)| std::iter::repeat_n(index, program.ranks));
        for (seat, index) in (0..).map(Seat).zip(seats) {
            let (program, prepared) = (&self.programs[index], &prepared[index]);
            let size = roster.size();
            let ticket = Ticket { seat, size, program: index, program_size: program.ranks, file, lifeline };
            let ticket = c_string(format!("{}={ticket}", ticket::VARIABLE))?;
            let environment: Vec<&CStr> =
                prepared.environment.iter().chain([&ticket]).map(AsRef::as_ref).collect();
            let pipes = piped.then(|| io::Result::Ok([pipe()?, pipe()?])).transpose().map_err(Error::from)?;
            let writer = |stream: Stream| pipes.as_ref().map(|pipes| pipes[stream as usize].1.as_fd());
            let child = Child::spawn(&Image {
                program: &prepared.path,
                arguments: &prepared.arguments,
                environment: &environment,
                directory: prepared.directory.as_deref(),
                standard: [
                    (seat.0 > 0 || self.no_input).then(|| no_input.as_fd()),
                    writer(Stream::Stdout),
                    writer(Stream::Stderr),
                ],
                inherited: &[roster.file().as_fd(), watch.lifeline()],
                cores: cores.next(),
            });
            let child = child.map_err(|cause| refusal(program, cause))?;
            watch.adopt(child, pipes.map(|pipes| pipes.map(|(reader, _)| reader)))?;
        }
        Ok(())
    }
}

fn refusal(program: &Program, cause: io::Error) -> Failure {
    let path = program.path.display();
    match cause.kind() {
        ErrorKind::NotFound if !program.path.exists() => Failure::NoProgram(path.to_string()),
        ErrorKind::NotFound if program.path.parent() == Some("".as_ref()) => {
            Failure::NoProgram(format!("{path} (for the file in this directory, write ./{path})"))
        }
        ErrorKind::NotFound => error!(Spawn, "cannot start {path}: its interpreter is missing").into(),
        _ => error!(Spawn, "cannot start {path}: {cause}").into(),
    }
}
