//! Windows whose ranks are not all on one node.
//!
//! An origin makes every check that it can, and then sends its target an `order`. There the window's `porter`, a task
//! of the engine, carries that out as a near origin would: on the same lock word, stripes and directory of regions.
//! This file keeps the origin's books.
//!
//! - **In order**: a porter takes one origin's orders one by one, and answers those that ask for it. An origin posts
//!   the receive of an answer as it gives the order, under one lock. So answers need no names, and one shows that all
//!   earlier orders have been carried out.
//! - **Unhindered**: a porter waits only for messages that their other end has started already, and every rank of
//!   the window drives progress in the background. So an answer needs no call by any program.
//! - **Consent** holds as on one node, because an unlock or a complete follows the epoch's orders, and a rank joins a
//!   fence only when they have been answered for.

mod convey;
mod order;
mod parcel;
mod porter;
mod runs;

use std::borrow::Cow;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{self, Waker};

use hashbrown::HashMap;
use smallvec::SmallVec;
use zerocopy::FromBytes;

pub(super) use self::convey::Pace;
pub use self::convey::{Begun, Cursor, Step};

use self::order::{Access, BATCH_BYTES, BATCH_TAG, BODY_TAG, Order, Stretch, Verdict};
use self::parcel::{Parcel, Room};
use super::LockKind;
use crate::datatype::Buffer;
use crate::ensure;
use crate::error::{Error, Result};
use crate::ids::Rank;
use crate::message::{Context, Procedure};
use crate::mutex::lock;

/// A process's dealings with the ranks of a window that are on other nodes.
pub(super) struct Far {
    orders: Context,
    answers: Context,
    books: Mutex<Books>,
    /// The porters end when their ranks finalize, although a session may open the engine again. It orders nothing.
    has_porter: AtomicBool,
}

#[derive(Default)]
struct Books {
    /// Only for the ranks that this one has had dealings with.
    links: HashMap<Rank, Link>,
    /// The ranks whose batches the porter is to send.
    due: Vec<Rank>,
    /// The porter's, unless it has been woken for that.
    waker: Option<Waker>,
    /// The memory of a batch that has left.
    spare: Vec<u8>,
    /// What a target had to say about an epoch that was dropped.
    unreported: Option<Error>,
}

#[derive(Default)]
struct Link {
    batch: Vec<u8>,
    is_due: bool,
    /// The last batch that the porter has sent. Until it has left, the next one only grows.
    leaving: Option<Parcel<'static>>,
    /// How many accesses have been ordered, and how many of those are known to be over.
    ordered: u64,
    confirmed: u64,
    /// An attached region that has been found since the last flush. Writes to it wait for no answer.
    region: Stretch,
    /// Whether there has been such a write, which a detach may yet have overtaken.
    is_in_doubt: bool,
    /// The numbers of the last lock that was asked for, and of the last that was granted.
    asked: u32,
    granted: u32,
    wants_lock: bool,
}

/// What the end of an epoch or a flush waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Assurance {
    /// That no access has failed.
    NoFault,
    /// That all are over.
    Complete,
    /// That every order has been taken.
    Drained,
}

/// The messages of an order that are under way.
#[must_use]
struct Errand<'a> {
    rank: Rank,
    sends: SmallVec<[Parcel<'a>; 2]>,
    answer: Option<Parcel<'a>>,
    /// The link's count of accesses, with this one.
    ordered: u64,
    call: &'static str,
    /// Absent for a ping.
    access: Option<Access>,
}

impl Errand<'_> {
    fn is_over(&self) -> bool {
        self.sends.is_empty() && self.answer.is_none()
    }
}

/// The books, open at one link.
struct Desk<'a> {
    far: &'a Far,
    rank: Rank,
    link: &'a mut Link,
    spare: &'a mut Vec<u8>,
}

