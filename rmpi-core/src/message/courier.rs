//! The thread that keeps traffic with other machines moving while no other thread of the rank does.
//!
//! The system MPI moves only while it is called, and has nothing to sleep on. So this thread polls it between naps,
//! and makes a pass when something has come. That pass rings the doorbell, as a near peer would have.
//!
//! A job that runs on one machine has no such thread.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::engine::Engine;
use super::patience::Patience;
use crate::error;
use crate::error::Result;
use crate::transport::{Network, Traffic};

/// A nap lasts a quarter of the time since anything happened, within these bounds.
const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// The nap while another thread polls. Each waking takes that thread's core for some microseconds.
const STANDBY: Duration = Duration::from_millis(4);

/// Whether another thread has polled since this one last asked. Only a hint, so it orders nothing.
static OTHERS_POLL: AtomicBool = AtomicBool::new(false);

thread_local!(static IS_COURIER: Cell<bool> = const { Cell::new(false) });

pub(super) struct Courier {
    pub(super) network: &'static Network,
    thread: Thread,
}

impl Courier {
    /// Starts the thread, which waits for `engine` to give the engine.
    pub(super) fn start(network: &'static Network, engine: fn() -> &'static Engine) -> Result<Self> {
        let thread =
            thread::Builder::new().name("rmpi-network".into()).spawn(move || serve(engine(), network));
        let thread = thread.map_err(|cause| error!(Spawn, "cannot start the network's thread: {cause}"))?;
        Ok(Self { network, thread: thread.thread().clone() })
    }

    /// The calling thread is about to poll the network.
    #[inline]
    pub(super) fn note_poll() {
        if !IS_COURIER.get() {
            OTHERS_POLL.store(true, Ordering::Relaxed);
        }
    }

    /// The calling thread is about to sleep.
    pub(super) fn hand_over(&self) {
        OTHERS_POLL.store(false, Ordering::Relaxed);
        self.thread.unpark();
    }
}

fn serve(engine: &Engine, network: &Network) {
    IS_COURIER.set(true);
    // After news it stays awake as any wait does, since one request from a peer is seldom the last.
    let (mut last_activity, mut patience) = (Instant::now(), None);
    loop {
        let traffic = network.look();
        if traffic == Traffic::Closed {
            return;
        }
        if is_superfluous(traffic) {
            thread::park_timeout(STANDBY);
            (last_activity, patience) = (Instant::now(), None);
            continue;
        }
        engine.watcher.end_long_nap();
        if traffic == Traffic::News {
            while engine.progress() && !OTHERS_POLL.load(Ordering::Relaxed) {}
            (last_activity, patience) = (Instant::now(), Some(Patience::new(true)));
        } else if !patience.as_mut().is_some_and(Patience::linger) {
            patience = None;
            last_activity = if traffic == Traffic::Busy { Instant::now() } else { last_activity };
            thread::park_timeout((last_activity.elapsed() / 4).clamp(SHORTEST_NAP, LONGEST_NAP));
        }
    }
}

/// Whether another thread seems to be polling. That one also makes passes.
fn is_superfluous(traffic: Traffic) -> bool {
    let has_polled = OTHERS_POLL.swap(false, Ordering::Relaxed);
    if !has_polled || matches!(traffic, Traffic::Attended | Traffic::Idle) {
        return has_polled;
    }
    // There is work, and that thread may have gone back to computing.
    thread::park_timeout(SHORTEST_NAP);
    OTHERS_POLL.swap(false, Ordering::Relaxed)
}
