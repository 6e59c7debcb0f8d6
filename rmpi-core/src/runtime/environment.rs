//! What a rank can learn about its machine and about how it was started.

use std::env;
use std::time::Duration;

use super::{Threading, threading};
use crate::error::Error;
use crate::ids::Rank;
use crate::info::{Info, MEMORY_KINDS, MEMORY_KINDS_KEY};
use crate::job::{Failure, Member};
use crate::message::Engine;
use crate::os::cores::Cores;
use crate::os::machine;

fn member() -> Option<&'static Member> {
    Engine::get().map(Engine::member)
}

/// The time since some moment in the past, which is the same for all ranks of a machine.
#[inline]
#[doc(alias = "MPI_Wtime")]
pub fn time() -> Duration {
    machine::clock()
}

/// Whether [`time`] reads one clock on all ranks, as it does if they share a node. Known once initialized.
#[doc(alias = "MPI_WTIME_IS_GLOBAL")]
pub fn time_is_global() -> Option<bool> {
    member().map(|member| !member.spans_nodes())
}

/// The step of [`time`].
#[doc(alias = "MPI_Wtick")]
pub fn time_resolution() -> Duration {
    machine::clock_resolution()
}

/// The machine's name.
#[doc(alias = "MPI_Get_processor_name")]
pub fn host_name() -> Vec<u8> {
    machine::host_name()
}

/// How many ranks could usefully run: the job's cores, or its size if that is more. Known once initialized.
#[doc(alias = "MPI_UNIVERSE_SIZE")]
pub fn universe_size() -> Option<usize> {
    member().map(|member| member.cores().max(member.size()))
}

/// The place of this rank's program among those that the launcher was given. Known once initialized.
#[doc(alias = "MPI_APPNUM")]
pub fn app_number() -> Option<usize> {
    member().map(Member::program)
}

/// How this process was started, under MPI's keys. A key whose value is not known is left out.
///
/// `command`, `argv`, `wdir`, `host`, `arch` and `mpi_memory_alloc_kinds` are there at any time. Initializing
/// adds `thread_level`, and `maxprocs`: the number of ranks that run this rank's program.
#[doc(alias("MPI_INFO_ENV", "MPI_Info_create_env"))]
pub fn info() -> Info {
    let mut words = env::args_os().map(|word| word.to_string_lossy().into_owned());
    let pairs = [
        ("command", words.next()),
        ("argv", (words.len() > 0).then(|| words.collect::<Vec<_>>().join(" "))),
        ("wdir", env::current_dir().ok().map(|path| path.display().to_string())),
        ("host", String::from_utf8(host_name()).ok()),
        ("arch", Some(env::consts::ARCH.to_owned())),
        (MEMORY_KINDS_KEY, Some(MEMORY_KINDS.to_owned())),
        (Threading::KEY, threading().ok().map(|threading| threading.name().to_owned())),
        ("maxprocs", member().map(|member| member.program_size().to_string())),
    ];
    Info::of_present(pairs)
}

/// For each kind of hardware, whether the calling thread is confined to one instance of it now.
///
/// The keys are `rmpi://machine`, `rmpi://package`, `rmpi://core` and `rmpi://hardware_thread`, and the values `true`
/// or `false`. A key whose value is not known is left out.
#[doc(alias = "MPI_Get_hw_resource_info")]
pub fn hardware_info() -> Info {
    let cores = Cores::allowed();
    let confined = [
        ("rmpi://machine", Some(true)),
        ("rmpi://package", cores.and_then(|cores| cores.share("package"))),
        ("rmpi://core", cores.and_then(|cores| cores.share("core"))),
        ("rmpi://hardware_thread", cores.map(|cores| cores.count() == 1)),
    ];
    Info::of_present(confined.map(|(key, is_confined)| (key, is_confined.as_ref().map(bool::to_string))))
}

/// Ends the whole job. Of all ranks' failures the first is printed, and sets the exit status.
pub fn fail(failure: &Failure) -> ! {
    match member() {
        Some(member) => member.fail(failure),
        None => failure.exit(),
    }
}

/// Ends the whole job with this error, as the fatal error handler does.
pub fn give_up(error: &Error) -> ! {
    let rank = Rank::at(member().map_or(0, |member| member.peer().index()));
    fail(&Failure::Failed(rank, format!("{error:?}")))
}