impl Desk<'_> {
    /// Adds to the batch. Gives the send of a full one that could not leave at once.
    fn queue(&mut self, order: Order, tail: [&[u8]; 2]) -> Option<Parcel<'static>> {
        let len = self.link.batch.len() + Order::MAX_BYTES + tail[0].len() + tail[1].len();
        let full = if len > BATCH_BYTES { self.ship() } else { None };
        if self.link.batch.is_empty() {
            self.link.batch = mem::take(self.spare);
        }
        order.encode(&mut self.link.batch);
        tail.iter().for_each(|bytes| self.link.batch.extend_from_slice(bytes));
        full
    }

    /// Sends the batch. Gives the send unless that is over.
    fn ship(&mut self) -> Option<Parcel<'static>> {
        let batch = Some(mem::take(&mut self.link.batch)).filter(|batch| !batch.is_empty())?;
        let left = match self.far.orders.try_send_far(self.rank, BATCH_TAG, &Buffer::bytes(&batch)) {
            true => Ok(batch),
            false => Parcel::send(&self.far.orders, self.rank, BATCH_TAG, batch.into()).try_reclaim(),
        };
        left.map(|mut batch| {
            batch.clear();
            *self.spare = batch;
        })
        .err()
    }

    fn tell(&mut self, order: Order) {
        drop((self.queue(order, [&[]; 2]), self.ship()));
    }

    /// Sends the batch, whose last order asks for an answer.
    fn ask<'a>(&mut self, room: Room<'a>) -> Parcel<'a> {
        drop(self.ship());
        Parcel::receive(&self.far.answers, self.rank, room)
    }

    fn ping(&mut self) -> Errand<'static> {
        drop(self.queue(Order::Ping, [&[]; 2]));
        let (answer, ordered) = (Some(self.ask(Room::Own(size_of::<Stretch>()))), self.link.ordered);
        let call = "an earlier transfer";
        Errand { rank: self.rank, sends: SmallVec::new(), answer, ordered, call, access: None }
    }
}

impl Books {
    fn desk<'a>(&'a mut self, far: &'a Far, rank: Rank) -> Desk<'a> {
        Desk { far, rank, link: self.links.entry(rank).or_default(), spare: &mut self.spare }
    }

    /// Visits the link to one rank, if there is one, or all.
    fn each(&mut self, far: &Far, only: Option<Rank>, mut visit: impl FnMut(Desk<'_>)) {
        let visit = |(&rank, link)| visit(Desk { far, rank, link, spare: &mut self.spare });
        match only {
            Some(rank) => self.links.get_key_value_mut(&rank).into_iter().for_each(visit),
            None => self.links.iter_mut().for_each(visit),
        }
    }
}

impl Far {
    pub(super) fn new(context: &Context) -> Self {
        let [orders, answers] = [0, 1].map(|lane| context.with_id(context.id().service().lane(lane)));
        Self { orders, answers, books: Mutex::default(), has_porter: AtomicBool::new(false) }
    }

    /// Fails once nobody is left to answer.
    pub(super) fn check_served(&self) -> Result<()> {
        let is_served = self.has_porter.load(Ordering::Relaxed);
        ensure!(is_served, Other, "MPI has been finalized since this window across nodes was made");
        Ok(())
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        lock(&self.books)
    }

    /// Gives an order that has no answer, now.
    fn tell(&self, rank: Rank, order: Order) {
        self.books().desk(self, rank).tell(order);
    }

    pub(super) fn signal(&self, rank: Rank, signal: usize, count: u32) {
        self.tell(rank, Order::Signal(signal, count));
    }

