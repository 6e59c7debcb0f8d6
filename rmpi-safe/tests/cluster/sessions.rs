//! Sessions under the system MPI, which can end only once.

use rmpi_safe::error::ErrorClass;
use rmpi_safe::prelude::*;
use rmpi_safe::session::{NODE_SET, WORLD_SET};

use crate::{assert_job, run_job};

fn count(session: &Session) {
    let size = |set| session.communicator(set, "count").and_then(|comm| comm.all_reduce(1, Op::Sum)).unwrap();
    println!("{} of {}", size(NODE_SET), size(WORLD_SET));
}

#[test]
fn sessions_follow_each_other_without_a_world() {
    let program = || (0..2).for_each(|_| count(&Session::new().unwrap()));
    assert_job(run_job(4, program), 0, "2 of 4", 8);
}

#[test]
fn a_session_that_is_open_keeps_mpi_past_the_worlds_end() {
    let program = || {
        let (universe, session) = (rmpi_safe::initialize().unwrap(), Session::new().unwrap());
        drop(universe);
        count(&session);
        session.finalize();
        count(&Session::new().unwrap());
    };
    assert_job(run_job(4, program), 0, "2 of 4", 8);
}

#[test]
fn a_session_after_the_world_is_refused() {
    let program = || {
        drop(rmpi_safe::initialize());
        let error = Session::new().unwrap_err();
        assert_eq!(error.class(), ErrorClass::UnsupportedOperation);
        println!("{error}");
    };
    assert_job(run_job(2, program), 0, "cannot start again", 2);
}
