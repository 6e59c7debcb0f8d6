//! The rank's one engine: the lock around the exchange, and the loop in which every wait drives it.

use std::panic::Location;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::courier::Courier;
use super::describe::{Place, Recording, note_wait};
use super::envelope::ContextId;
use super::exchange::{Exchange, FINALIZED};
use super::operation::{Deferred, Owner, Work};
use super::patience::Patience;
use super::watcher::Watcher;
use crate::ensure;
use crate::error::Result;
use crate::ids::Peer;
use crate::job::{Member, Question, Witness};
use crate::os::membarrier;
use crate::sync::biased::{BiasedLock, Guard};
use crate::sync::doorbell::{Armed, Doorbell};
use crate::transport::{Cluster, Transport};

static ENGINE: OnceLock<Engine> = OnceLock::new();

/// Carries out this rank's operations, on whichever threads wait for them.
pub(crate) struct Engine {
    exchange: BiasedLock<Exchange>,
    member: &'static Member,
    bell: Doorbell<'static>,
    crowded: bool,
    closed: AtomicBool,
    /// The peers that have finalized and whose frames have all been handled.
    pub(super) departed: boxcar::Vec<AtomicBool>,
    contexts_made: AtomicU64,
    /// Goes into every new id. It is zero until this process meets another job, and then random.
    pub(super) salt: AtomicU64,
    pub(super) watcher: Watcher,
    pub(super) witness: &'static Witness,
    courier: Option<Courier>,
}