    /// Orders an access. A short one that fetches nothing only joins the batch. With `is_unchecked`, its target alone
    /// knows whether its span exists.
    fn order<'a>(
        &self,
        (call, rank, is_unchecked): (&'static str, Rank, bool),
        mut access: Access,
        [runs, operand]: [Cow<'a, [u8]>; 2],
        sink: Option<Room<'a>>,
    ) -> Errand<'a> {
        let (mut books, is_inline) = (self.books(), access.is_inline(operand.len()));
        let mut desk = books.desk(self, rank);
        let asks = is_unchecked && sink.is_none() && !(is_inline && desk.link.region.contains(access.span));
        (access.fetches, access.asks_for_region) = (sink.is_some().into(), asks.into());
        let room = sink.or(asks.then_some(Room::Own(size_of::<Stretch>())));
        desk.link.is_in_doubt |= is_unchecked && room.is_none();
        desk.link.ordered += 1;

        let tail = if is_inline { [&*runs, &*operand] } else { [&[][..]; 2] };
        let mut sends: SmallVec<[Parcel<'a>; 2]> = SmallVec::new();
        sends.extend(desk.queue(Order::Access(access), tail));
        let (answer, ordered) = (room.map(|room| desk.ask(room)), desk.link.ordered);
        if !is_inline {
            sends.extend(desk.ship());
            let bodies = [runs, operand].into_iter().filter(|body| !body.is_empty());
            sends.extend(bodies.map(|body| Parcel::send(&self.orders, rank, BODY_TAG, body)));
        } else if answer.is_none() && !mem::replace(&mut desk.link.is_due, true) {
            books.due.push(rank);
            books.waker.take().into_iter().for_each(|waker| self.orders.engine().wake_at_leisure(waker));
        }
        Errand { rank, sends, answer, ordered, call, access: Some(access) }
    }

    /// Waits for an errand's messages. Gives what it has fetched, unless that went to bytes that it was lent.
    async fn finish(&self, errand: Errand<'_>) -> Result<Vec<u8>> {
        let Errand { rank, sends, answer, ordered, call, access } = errand;
        for send in sends {
            send.finish().await?;
        }
        let Some(answer) = answer else { return Ok(Vec::new()) };
        let (status, bytes) = answer.finish().await?;
        let reported = Stretch::read_from_bytes(&bytes).unwrap_or_default();
        let outcome = Verdict::outcome(status.tag, call, rank, access.map_or(reported, |access| access.span));
        let mut books = self.books();
        let link = books.desk(self, rank).link;
        link.confirmed = link.confirmed.max(ordered);
        if access.is_some_and(|access| access.asks_for_region != 0) {
            link.region = if outcome.is_ok() { reported } else { Stretch::default() };
        }
        outcome.map(|()| bytes)
    }

    /// Sends the batches that have been left for the next pass, and has the task woken when there is more to do.
    fn ship_due(&self, context: &mut task::Context<'_>) {
        let mut books = self.books();
        let mut due = mem::take(&mut books.due);
        due.retain(|&rank| {
            let mut desk = books.desk(self, rank);
            while desk.link.leaving.as_mut().is_none_or(|send| send.poll_over(context)) {
                desk.link.leaving = desk.ship();
                if desk.link.leaving.is_none() {
                    break;
                }
            }
            desk.link.is_due = desk.link.leaving.is_some();
            desk.link.is_due
        });
        (books.due, books.waker) = (due, Some(context.waker().clone()));
    }

    /// Sends what is batched for one rank or for all, and waits for the assurance that it has arrived.
    pub(super) async fn confirm(&self, only: Option<Rank>, wanted: Assurance) -> Result<()> {
        self.check_served()?;
        let mut pings = SmallVec::<[Errand<'_>; 1]>::new();
        let mut outcome = {
            let mut books = self.books();
            books.each(self, only, |mut desk| {
                desk.link.region = Stretch::default();
                let is_behind = wanted == Assurance::Complete && desk.link.confirmed < desk.link.ordered;
                if mem::take(&mut desk.link.is_in_doubt) || is_behind || wanted == Assurance::Drained {
                    pings.push(desk.ping());
                } else {
                    drop(desk.ship());
                }
            });
            books.unreported.take().map_or(Ok(()), Err)
        };
        for ping in pings {
            outcome = outcome.and(self.finish(ping).await.map(drop));
        }
        outcome
    }

    /// Keeps an error that no call can return, for the next [`confirm`](Self::confirm).
    pub(super) fn remember(&self, error: Error) {
        self.books().unreported.get_or_insert(error);
    }

    /// Waits until the porter has taken all the orders that have reached this rank.
    pub(super) async fn catch_up(&self) -> Result<()> {
        let ping = self.books().desk(self, self.orders.rank()).ping();
        self.finish(ping).await.map(drop)
    }

    /// Waits for a rank's lock. Callers share one request, which stands until an [`unlock`](Self::unlock).
    /// `in_vain` runs after each look that finds no grant.
    pub(super) async fn lock(&self, rank: Rank, kind: LockKind, in_vain: impl Fn()) -> Result<()> {
        self.check_served()?;
        let asked = {
            let mut books = self.books();
            let mut desk = books.desk(self, rank);
            if !mem::replace(&mut desk.link.wants_lock, true) {
                desk.link.asked = desk.link.asked.wrapping_add(1);
                desk.tell(Order::Lock(kind, desk.link.asked));
            }
            desk.link.asked
        };
        let granted = || {
            let is_granted = self.books().links[&rank].granted == asked;
            if !is_granted {
                in_vain();
            }
            is_granted.then_some(())
        };
        self.orders.until(Rank::ANY, granted).await
    }

    fn note_grant(&self, rank: Rank, number: u32) {
        self.books().desk(self, rank).link.granted = number;
        self.orders.engine().stir();
    }

    /// Gives up the lock on one rank or on all, with the next [`confirm`](Self::confirm).
    pub(super) fn unlock(&self, only: Option<Rank>) {
        self.books().each(self, only, |mut desk| {
            if mem::take(&mut desk.link.wants_lock) {
                drop(desk.queue(Order::Unlock, [&[]; 2]));
            }
        });
    }

    /// Has the porters learn that this rank will give no more orders. They end when that holds for all.
    pub(super) fn depart(self: Arc<Self>) {
        if self.check_served().is_ok() && self.orders.engine().check_open().is_ok() {
            self.unlock(None);
            let depart = async move {
                let outcome = self.confirm(None, Assurance::Drained).await;
                self.tell(self.orders.rank(), Order::Farewell(0));
                outcome
            };
            drop(Procedure::new(depart).start());
        }
    }
}
