//! The options of `rmpirun`.

use crate::subject::{alone, rmpirun, run};

#[test]
fn the_number_of_ranks_has_several_spellings() {
    for option in [&["-n", "3"][..], &["-np", "3"], &["--np=3"], &["-n3"], &["--oversubscribe", "--np", "3"]]
    {
        assert_eq!(run(rmpirun(option).args(["echo", "x"])).lines(), ["x"; 3]);
    }
    assert_eq!(run(&mut rmpirun(&["echo", "x"])).lines().len(), rmpi_core::job::available_cores());
}

#[test]
fn arguments_reach_the_program_untouched() {
    let job = run(&mut rmpirun(&["-n", "1", "printf", "<%s>", "-np", "--help", "--", "", "$HOME; *", "a:b"]));
    assert_eq!(job.lines(), ["<-np><--help><--><><$HOME; *><a:b>"]);
    assert_eq!(run(&mut rmpirun(&["-n", "1", "--", "echo", ":", "x"])).lines(), [": x"]);
}

#[test]
fn variables_and_the_directory_belong_to_their_program() {
    let show = ["sh", "-c", "echo $A $B $(pwd)"];
    let mut command = rmpirun(&["-x", "A=new=er", "-x", "B", "-wdir", "/proc"]);
    command.args(show).arg(":").args(show).env("A", "old").env("B", "kept").current_dir("/");
    assert_eq!(run(&mut command).lines(), ["new=er kept /proc", "old kept /"]);
}

#[test]
fn a_relative_program_is_found_from_the_launchers_directory() {
    assert_eq!(run(rmpirun(&["-n", "1", "--wdir", "/proc", "bin/pwd"]).current_dir("/")).lines(), ["/proc"]);
}

#[test]
fn what_cannot_be_started_is_named() {
    let fails =
        |arguments: &[&str], status, message| run(&mut rmpirun(arguments)).assert_failed(status, message);
    fails(&["sleep", "600", ":", "./missing"], 127, "cannot start ./missing: no such program");
    fails(&["/dev/null"], 1, "cannot start /dev/null: Permission denied (os error 13)");
    fails(&["--wdir", "/missing", "true"], 1, "cannot work in /missing: no such directory");
    fails(&["-x", "=1", "true"], 1, r#""" is not the name of an environment variable"#);
    fails(&["-n", "4096", "true", ":", "true"], 1, "on one node a job has 1 to 4096 ranks, not 4097");
}

#[test]
fn too_few_descriptors_are_refused_before_anything_starts() {
    let words = ["sh", "-c", r#"ulimit -n 256; exec "$0" -n 100 echo x"#, env!("CARGO_BIN_EXE_rmpirun")];
    let job = run(&mut alone(&words.map(String::from)));
    job.assert_failed(1, "starting 100 ranks takes 428 open files, and the limit is 256");
    assert_eq!(job.stdout, "");
}

#[test]
fn bad_usage_is_explained() {
    for (arguments, explanation) in [
        (&["-n", "0", "true"][..], "0 is not in 1..=4096"),
        (&["-n", "2"], "<PROGRAM>"),
        (&["true", ":"], "Usage"),
        (&["--timeout", "nan", "true"], "a positive number of seconds"),
        (&["--hostfile", "hosts", "true"], "`system-mpi`"),
        (&["--frobnicate", "true"], "unexpected argument '--frobnicate'"),
    ] {
        let job = run(&mut rmpirun(arguments));
        assert!(
            job.status.code() == Some(2) && job.stderr.contains(explanation),
            "{arguments:?}: {}",
            job.stderr
        );
    }
}
