//! Who uses the process's one engine: the world model, sessions, or both.
//!
//! Peers take a rank whose engine has finalized for gone. After a session another may follow, so the end of a session
//! leaves the engine open. It finalizes with the world if no session is open then, and otherwise when the process
//! exits with success. A session that comes after that opens it again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

use crate::error::Result;
use crate::job::Member;
use crate::message::Engine;
use crate::mutex::lock;
use crate::os::process;
use crate::{attribute, collective, dynamic, ensure};

struct Users {
    world: World,
    sessions: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum World {
    Ahead,
    Open,
    Over,
}

static USERS: Mutex<Users> = Mutex::new(Users { world: World::Ahead, sessions: 0 });

/// The process that has set the hook for its exit. A child that it forks inherits the hook, but is no rank.
static HOOKED: OnceLock<u32> = OnceLock::new();

fn users() -> MutexGuard<'static, Users> {
    lock(&USERS)
}

impl Users {
    /// The engine, which `join` gets a job for if it has none.
    fn engine(&mut self, join: impl FnOnce() -> Result<Member>) -> Result<&'static Engine> {
        static ATTEMPTED: AtomicBool = AtomicBool::new(false);
        if let Some(engine) = Engine::get() {
            return Ok(engine);
        }
        ensure!(!ATTEMPTED.swap(true, Ordering::Relaxed), Other, "this process has failed to join its job");
        Engine::start(join()?)
    }

    fn are_gone(&self) -> bool {
        self.sessions == 0 && self.world != World::Open
    }
}

pub(super) fn begin_world(join: impl FnOnce() -> Result<Member>) -> Result<&'static Engine> {
    let mut users = users();
    ensure!(users.world == World::Ahead, Other, "MPI can be initialized only once in a process");
    let engine = users.engine(join)?;
    users.world = World::Open;
    Ok(engine)
}

/// Deletes the attributes that are left, unless a session may be using them.
#[track_caller]
pub(super) fn end_world() -> Result<()> {
    // Callbacks may begin and end sessions.
    let is_last = users().sessions == 0;
    let outcome = if is_last { attribute::delete_all() } else { Ok(()) };
    let mut users = users();
    users.world = World::Over;
    if users.sessions > 0 {
        go_on();
        return outcome;
    }
    outcome.and(finalize())
}

/// Finalizes the engine, and tells what that has left over.
#[track_caller]
fn finalize() -> Result<()> {
    let engine = Engine::running();
    engine.finalize();
    engine.report_leftovers().and(collective::audit(engine))
}

/// Makes sure that the engine and attributes work after the world's end.
fn go_on() {
    Engine::running().outlive_world();
    attribute::resume();
}

pub(super) fn begin_session() -> Result<&'static Engine> {
    let mut users = users();
    let engine = users.engine(Member::join)?;
    if engine.check_open().is_err() {
        ensure!(
            engine.member().system().is_none(),
            UnsupportedOperation,
            "the system MPI has ended with the world and cannot start again: open a session before finalizing"
        );
        go_on();
    }
    // After the system MPI has started, so that this runs before its own hooks.
    HOOKED.get_or_init(|| {
        process::at_success(finalize_at_exit);
        engine.member().system().inspect(|system| system.before_finalizing(finalize_at_exit));
        std::process::id()
    });
    users.sessions += 1;
    Ok(engine)
}

/// Returns whether it was the last user.
pub(super) fn end_session() -> bool {
    let mut users = users();
    users.sessions -= 1;
    users.are_gone()
}

extern "C" fn finalize_at_exit() {
    // A thread that holds the lock is finalizing, or about to use MPI.
    if let Ok(users) = USERS.try_lock()
        && users.are_gone()
        && HOOKED.get() == Some(&std::process::id())
        && !Engine::running().member().is_failing()
        && Engine::running().check_open().is_ok()
    {
        let outcome = finalize();
        // That hook has had its turn too early.
        dynamic::await_children();
        if let Err(error) = outcome {
            eprintln!("rmpi: rank {} failed: {error:?}", Engine::running().member().peer());
            process::exit_from_hook(1);
        }
    }
}
