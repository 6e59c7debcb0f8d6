//! What a wait does when it has lasted: it tells its partner what it is in, and compares what others have told it.
//!
//! Ranks in different collectives may wait for each other with no message between them. So a wait that asks for it is
//! polled once more after a *lull*: a time in which a thread of its rank has slept undisturbed. It may then send a
//! [`Notice`]. A rank keeps only the latest few of those, so they need no receive, and leave nothing behind.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use super::announcement::Announcement;
use super::context::Context;
use super::engine::Engine;
use super::envelope::ContextId;
use super::frame::Frame;
use crate::ids::{Peer, Rank, Tag};
use crate::sync::doorbell::Armed;

/// Long enough that the notices of ranks that are only out of step cost nothing worth measuring.
const LULL: Duration = Duration::from_millis(20);
/// How many notices a rank keeps.
const KEPT: usize = 1024;

static IS_WANTED: AtomicBool = AtomicBool::new(false);
static LULLS: AtomicU32 = AtomicU32::new(0);

/// What a rank says of the call that it waits in. The engine reads none of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Notice {
    pub(crate) number: u32,
    pub(crate) call: u64,
}

/// What has come for the layer above, other than through its receives.
#[derive(Default)]
pub(super) struct Hearsay {
    /// The latest of each peer in each context, the oldest first.
    notices: VecDeque<(ContextId, Peer, Notice)>,
    /// The last message that did not fit its receive.
    pub(super) misfit: Option<Announcement>,
}

impl Hearsay {
    #[cold]
    pub(super) fn keep(&mut self, context: ContextId, peer: Peer, notice: Notice) {
        self.notices.retain(|kept| (kept.0, kept.1) != (context, peer));
        if self.notices.len() == KEPT {
            self.notices.pop_front();
        }
        self.notices.push_back((context, peer, notice));
        IS_WANTED.store(true, Ordering::Relaxed);
    }
}

/// One wait's watch for lulls.
#[derive(Default)]
pub(crate) struct Vigil(Option<u32>);

impl Vigil {
    /// Call it whenever the wait is pending. It is true after the first lull, and after one that follows a notice.
    #[inline]
    pub(crate) fn is_due(&mut self) -> bool {
        // Acquire pairs with the release in `sleep_until_lull`: a lull that ends our wish is one that we will see.
        let lulls = LULLS.load(Ordering::Acquire);
        let seen = self.0.replace(lulls);
        if seen.is_none() {
            IS_WANTED.store(true, Ordering::Relaxed);
        }
        seen.is_some_and(|seen| seen != lulls)
    }
}

impl Engine {
    /// Sleeps until the bell rings, or until a lull has passed if one is wanted.
    pub(super) fn sleep_until_lull(&self, armed: Armed<'_>) {
        if !IS_WANTED.load(Ordering::Relaxed) {
            armed.sleep();
        } else if !armed.sleep_for(LULL) {
            IS_WANTED.store(false, Ordering::Relaxed);
            LULLS.fetch_add(1, Ordering::Release);
            self.wake_all_tasks();
        }
    }
}

impl Context {
    /// Sends one of the targets a notice, in place of any earlier one.
    pub(crate) fn give_notice(&self, to: Rank, notice: Notice) {
        let (peer, frame) = (self.targets().peer(to.index()), Frame::Notice { context: self.id(), notice });
        self.engine().change(|exchange| {
            // A notice is not worth failing for.
            if exchange.transport.prepare(peer, 0).is_ok() {
                exchange.protocol.queue_for(peer).control.push_back(frame);
                exchange.flush();
            }
        });
    }

    /// The targets' latest notices.
    pub(crate) fn notices(&self) -> Vec<(Rank, Notice)> {
        self.engine().inspect(|exchange| {
            let ours = exchange.protocol.hearsay.notices.iter().filter(|(context, ..)| *context == self.id());
            ours.filter_map(|&(_, peer, notice)| Some((self.targets().rank_of(peer)?, notice))).collect()
        })
    }

    /// The source, tag and length of a message that a receive in this context has just refused, if they are known.
    pub(crate) fn misfit(&self) -> Option<(Rank, Tag, usize)> {
        let misfit = self.engine().inspect(|exchange| exchange.protocol.hearsay.misfit)?;
        (misfit.envelope.context == self.id()).then_some((
            misfit.envelope.source,
            misfit.envelope.tag,
            misfit.len,
        ))
    }
}
