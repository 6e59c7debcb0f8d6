//! Jobs that meet a limit of the machine, or a sandbox.

use std::fs::{self, File};
use std::process::Command;
use std::{env, iter};

use rmpi_safe::error::{Error, ErrorClass};
use rmpi_safe::launch;
use rmpi_safe::prelude::*;
use rustix::process::{Resource, Rlimit, setrlimit};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::subject::{alone, program, rmpirun, run};

const RMPIRUN: &str = env!("CARGO_BIN_EXE_rmpirun");

fn limit(resource: Resource, value: u64) {
    setrlimit(resource, Rlimit { current: Some(value), maximum: Some(value) }).unwrap();
}

/// Makes these system calls fail with `errno`, in this thread and those that it starts.
fn refuse(calls: &[libc::c_long], errno: libc::c_int) {
    let rules = calls.iter().map(|&call| (call, Vec::new())).collect();
    let (refusal, machine) = (SeccompAction::Errno(errno as u32), env::consts::ARCH.try_into());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, machine.unwrap()).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
}

/// Prints an error of the class `NoMem`, without its numbers of bytes.
fn report(world: &SimpleCommunicator, error: Error) {
    assert_eq!(error.class(), ErrorClass::NoMem, "{error}");
    let text = error.to_string();
    let words =
        text.split(' ').map(|word| if word.len() > 3 && word.parse::<u64>().is_ok() { "N" } else { word });
    println!("{}: {}", world.rank(), words.collect::<Vec<_>>().join(" "));
}

/// Moves `len` bytes around the ranks, through a window and as a message. Collective.
fn pass_around(world: &SimpleCommunicator, len: usize) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let (left, right, data) = ((rank + size - 1) % size, (rank + 1) % size, vec![rank as u8; len]);
    let window = Window::<u8>::allocate(world, len)?;
    window.lock(right, LockKind::Exclusive)?.put(right, 0, &data)?;
    let (received, _) = world.exchange_vec(Route::new(right, left), &data)?;
    assert!(window.into_vec()? == received && received == vec![left as u8; len]);
    Ok(())
}