impl Engine {
    /// Starts the engine. Call it once in a process.
    pub(crate) fn start(member: Member) -> Result<&'static Self> {
        membarrier::enroll();
        let member: &'static Member = Box::leak(Box::new(member));
        crate::heap::enrol(member);
        let mut transport = Transport::open(member)?;
        let courier = transport.cluster().map(|cluster| Courier::start(cluster.network(), || ENGINE.wait()));
        let (courier, exchange) = (courier.transpose()?, Exchange::new(transport, member.size()));
        let witness = Witness::enrol(member)?;
        Ok(ENGINE.get_or_init(|| Self {
            exchange: BiasedLock::new(exchange),
            member,
            bell: member.doorbell(member.peer()),
            crowded: member.is_crowded(),
            closed: AtomicBool::new(false),
            departed: (0..member.size()).map(|_| AtomicBool::new(false)).collect(),
            contexts_made: AtomicU64::new(0),
            salt: AtomicU64::new(0),
            watcher: Watcher::default(),
            witness,
            courier,
        }))
    }

    /// The engine, for holders of something that it made.
    #[inline]
    pub(crate) fn running() -> &'static Self {
        ENGINE.get().expect("the engine has started")
    }

    /// The engine, if it has been started.
    pub(crate) fn get() -> Option<&'static Self> {
        ENGINE.get()
    }

    #[inline]
    pub(crate) fn member(&self) -> &'static Member {
        self.member
    }

    /// Present if the job spans machines. Without the feature, asking costs nothing.
    #[inline(always)]
    fn courier(&self) -> Option<&Courier> {
        self.courier.as_ref().filter(|_| cfg!(feature = "system-mpi"))
    }

    /// Whether the ranks outnumber the cores, so that spinning keeps a peer from running.
    #[inline]
    pub(crate) fn is_crowded(&self) -> bool {
        self.crowded
    }

    /// An id that no rank has made before or will make again.
    pub(crate) fn new_context_id(&self) -> ContextId {
        // The ids of the predefined contexts have the serial number zero.
        let id = ContextId::new(self.member.peer(), self.contexts_made.fetch_add(1, Ordering::Relaxed) + 1);
        ContextId(id.0 ^ self.salt.load(Ordering::Relaxed))
    }

    /// Fails after finalization. Messages check by themselves; this is for what bypasses them.
    #[inline]
    pub(crate) fn check_open(&self) -> Result<()> {
        ensure!(!self.closed.load(Ordering::Relaxed), Other, "{FINALIZED}");
        Ok(())
    }

    /// Takes the lock, for a caller that finishes no operation that others may know of.
    #[inline(always)]
    pub(super) fn lock(&self) -> Guard<'_, Exchange> {
        self.exchange.lock()
    }

    /// Takes the lock if this thread has had it to itself lately.
    #[inline(always)]
    pub(super) fn lock_if_owner(&self) -> Option<Guard<'_, Exchange>> {
        self.exchange.lock_if_owner()
    }

    /// Runs `action` under the [`lock`](Self::lock).
    #[inline]
    pub(super) fn inspect<T>(&self, action: impl FnOnce(&mut Exchange) -> T) -> T {
        action(&mut self.lock())
    }

    /// Runs `action` under the lock, and then tells whoever it may concern.
    #[inline]
    pub(super) fn change<T>(&self, action: impl FnOnce(&mut Exchange) -> T) -> T {
        let value = self.change_quietly(action);
        self.stir();
        value
    }

    /// Like [`change`](Self::change), but lets this rank's sleeping threads sleep.
    #[inline]
    pub(super) fn change_quietly<T>(&self, action: impl FnOnce(&mut Exchange) -> T) -> T {
        let mut exchange = self.lock();
        let value = action(&mut exchange);
        if !exchange.protocol.operations.deferred.is_empty() {
            run_deferred(exchange);
        }
        value
    }

    /// Keeps this rank's threads from sleeping through a change that one of them has made.
    #[inline]
    pub(crate) fn stir(&self) {
        self.bell.ring();
    }

    /// Makes one pass over all that can move. Returns whether anything did.
    #[inline]
    pub(crate) fn progress(&self) -> bool {
        let mut exchange = self.lock();
        let (mut moved, mut tasks) = (exchange.pass(), exchange.runnable.len());
        if exchange.protocol.operations.deferred.is_empty() {
            drop(exchange);
        } else {
            run_deferred(exchange);
            // Those that this has woken go on now, since another pass may take a system call.
            tasks = self.inspect(|exchange| exchange.runnable.len());
        }
        if tasks > 0 {
            moved |= self.run_tasks(tasks);
        }
        if moved {
            self.stir();
        }
        moved
    }

    /// A pass for calls that do not wait, but which users call in a loop that does.
    pub(crate) fn progress_politely(&self) {
        self.watcher.note_activity();
        if !self.progress() && self.crowded {
            std::thread::yield_now();
        }
    }

    /// Looks at shared memory for about as long as a rank that is in step takes to write it, if each has a core.
    #[inline(always)]
    pub(crate) fn look_for(&self, mut condition: impl FnMut() -> bool) -> bool {
        for _ in 0..if self.crowded { 1 } else { 64 } {
            if condition() {
                return true;
            }
            std::hint::spin_loop();
        }
        false
    }

    /// Drives progress until `attempt` gives a value.
    ///
    /// Whoever makes that possible other than by a message must ring this rank's doorbell afterwards. An
    /// attempt that fails says what it waits for, as `describe` tells.
    #[inline]
    #[track_caller]
    pub(crate) fn wait_until<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> T {
        let mut patience = Patience::new(self.crowded);
        let (mut moved, mut armed) = (true, None);
        loop {
            if let Some(value) = attempt() {
                return value;
            }
            if moved {
                patience = Patience::new(self.crowded);
                armed = None;
            } else if let Some(drowsy) = armed.take() {
                armed = self.sleep_or_answer(drowsy, Location::caller());
                if armed.is_some() {
                    continue;
                }
            } else if !patience.linger() {
                armed = Some(self.prepare_to_sleep());
            }
            self.watcher.note_activity();
            moved = self.progress();
        }
    }

    /// Follow this with a pass and a look at the condition, and [`sleep`](Self::sleep) if both are fruitless.
    #[cold]
    pub(super) fn prepare_to_sleep(&self) -> Drowsy {
        if self.courier().is_some_and(|courier| courier.network.is_lively()) {
            // What is on its way to or from another machine would move only between the courier's naps.
            self.note_departures();
            return Drowsy::Restless;
        }
        let armed = self.bell.arm();
        self.note_departures();
        // A task that another thread is polling may have looked at its condition before we armed.
        if self.inspect(|exchange| exchange.running) == 0 { Drowsy::Armed(armed) } else { Drowsy::Restless }
    }

    /// For a thread that waits for nothing of its own.
    #[cold]
    pub(super) fn sleep(&self, drowsy: Drowsy) {
        match self.open_question() {
            Some(question) => self.answer(question, None),
            None => self.fall_asleep(drowsy),
        }
    }

    /// For a thread in a call at `place`. What it returns must come back after the next attempt, and nothing else.
    #[cold]
    #[inline(never)]
    fn sleep_or_answer(&self, drowsy: Drowsy, place: Place) -> Option<Drowsy> {
        if let Drowsy::Asked(question, recording) = drowsy {
            self.answer(question, Some((recording.end(), place)));
        } else if let Some(question) = self.open_question() {
            return Some(Drowsy::Asked(question, Recording::begin()));
        } else {
            self.fall_asleep(drowsy);
        }
        None
    }

    fn fall_asleep(&self, drowsy: Drowsy) {
        match drowsy {
            Drowsy::Armed(armed) if self.inspect(|exchange| exchange.running) == 0 => {
                self.courier().inspect(|courier| courier.hand_over());
                self.witness.while_asleep(|| self.sleep_until_lull(armed));
            }
            _ => std::thread::yield_now(),
        }
    }

    /// If so, all that `peer` ever sent or wrote has been seen.
    #[inline]
    pub(super) fn has_departed(&self, peer: Peer) -> bool {
        self.courier().inspect(|courier| courier.network.note_awaited(peer));
        // Acquire pairs with the release in `note_departures`.
        self.departed[peer.index()].load(Ordering::Acquire)
    }

    fn note_departures(&self) {
        let peers = self.member.seats().iter().copied();
        let mut left: Vec<Peer> =
            peers.filter(|&peer| !self.has_departed(peer) && self.member.has_finalized(peer)).collect();
        left.extend(self.finalized_guests().into_iter().filter(|&peer| !self.has_departed(peer)));
        if self.courier().is_some() {
            self.inspect(|exchange| left.append(&mut exchange.farewells));
        }
        if left.is_empty() {
            return;
        }
        self.change(|exchange| {
            exchange.transport.rings.count_sources();
            // This rank may have outlived the world since it looked.
            let is_gone =
                |&peer: &Peer| self.member.seat_of(peer).is_none() || self.member.has_finalized(peer);
            for peer in left.into_iter().filter(is_gone) {
                while exchange.drain(peer) {}
                self.departed[peer.index()].store(true, Ordering::Release);
            }
            let operations = &mut exchange.protocol.operations;
            let hopeless = operations.iter().filter_map(|(id, work, _)| self.is_hopeless(work).map(|_| id));
            for id in hopeless.collect::<Vec<_>>() {
                operations.notify(id);
            }
        });
    }

    /// The departed peer that `work` waits for.
    #[inline]
    pub(super) fn is_hopeless(&self, work: &Work) -> Option<Peer> {
        let Work::Receive(receiving) = work else { return None };
        receiving.awaited().filter(|&peer| self.has_departed(peer))
    }

    /// Finishes the tasks and sends that nobody waits for any more.
    #[track_caller]
    pub(crate) fn finish_detached(&self) {
        self.finish_all(|work, owner| {
            let is_ours =
                matches!(work, Work::Send(_)) || matches!(work, Work::Task(task) if !task.is_service);
            is_ours && matches!(owner, Owner::Detached(_))
        });
    }

    /// Has this rank count as finalized for the world, and go on for sessions: in place of `finalize`, or after it.
    pub(crate) fn outlive_world(&self) {
        if self.member.system().is_some() {
            // Its peers on other nodes have no way to tell the two apart, so the real end is the only one.
            return;
        }
        self.change(|exchange| {
            self.member.resume();
            exchange.protocol.reopen();
            for &peer in self.member.seats() {
                self.departed[peer.index()].store(false, Ordering::Relaxed);
            }
        });
        self.closed.store(false, Ordering::Relaxed);
    }

    /// Finishes what nobody waits for any more, starts nothing else, and waits until all ranks have done so.
    #[track_caller]
    pub(crate) fn finalize(&self) {
        self.finish_all(
            |work, owner| matches!((work, owner), (Work::Task(task), Owner::Detached(_)) if !task.is_service),
        );
        self.closed.store(true, Ordering::Relaxed);
        self.change(|exchange| exchange.protocol.close());
        self.finish_all(|work, _| matches!(work, Work::Send(_)));
        self.member.finalize();
        self.change(|exchange| exchange.transport.cluster().map(Cluster::leave));
        // Until then a peer may still need room in a ring, or a refusal.
        self.wait_until(|| {
            note_wait(|| "has finalized, and waits for the other ranks to".into());
            self.member.all_finalized().then_some(())
        });
        self.wait_until(|| {
            note_wait(|| "has finalized, and waits for the ranks of other nodes to".into());
            self.change_quietly(Exchange::try_close_far).then_some(())
        });
        self.wait_until(|| {
            note_wait(|| "has finalized, and waits for a connected job to".into());
            self.is_done_with_guests().then_some(())
        });
        self.change(|exchange| {
            while exchange.pass() {}
            exchange.protocol.fail_receives();
        });
        self.member.leave_guests();
        self.member.system().inspect(|system| system.release());
    }

    #[track_caller]
    fn finish_all(&self, matters: impl Fn(&Work, &Owner) -> bool) {
        let list = |exchange: &mut Exchange| -> Vec<_> {
            let operations = exchange.protocol.operations.iter();
            operations.filter_map(|(id, work, owner)| matters(work, owner).then_some(id)).collect()
        };
        loop {
            let open = self.inspect(list);
            if open.is_empty() {
                return;
            }
            for id in open {
                let is_open = |exchange: &mut Exchange| exchange.protocol.operations.satisfies(id, &matters);
                self.wait_until(|| {
                    note_wait(|| {
                        "is finalizing, and waits for the operations that it has left unfinished".into()
                    });
                    (!self.inspect(is_open)).then_some(())
                });
            }
        }
    }
}

/// A thread that is about to sleep.
pub(super) enum Drowsy {
    Armed(Armed<'static>),
    /// It must look again first.
    Restless,
    /// It must first say what it waits for, and takes notes of its next attempt.
    Asked(Question, Recording),
}

/// Releases the lock, and then runs what had to wait for that.
#[inline(never)]
fn run_deferred(mut exchange: Guard<'_, Exchange>) {
    // Mostly there is one, and then the list keeps its memory.
    let list = &mut exchange.protocol.operations.deferred;
    let (last, others) = (list.pop(), if list.is_empty() { Vec::new() } else { std::mem::take(list) });
    drop(exchange);
    others.into_iter().chain(last).for_each(Deferred::run);
}
