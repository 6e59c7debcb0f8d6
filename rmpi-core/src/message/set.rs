//! Many requests, from which each complete one is taken in constant time.
//!
//! A member that is found incomplete gets a waker, which reports its key. So no member is looked at more than a
//! few times, in whatever order they complete. A set that is only drained makes no wakers.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Wake, Waker};

use slab::Slab;

use super::describe::{Awaited, note};
use super::engine::Engine;
use super::operation::{Owner, Work};
use super::request::Request;
use crate::mutex::lock;

/// Requests, or values that each hold one, in the order of their completion.
///
/// The calls hand back members with their outcomes still in them: [`Request::wait`] then returns at once.
#[derive(Debug)]
pub struct RequestSet<R> {
    members: Slab<R>,
    /// Present once somebody has asked which members are complete.
    watch: Option<Watch>,
}

/// Invariant: each member is a suspect, is in the inbox, or has a waker that will put it there.
#[derive(Debug)]
struct Watch {
    /// The keys to look at. A key may have outlived its member, which costs a needless look.
    suspects: VecDeque<usize>,
    inbox: Arc<Inbox>,
    /// The members that wait for a rank that has finalized.
    hopeless: BTreeSet<usize>,
}

#[derive(Debug, Default)]
struct Inbox(Mutex<VecDeque<usize>>);

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, VecDeque<usize>> {
        lock(&self.0)
    }
}

struct Report {
    key: usize,
    inbox: Arc<Inbox>,
}

impl Wake for Report {
    fn wake(self: Arc<Self>) {
        self.inbox.lock().push_back(self.key);
        // The set's thread may have looked since the operation finished, and be falling asleep.
        Engine::running().stir();
    }
}

impl Watch {
    fn next_suspect(&mut self) -> Option<usize> {
        if self.suspects.is_empty() {
            std::mem::swap(&mut self.suspects, &mut self.inbox.lock());
        }
        self.suspects.pop_front()
    }

    /// Returns whether the request is complete. If not, its key will come back.
    fn examine(&mut self, key: usize, request: &Request) -> bool {
        let Some(id) = request.id() else { return true };
        let engine = Engine::running();
        engine.change_quietly(|exchange| {
            let operations = &mut exchange.protocol.operations;
            match operations.work(id) {
                Work::Done(_) => return true,
                work if engine.is_hopeless(work).is_some() => drop(self.hopeless.insert(key)),
                _ => {}
            }
            let report = Arc::new(Report { key, inbox: Arc::clone(&self.inbox) });
            operations.set_owner(id, Owner::Task(Waker::from(report)));
            false
        })
    }
}

impl<R> Default for RequestSet<R> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<R> RequestSet<R> {
    /// An empty set that takes `capacity` members before it allocates again.
    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        Self { members: Slab::with_capacity(capacity), watch: None }
    }

    /// The number of members.
    #[inline]
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Whether there are no members.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Adds a member, and returns its key. Keys count from zero, and those of removed members are used again.
    #[inline]
    pub fn insert(&mut self, member: R) -> usize {
        let key = self.members.insert(member);
        if let Some(watch) = &mut self.watch {
            watch.suspects.push_back(key);
        }
        key
    }

    /// Takes out a member, complete or not.
    pub fn remove(&mut self, key: usize) -> Option<R> {
        if let Some(watch) = &mut self.watch {
            watch.hopeless.remove(&key);
        }
        self.members.try_remove(key)
    }

    /// The members and their keys, in the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &R)> {
        self.members.iter()
    }

    /// Takes out all members, complete or not, in the order of their keys.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = R> {
        self.watch = None;
        self.members.drain()
    }
}

impl<R: AsRef<Request>> RequestSet<R> {
    /// Takes out a complete member, if one is known. It drives no progress.
    fn take_complete(&mut self) -> Option<(usize, R)> {
        let watch = self.watch.get_or_insert_with(|| Watch {
            suspects: self.members.iter().map(|(key, _)| key).collect(),
            inbox: Arc::default(),
            hopeless: BTreeSet::new(),
        });
        loop {
            let key = watch.next_suspect()?;
            if self.members.get(key).is_some_and(|member| watch.examine(key, member.as_ref())) {
                return Some((key, self.remove(key)?));
            }
        }
    }

    /// Takes out a member that is complete after one pass of progress.
    #[doc(alias = "MPI_Testany")]
    pub fn test_any(&mut self) -> Option<(usize, R)> {
        self.take_complete().or_else(|| self.test_some().next())
    }

    /// Takes out the members that are complete after one pass of progress.
    #[doc(alias = "MPI_Testsome")]
    pub fn test_some(&mut self) -> impl Iterator<Item = (usize, R)> {
        Request::progress();
        std::iter::from_fn(|| self.take_complete())
    }

    /// Whether all members are complete after one pass of progress.
    #[doc(alias = "MPI_Testall")]
    pub fn test_all(&self) -> bool {
        Request::test_all(self.iter().map(|(_, member)| member.as_ref()))
    }

    /// Waits until a member is complete, and takes it out. `None` if the set is empty.
    ///
    /// One that waits for a finalized rank is chosen only when all do.
    #[track_caller]
    #[doc(alias = "MPI_Waitany")]
    pub fn wait_any(&mut self) -> Option<(usize, R)> {
        if let Some(complete) = self.take_complete() {
            return Some(complete);
        }
        Engine::get()?.wait_until(|| {
            self.take_complete().map(Some).or_else(|| {
                let ids = || self.iter().filter_map(|(_, member)| member.as_ref().id());
                note(|notes| notes.awaited.extend(ids().map(Awaited::Operation)));
                let hopeless = &self.watch.as_ref()?.hopeless;
                let (first, all) = (hopeless.first().copied(), hopeless.len() == self.len());
                all.then(|| first.and_then(|key| Some((key, self.remove(key)?))))
            })
        })
    }

    /// Like [`wait_any`](Self::wait_any), and goes on with the other members that are complete by then.
    #[track_caller]
    #[doc(alias = "MPI_Waitsome")]
    pub fn wait_some(&mut self) -> impl Iterator<Item = (usize, R)> {
        self.wait_any().into_iter().chain(std::iter::from_fn(|| self.take_complete()))
    }
}