/// Two ranks of `program`, with a /dev/shm of 64 MiB and the mounts that the shell commands in `setup` make.
fn with_mounts(setup: &str, program: &[String]) -> Command {
    let script = format!(r#"mount -t tmpfs -o size=64m none /dev/shm; {setup}; "$@"; ls -A /dev/shm"#);
    let words = ["unshare", "--map-root-user", "--mount", "sh", "-ec", &script, "sh", RMPIRUN, "-n", "2"];
    alone(&[&words.map(String::from), program].concat())
}

#[test]
#[ignore = "needs user namespaces"]
fn windows_outgrow_a_small_dev_shm_and_leave_it_empty() {
    let program =
        program(|| launch(1, |world| pass_around(&world, 80 << 20).map(|()| println!("ok"))).unwrap());
    assert_eq!(run(&mut with_mounts("true", &program)).lines(), ["ok"; 2]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_window_beyond_a_control_groups_limit_is_an_error_on_every_rank() {
    let program = program(|| {
        launch(1, |world| {
            report(&world, Window::<u8>::allocate(&world, 100 << 20).unwrap_err());
            pass_around(&world, 1 << 20).unwrap();
        })
    });
    // These files stand in for a real group, which only its administrator can make.
    let group = "mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; echo 300000000 >memory.max; \
                 echo 150000000 >memory.current";
    let expected = [
        "0: cannot get N bytes of shared memory: this process's control group has N to spare",
        "1: rank 0 cannot get the window's memory",
    ];
    assert_eq!(run(&mut with_mounts(group, &program)).lines(), expected);
}

#[test]
fn a_window_that_the_machine_has_but_cannot_spare_is_an_error_on_every_rank() {
    let program = program(|| {
        launch(1, |world| {
            let text = fs::read_to_string("/proc/meminfo").unwrap();
            let bytes = |key| {
                let figure = text.lines().find_map(|line| line.strip_prefix(key)?.strip_suffix("kB"));
                figure.unwrap().trim().parse::<usize>().unwrap() << 10
            };
            let all = bytes("MemTotal:") + bytes("SwapTotal:");
            let error = Window::<u8>::allocate(&world, all / 2 - (1 << 20)).unwrap_err();
            println!("{:?} {}", error.class(), error.to_string().ends_with("to spare"));
            pass_around(&world, 1000).unwrap();
        })
    });
    assert_eq!(run(rmpirun(&["-n", "2"]).args(program)).lines(), ["NoMem false", "NoMem true"]);
}

#[test]
fn a_window_that_one_rank_cannot_map_is_an_error_on_every_rank() {
    let program = program(|| {
        launch(1, |world| {
            if world.rank() == 1 {
                let sizes = fs::read_to_string("/proc/self/statm").unwrap();
                let pages: u64 = sizes.split(' ').next().unwrap().parse().unwrap();
                limit(Resource::As, pages * rustix::param::page_size() as u64 + (16 << 20));
            }
            report(&world, Window::<u8>::allocate(&world, 8 << 20).unwrap_err());
            pass_around(&world, 1000).unwrap();
        })
    });
    let expected = [
        "0: rank 1 cannot get or reach the window's memory",
        "1: cannot map N bytes of shared memory: Cannot allocate memory (os error 12)",
        "2: rank 1 cannot get or reach the window's memory",
    ];
    assert_eq!(run(rmpirun(&["-n", "3"]).args(program)).lines(), expected);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_window_too_many_is_an_error_on_every_rank() {
    let program = program(|| {
        launch(1, |world| {
            let mut windows = Vec::new();
            let mut add = || Window::<u8>::allocate(&world, 1).map(|window| windows.push(window));
            let error = iter::repeat_with(&mut add).find_map(Result::err).unwrap();
            assert!((1700..1750).contains(&windows.len()), "{} windows", windows.len());
            println!("{:?} {}", error.class(), error.to_string().contains("vm.max_map_count is 2000"));
            windows.truncate(1000);
            pass_around(&world, 1 << 20).unwrap();
        })
    });
    let few = "echo 2000 >/dev/shm/n; mount --bind /dev/shm/n /proc/sys/vm/max_map_count; rm /dev/shm/n";
    assert_eq!(run(&mut with_mounts(few, &program)).lines(), ["NoMem false", "NoMem true"]);
}

#[test]
fn a_rank_that_has_joined_needs_no_more_descriptors() {
    let program = program(|| {
        launch(1, |world| {
            limit(Resource::Nofile, 64);
            let _all: Vec<_> = iter::from_fn(|| File::open("/dev/null").ok()).collect();
            pass_around(&world.duplicate(), 9 << 20).map(|()| println!("ok"))
        })
        .unwrap();
    });
    assert_eq!(run(rmpirun(&["-n", "3"]).args(program)).lines(), ["ok"; 3]);
}

#[test]
fn a_rank_without_a_descriptor_to_join_with_ends_the_job() {
    let program = program(|| {
        limit(Resource::Nofile, 64);
        let _all: Vec<_> = iter::from_fn(|| File::open("/dev/null").ok()).collect();
        launch(1, |_| ());
    });
    let job = run(rmpirun(&["-n", "1"]).args(program));
    assert_eq!(job.status.code(), Some(1));
    assert!(job.stderr.starts_with("rmpi: cannot join the job: Too many open files"), "{}", job.stderr);
}

#[test]
fn a_limit_on_the_size_of_files_is_named() {
    let program = program(|| {
        limit(Resource::Fsize, 1 << 39);
        launch(1, |world| report(&world, Window::<u8>::allocate(&world, 1).unwrap_err()));
    });
    let expected = [
        "0: shared memory is a vast, sparse file, but `ulimit -f` limits files to N bytes",
        "1: rank 0 cannot get the window's memory",
    ];
    assert_eq!(run(rmpirun(&["-n", "2"]).args(program)).lines(), expected);
}

#[test]
fn ranks_write_and_read_alone_when_one_has_no_memory_to_reach_the_collectors() {
    let program = program(|| {
        launch(1, |world| -> Result<()> {
            let path =
                env::temp_dir().join(format!("rmpi-collectors-{}", world.broadcast(0, std::process::id())?));
            let file = OpenOptions::creating().delete_on_close(true).open::<Rank>(&world, path)?;
            let file = file.with_view(FileView::<Rank>::interleaved(1, world.rank() as usize, 4))?;
            // The collectives so far have not had this rank send to rank 0, which would collect.
            if world.rank() == 3 {
                refuse(&[libc::SYS_fallocate], libc::ENOSPC);
            }
            let (values, mut found) = ([world.rank() + 1; 500], [0; 500]);
            file.write_at_all(0, &values)?;
            file.read_at_all(0, &mut found)?;
            println!("{}", found == values);
            file.close()
        })
        .unwrap();
    });
    assert_eq!(run(rmpirun(&["-n", "4"]).args(program)).lines(), ["true"; 4]);
}

#[test]
fn a_sandbox_that_forbids_reading_other_processes_stops_only_windows_in_place() {
    let program = program(|| {
        refuse(&[libc::SYS_process_vm_readv, libc::SYS_process_vm_writev, libc::SYS_membarrier], libc::EPERM);
        launch(1, |world| {
            [0, 8, 5000, 100_000, 3 << 20].into_iter().for_each(|len| pass_around(&world, len).unwrap());
            #[expect(unsafe_code)]
            // SAFETY: the memory is never freed, and no reference to it is left.
            let window = unsafe { Window::<u8>::in_place(&world, vec![0; 8].leak(), &Info::new()) };
            println!("{}", window.unwrap_err().to_string().ends_with("Operation not permitted (os error 1)"));
        })
    });
    // So many ranks would rather read each other's long messages than use their rings.
    assert_eq!(run(rmpirun(&["-n", "5"]).args(program)).lines(), ["true"; 5]);
}
