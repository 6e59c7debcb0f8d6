//! Assertions on how calls and whole jobs fail.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::process::{self, Command, Output};
use std::sync::Once;
use std::{env, thread};

use rmpi_safe::error::{ErrorClass, Result};

/// The failing call is an argument of the assertion, which rustfmt may spread over a few lines.
#[track_caller]
fn assert_near_caller(file: &str, line: u32) {
    let caller = Location::caller();
    let near = file == caller.file() && (caller.line()..caller.line() + 3).contains(&line);
    assert!(near, "the failure names {file}:{line} instead of its caller");
}

/// Asserts an error of this class that has `words` in its message and names the line of this call.
#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T>, class: ErrorClass, words: &str) {
    let Err(error) = result else { panic!("the call succeeded") };
    assert!(error.class() == class && error.to_string().contains(words), "another error: {error:?}");
    let location = error.location().expect("the error names a line");
    assert_near_caller(location.file(), location.line());
}

/// The message, file and line of the panic that `call` must raise.
#[track_caller]
pub(crate) fn panic_of<T>(call: impl FnOnce() -> T) -> (String, String, u32) {
    thread_local!(static LAST: RefCell<Option<(String, String, u32)>> = const { RefCell::new(None) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let (message, place) = (info.payload_as_str().unwrap_or_default(), info.location().unwrap());
            LAST.set(Some((message.to_owned(), place.file().to_owned(), place.line())));
            print(info);
        }));
    });
    assert!(panic::catch_unwind(AssertUnwindSafe(call)).is_err(), "the call did not panic");
    LAST.take().unwrap()
}

/// Asserts a panic that has `words` in its message and names the line of this call.
#[track_caller]
pub(crate) fn assert_panics<T>(call: impl FnOnce() -> T, words: &str) {
    let (message, file, line) = panic_of(call);
    assert!(message.contains(words), "another panic: {message}");
    assert_near_caller(&file, line);
}

/// Runs `program` as a process of its own, for a test that initializes, finalizes or ends a job by itself.
fn output_of(program: impl FnOnce()) -> Output {
    const VARIABLE: &str = "RMPI_TEST_PROGRAM";
    if env::var_os(VARIABLE).is_some() {
        program();
        process::exit(0);
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]).env(VARIABLE, "1");
    command.output().unwrap()
}

/// Asserts that `program`, as a process of its own, ends with this status and has `words` in its errors.
#[track_caller]
pub(crate) fn assert_ends(status: i32, words: &str, program: impl FnOnce()) {
    let output = output_of(program);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && errors.contains(words), "{}: {errors}", output.status);
}
