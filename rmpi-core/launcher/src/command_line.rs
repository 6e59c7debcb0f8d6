//! Turns `mpiexec`'s command line into a [`Launch`].

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, ValueEnum};
use rmpi_core::job::{self, Binding, Launch, MAX_RANKS, Output, Program};

/// Other launchers' options for choosing machines.
const CLUSTER_OPTIONS: [&str; 11] =
    ["H", "N", "f", "host", "hosts", "hostfile", "machinefile", "map-by", "npernode", "ppn", "rankfile"];

/// Starts the ranks of an rmpi job on this machine.
///
/// Rank 0 reads standard input. The first rank that fails ends the job and sets the exit status.
#[derive(Debug, Parser)]
#[command(
    name = "rmpirun",
    version,
    no_binary_name = true,
    arg_required_else_help = true,
    override_usage = "rmpirun [OPTIONS] PROGRAM [ARGS]... [: [OPTIONS] PROGRAM [ARGS]...]..."
)]
struct Part {
    /// Number of ranks that run PROGRAM, also -np [default: one per core, or 1 with several programs]
    #[arg(short = 'n', long = "np", value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_RANKS as u64))]
    ranks: Option<usize>,

    /// Set an environment variable for PROGRAM. All of rmpirun's own are passed anyway
    #[arg(short = 'x', value_name = "NAME[=VALUE]")]
    variables: Vec<OsString>,

    /// Run PROGRAM in this directory
    #[arg(long, value_name = "DIR")]
    wdir: Option<PathBuf>,

    /// Start each line of output with its rank
    #[arg(long, conflicts_with = "direct_output")]
    tag_output: bool,

    /// Let the ranks write straight to rmpirun's output. Lines may mix
    #[arg(long)]
    direct_output: bool,

    /// Where ranks may run [default: none]
    #[arg(long, value_name = "WHAT")]
    bind_to: Option<BindTo>,

    /// End the job after this many seconds, with status 124
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// Has no effect: ranks may always outnumber cores
    #[arg(long, alias = "allow-run-as-root", overrides_with = "oversubscribe")]
    oversubscribe: bool,

    /// The program and its arguments. A lone `:` starts the next program, unless `--` precedes PROGRAM
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum BindTo {
    /// Spread the ranks out at the start, and let each use every core
    None,
    /// Keep each rank and its threads on one logical core
    #[value(alias = "hwthread")]
    Core,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a positive number of seconds")
}

/// The job that the arguments after `rmpirun` ask for.
pub(crate) fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Launch, clap::Error> {
    let mut arguments = arguments.peekable();
    let mut parts = Vec::new();
    loop {
        let mut words = options(&mut arguments)?;
        let verbatim = arguments.next_if(|word| word == "--").is_some();
        if arguments.peek().is_some() {
            words.push("--".into());
        }
        words.extend(std::iter::from_fn(|| arguments.next_if(|word| verbatim || word != ":")));
        parts.push(Part::try_parse_from(words)?);
        if arguments.next().is_none() {
            return Ok(combine(&parts));
        }
    }
}

/// Takes the options ahead of a program, and gives those that have one dash by tradition their second.
fn options(
    arguments: &mut std::iter::Peekable<impl Iterator<Item = OsString>>,
) -> Result<Vec<OsString>, clap::Error> {
    let mut command = Part::command();
    command.build();
    let mut words = Vec::new();
    while let Some(word) = arguments.next_if(|word| word.as_bytes().starts_with(b"-") && word != "--") {
        let text = word.to_string_lossy().into_owned();
        let name = text.trim_start_matches('-');
        if CLUSTER_OPTIONS.contains(&name.split('=').next().unwrap_or(name)) {
            let message = format!(
                "{text} chooses machines, and rmpirun runs a job on this one. On a cluster, build the program \
                 with the feature `system-mpi` and start it with the cluster's mpiexec or srun"
            );
            return Err(command.error(ErrorKind::UnknownArgument, message));
        }
        let long = command.get_arguments().find(|option| option.get_long() == Some(name));
        let short = command.get_arguments().find(|option| name.chars().eq(option.get_short()));
        words.push(if long.is_some() { format!("--{name}").into() } else { word });
        if long.or(short).is_some_and(|option| option.get_action().takes_values()) {
            words.extend(arguments.next());
        }
    }
    Ok(words)
}

/// `-n`, `-x` and `--wdir` belong to their program. The other options hold for the job wherever they stand.
fn combine(parts: &[Part]) -> Launch {
    let ranks = |part: &Part| part.ranks.unwrap_or(if parts.len() == 1 { job::available_cores() } else { 1 });
    let programs = parts.iter().map(|part| {
        Program::builder()
            .path(&part.command[0])
            .arguments(&part.command[1..])
            .ranks(ranks(part))
            .variables(part.variables.iter().filter_map(|text| assignment(text)))
            .directory(part.wdir.clone())
            .build()
    });
    let output = if parts.iter().any(|part| part.tag_output) {
        Output::Tagged
    } else if parts.iter().any(|part| part.direct_output) || parts.iter().map(ranks).sum::<usize>() == 1 {
        Output::Direct
    } else {
        Output::Lines
    };
    let binding = match parts.iter().find_map(|part| part.bind_to) {
        Some(BindTo::Core) => Binding::Core,
        Some(BindTo::None) | None => Binding::None,
    };
    Launch::builder()
        .programs(programs.collect::<Vec<_>>())
        .output(output)
        .binding(binding)
        .timeout(parts.iter().find_map(|part| part.timeout))
        .relay_signals(true)
        .build()
}

fn assignment(text: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let mut halves = text.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    halves.next().zip(halves.next())
}
