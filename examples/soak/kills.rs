//! Starts job after job of the mix, kills a rank of each, and checks what becomes of the job.

use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use fastrand::Rng;
use rmpi_safe::prelude::*;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, PidfdFlags, Signal};

/// A job that outlives its rank by this long hangs.
const PATIENCE: Timespec = Timespec { tv_sec: 20, tv_nsec: 0 };

pub(crate) fn run(jobs: u32, seed: u64) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let mut times = (0..jobs).map(|_| kill_one(&mut rng)).collect::<io::Result<Vec<_>>>()?;
    times.sort_unstable();
    let [median, most, all] = [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
    println!("{jobs} jobs, no hang and nothing left");
    println!("from the kill to the launcher's exit: median {median:.1?}, 99% {most:.1?}, longest {all:.1?}");
    Ok(())
}

/// Gives the time that the job took to end.
fn kill_one(rng: &mut Rng) -> io::Result<Duration> {
    let (ranks, scratch) = (rng.usize(2..=7), tempfile::tempdir()?);
    let numbers = [("ranks", ranks as u64), ("threads", rng.u64(1..=3)), ("seed", rng.u64(..))];
    let mut command = Command::new(env::current_exe()?);
    command.arg("mix").args(numbers.map(|(name, number)| format!("--{name}={number}")));
    command.current_dir(&scratch).env("TMPDIR", scratch.path()).stderr(Stdio::piped()).process_group(0);
    let mut job = command.spawn()?;
    let launcher = Pid::from_child(&job);
    let launcher_fd = process::pidfd_open(launcher, PidfdFlags::empty())?;

    // Some of the moments fall while the ranks start.
    let longest = 1 << rng.u32(10..=16);
    thread::sleep(Duration::from_micros(rng.u64(..longest)));
    let (choice, mut victim) = (rng.usize(..ranks), None);
    while victim.is_none() {
        assert!(job.try_wait()?.is_none(), "{command:?} ended by itself: {:?}", job.wait_with_output()?);
        let children = fs::read_to_string(format!("/proc/{launcher}/task/{launcher}/children"))?;
        victim = children.split_whitespace().nth(choice).and_then(|id| Pid::from_raw(id.parse().ok()?));
    }
    let start = Instant::now();
    process::kill_process(victim.expect("the loop has ended"), Signal::KILL)?;
    let hangs = poll(&mut [PollFd::new(&launcher_fd.as_fd(), PollFlags::IN)], Some(&PATIENCE))? == 0;
    let time = start.elapsed();
    if hangs {
        job.kill()?;
        panic!("{command:?} hangs after the death of rank {choice}");
    }

    let status = job.wait()?;
    assert!(process::test_kill_process_group(launcher).is_err(), "{command:?} has left a process");
    let errors = io::read_to_string(job.stderr.take().expect("it is piped"))?;
    let expected = format!("rmpi: rank {choice} was killed by SIGKILL\n");
    assert_eq!((status.code(), errors), (Some(137), expected), "{command:?}");
    assert_eq!(fs::read_dir(&scratch)?.count(), 0, "{command:?} has left a file");
    Ok(time)
}
