//! What finalizing says of messages, errors and collectives that nobody has taken up.

use std::env;

use rmpi_safe::prelude::*;

use crate::subject::{Ended, alone, run};
use crate::table::ranks;

#[test]
fn messages_that_were_never_received_are_listed() {
    let job = run(&mut alone(&ranks(2, |world| {
        let other = world.duplicate();
        other.set_name("other");
        if world.rank() == 0 {
            other.send_to(1, 9, &[0u32; 3])?;
            (1..6).try_for_each(|tag| world.send_to(1, tag, &0u8))?;
        }
        world.barrier();
        std::mem::forget(other);
        Ok(())
    })));
    let list = r#"rmpi: rank 1 has finalized, but
  it never received a message of 12 bytes from world rank 0 with tag 9 on communicator "other"
  it never received a message of 1 byte from rank 0 with tag 1 on MPI_COMM_WORLD
  it never received a message of 1 byte from rank 0 with tag 2 on MPI_COMM_WORLD
  it never received a message of 1 byte from rank 0 with tag 3 on MPI_COMM_WORLD
  and 2 more
"#;
    assert_eq!((job.status.code(), job.stderr.as_str()), (Some(0), list));
}

#[test]
fn so_is_a_long_one_that_its_sender_has_let_go() {
    let job = run(&mut alone(&ranks(2, |world| {
        if world.rank() == 0 {
            drop(world.start_send(1, 4, vec![0u8; 1 << 20])?);
        }
        Ok(())
    })));
    assert!(job.status.success());
    for line in [
        "  it never received a message of 1048576 bytes from rank 0 with tag 4 on MPI_COMM_WORLD\n",
        "  an operation that it had let go failed: world rank 1 has finalized without receiving this message",
    ] {
        assert!(job.stderr.contains(line), "{}", job.stderr);
    }
}

/// Either rank may be the first to fail.
#[track_caller]
fn assert_either_failed(job: &Ended, errors: [&str; 2]) {
    let is_it = |(rank, error)| job.stderr.starts_with(&format!("rmpi: rank {rank} failed: {error} ("));
    assert!(job.status.code() == Some(1) && errors.into_iter().enumerate().any(is_it), "{}", job.stderr);
}

#[test]
fn the_error_of_an_operation_that_was_let_go_fails_the_job() {
    let job = run(&mut alone(&ranks(2, |world| {
        world.start_all_reduce(1, [Op::Sum, Op::Max][world.rank() as usize]).map(drop)
    })));
    let start = "an operation that nobody waited for failed: this rank is in an all-reduce with the operator";
    let first = format!("{start} Sum, but rank 1 has the operator Max");
    assert_either_failed(&job, [&first, &format!("{start} Max, but rank 0 has the operator Sum")]);
}

#[test]
fn so_does_a_last_collective_in_which_the_ranks_differ() {
    let program = ranks(2, |world| {
        let path = env::var("CASE").unwrap();
        let hints: Info = CommHints::builder().use_shared_memory(path.contains("board")).build().into();
        let comm = if path.contains("dropped") { world.duplicate() } else { world };
        comm.set_info(&hints)?;
        if path.contains("extra") && comm.rank() == 1 {
            return Ok(());
        }
        comm.broadcast(comm.rank(), 0).map(drop)
    });
    let job = |case: &str| run(alone(&program).env("CASE", case));
    let start = "the ranks' collectives on MPI_COMM_WORLD differ:";
    let roots = |own, other| {
        format!("{start} this rank was in a broadcast with root {own}, but rank {other} had root {other}")
    };
    for case in ["messages", "board"] {
        assert_either_failed(&job(case), [&roots(0, 1), &roots(1, 0)]);
    }
    for case in ["dropped messages", "dropped board", "extra messages", "extra board", "extra dropped board"]
    {
        let job = job(case);
        let tells = [" differ: ", "in a broadcast with root"].iter().all(|words| job.stderr.contains(words));
        assert!(job.status.code() == Some(1) && tells, "{case}: {}", job.stderr);
    }
}
