//! Calls whose parts differ in ways that not every rank knows: v forms, those among neighbours, and counted ones.
//!
//! They take one round. A rank posts a [manifest](super::manifest) of what it sends, with the short parts in it. Each
//! other part is a message.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use super::manifest::{Manifest, ROOM, SHORT};
use super::memory::Label;
use super::rounds::{Rounds, Step, Stop};
use crate::collective::call::Collective;
use crate::collective::counted::{Counted, Lens, Pattern};
use crate::collective::link::Link;
use crate::collective::parts::Few;
use crate::datatype::{Buffer, BufferMut};
use crate::error;
use crate::error::Result;
use crate::ids::Rank;

/// The parts that a rank sends, each with its target. One without a target goes to all.
pub(super) type Sends<'a> = Few<(Option<usize>, Buffer<'a>)>;

/// One rank's parts in a call.
#[derive(Default)]
pub(super) struct Traffic<'a> {
    /// In the order of their targets.
    sends: Sends<'a>,
    receives: Few<Receive<'a>>,
    /// What it sends itself, unless it is its own neighbour.
    own: Option<(Buffer<'a>, BufferMut<'a>)>,
}

struct Receive<'a> {
    source: usize,
    /// How many earlier ones have that source.
    nth: usize,
    room: BufferMut<'a>,
}

/// Whether a call that is not counted goes this way.
#[inline]
pub(super) fn takes(call: &Collective<'_>) -> bool {
    match call {
        Collective::Gather { receive, .. } => !receive.is_even(),
        Collective::Scatter { send, .. } => !send.is_even(),
        Collective::AllToAll { send: Some(send), receive } => !(send.is_even() && receive.is_even()),
        Collective::NeighborAllGather { .. } | Collective::NeighborAllToAll { .. } => true,
        _ => false,
    }
}

/// What a rank sends in a pattern, given its part with each index.
#[inline(always)]
fn sends<'a>(link: Link<'_>, pattern: &Pattern, part: impl Fn(usize) -> Buffer<'a>) -> Sends<'a> {
    let (rank, mut sends) = (link.rank(), Sends::new());
    match pattern {
        Pattern::Broadcast(root) | Pattern::Scatter(root) if root.index() != rank => {}
        Pattern::Gather(root) if root.index() == rank => {}
        Pattern::Gather(root) => sends.push((Some(root.index()), part(0))),
        Pattern::Broadcast(_) | Pattern::AllGather => sends.push((None, part(0))),
        Pattern::Scatter(_) | Pattern::AllToAll => {
            sends.extend((0..link.size()).filter(|&to| to != rank).map(|to| (Some(to), part(to))));
        }
        Pattern::NeighborAllGather(neighbors) | Pattern::NeighborAllToAll(neighbors) => {
            sends.extend(neighbors.departures().map(|(index, to)| (Some(to), part(index))));
            sends.sort_by_key(|&(to, _)| to);
        }
    }
    sends
}

/// Whom the part with this index of a receive buffer comes from.
#[inline]
fn source(pattern: &Pattern, index: usize) -> Rank {
    match pattern {
        Pattern::Broadcast(root) | Pattern::Scatter(root) => *root,
        Pattern::Gather(_) | Pattern::AllGather | Pattern::AllToAll => Rank::at(index),
        Pattern::NeighborAllGather(neighbors) | Pattern::NeighborAllToAll(neighbors) => {
            neighbors.sources[index]
        }
    }
}

impl<'a> Traffic<'a> {
    /// `own` is what this rank has for itself, unless that is in place.
    #[inline(always)]
    fn new(
        link: Link<'_>,
        pattern: &Pattern,
        (sends, own): (Sends<'a>, Option<Buffer<'a>>),
        rooms: impl Iterator<Item = BufferMut<'a>>,
    ) -> Self {
        let mut traffic = Self { sends, ..Self::default() };
        for (index, room) in rooms.enumerate().filter(|&(index, _)| source(pattern, index) != Rank::NULL) {
            let source = source(pattern, index).index();
            if pattern.is_among_neighbors() {
                let nth = traffic.receives.iter().rfind(|it| it.source == source).map_or(0, |it| it.nth + 1);
                traffic.receives.push(Receive { source, nth, room });
            } else if source == link.rank() {
                traffic.own = own.zip(Some(room));
            } else {
                traffic.receives.push(Receive { source, nth: 0, room });
            }
        }
        traffic
    }

    /// That of a call which this module [`takes`].
    #[inline]
    pub(super) fn of(link: Link<'_>, call: &'a mut Collective<'_>) -> Self {
        let (rank, size) = (link.rank(), link.size());
        match call {
            Collective::Gather { root, send, receive } => {
                let (pattern, count) = (Pattern::Gather(*root), if root.index() == rank { size } else { 0 });
                let sends = sends(link, &pattern, |_| send.expect("only the root gathers in place"));
                Self::new(link, &pattern, (sends, *send), receive.each_mut(count))
            }
            Collective::Scatter { root, send, receive } => {
                let (pattern, own) =
                    (Pattern::Scatter(*root), (root.index() == rank).then(|| send.get(rank, size)));
                let sends = sends(link, &pattern, |index| send.get(index, size));
                Self::new(link, &pattern, (sends, own), receive.iter_mut().map(BufferMut::reborrow))
            }
            Collective::AllToAll { send: Some(send), receive } => {
                let sends = sends(link, &Pattern::AllToAll, |index| send.get(index, size));
                Self::new(
                    link,
                    &Pattern::AllToAll,
                    (sends, Some(send.get(rank, size))),
                    receive.each_mut(size),
                )
            }
            Collective::NeighborAllGather { neighbors, send, receive } => {
                let pattern = Pattern::NeighborAllGather(neighbors.clone());
                let sends = sends(link, &pattern, |_| *send);
                Self::new(link, &pattern, (sends, None), receive.each_mut(neighbors.sources.len()))
            }
            Collective::NeighborAllToAll { neighbors, send, receive } => {
                let pattern = Pattern::NeighborAllToAll(neighbors.clone());
                let sends = sends(link, &pattern, |index| send.get(index, neighbors.destinations.len()));
                Self::new(link, &pattern, (sends, None), receive.each_mut(neighbors.sources.len()))
            }
            _ => unreachable!("other calls do not go this way"),
        }
    }

    /// That of a counted call, whose receive buffer becomes parts of these lengths.
    fn counted(link: Link<'_>, counted: &'a mut Counted<'_>, lens: &[usize]) -> Result<Self> {
        let Counted { pattern, send, receive } = counted;
        // A broadcast's part has been posted from the receive buffer, and is never a message of this module's.
        let is_broadcast = matches!(pattern, Pattern::Broadcast(_));
        let sends = if is_broadcast { Sends::new() } else { sends(link, pattern, |index| send[index]) };
        let own = send.get(pattern.own_index(link.rank())).copied();
        Ok(Self::new(link, pattern, (sends, own), receive.resize(lens)?.into_iter()))
    }

    #[inline(always)]
    fn copy_own(&mut self) {
        if let Some((data, mut room)) = self.own.take() {
            room.copy_from(data);
        }
    }
}

impl Rounds<'_> {
    /// Posts the manifest, unless that has been done. Returns whether all parts are in it.
    #[inline]
    fn declare(&mut self, sends: &Sends<'_>) -> Step<bool> {
        let plan = Manifest::plan(sends, self.board.chunk());
        if self.posts() == 0 {
            let label = Label { heading: self.link.heading.listing(), len: plan.len };
            self.post(label, plan.len, |post, _| plan.write(sends, post))?;
        }
        Ok(plan.posted == sends.len())
    }

    /// Goes on once `source` has posted its manifest.
    #[inline(always)]
    fn await_manifest(&mut self, source: usize) -> Step {
        self.look(source, self.board.round())?;
        let (heading, theirs) = (self.link.heading.listing(), self.board.label(source));
        self.expect(source, Label { heading, len: theirs.len })?;
        if theirs.heading != heading {
            let (call, rank) = (self.link.heading, self.link.actual(source));
            return Err(Stop::Fails(error!(
                Count,
                "this rank is in {call}, but rank {rank} has divided its data in another way"
            )));
        }
        Ok(())
    }

    #[inline(always)]
    fn manifest(&self, source: usize) -> Manifest<'_> {
        Manifest(self.board.data(source, self.board.label(source).len))
    }

    /// Checks a receive against its source's manifest, and fills it from there. Returns false if it is a message.
    #[inline(always)]
    fn take(&mut self, Receive { source, nth, room }: &mut Receive<'_>) -> Step<bool> {
        self.await_manifest(*source)?;
        let Some(item) = self.manifest(*source).find(self.link.rank(), *nth) else { return Ok(false) };
        item.check(self.link.heading, self.link.actual(*source), room).map_err(Stop::Fails)?;
        Ok(item.data.map(|data| room.unpack(0, data)).is_some())
    }

    /// Carries out a call, unless it must wait or one of this rank's parts is a message.
    #[inline(always)]
    fn swap_short(&mut self, traffic: &mut Traffic<'_>) -> Option<()> {
        if self.posts() == 0 && !self.declare(&traffic.sends).ok()? {
            return None;
        }
        for receive in &mut traffic.receives {
            (receive.room.len() <= SHORT && self.take(receive).ok()?).then_some(())?;
        }
        traffic.copy_own();
        Some(())
    }

    /// The [direct path](Self::directly) of a call that this module [`takes`].
    #[inline(never)]
    pub(super) fn swap_directly(&mut self, call: &mut Collective<'_>) -> Option<()> {
        (self.board.chunk() >= ROOM).then_some(())?;
        self.swap_short(&mut Traffic::of(self.link, call))
    }

    /// Carries out a call.
    pub(super) async fn swap(&mut self, mut traffic: Traffic<'_>) -> Result<()> {
        self.finish(|rounds| rounds.declare(&traffic.sends)).await?;
        let link = self.link.with(|heading| heading.long(true));
        let posted = Manifest::plan(&traffic.sends, self.board.chunk()).posted;
        let short = traffic.sends.iter().filter(|(_, data)| data.len() <= SHORT);
        let long = traffic.sends.iter().filter(|(_, data)| data.len() > SHORT);
        let addressed = |&(to, data): &(Option<usize>, _)| (to.expect("a part for all is posted"), data);
        let (long, unposted): (Few<_>, Few<_>) =
            (long.map(addressed).collect(), short.skip(posted).map(addressed).collect());

        // Both sides know that a long part is a message, so those need not wait for the manifests.
        let (mut rooms, mut expected, mut rest) = (Few::new(), Few::new(), Few::new());
        for receive in std::mem::take(&mut traffic.receives) {
            if receive.room.len() > SHORT {
                expected.push((receive.source, receive.nth, receive.room.len()));
                rooms.push((receive.source, receive.room));
            } else {
                rest.push(receive);
            }
        }
        let mut messages = pin!(link.exchange(long.iter().copied(), rooms.into_iter()));
        // An error of theirs waits for the manifests, which can tell more.
        let started = poll_fn(|context| Poll::Ready(messages.as_mut().poll(context))).await;
        traffic.copy_own();
        for (source, nth, len) in expected {
            self.finish(|rounds| rounds.await_manifest(source)).await?;
            let item = self.manifest(source).find(link.rank(), nth);
            item.map_or(Ok(()), |item| item.check_len(link.heading, link.actual(source), len))?;
        }
        let mut missing = Few::new();
        for mut receive in rest {
            if !self.finish(|rounds| rounds.take(&mut receive)).await? {
                missing.push((receive.source, receive.room));
            }
        }
        // A receiver in another call would never take its part, and only its post shows that.
        for &(receiver, _) in long.iter().filter(|_| started.is_pending()) {
            self.finish(|rounds| rounds.await_manifest(receiver)).await?;
        }
        self.end_call();
        if started?.is_pending() {
            messages.await?;
        }
        link.exchange(unposted.into_iter(), missing.into_iter()).await
    }

    /// Finds the lengths of the parts that come to this rank in a counted call, and whether none of its parts is a message.
    #[inline(always)]
    fn learn_lens(&mut self, counted: &mut Counted<'_>, lens: &mut Lens) -> Step<bool> {
        let (link, count) = (self.link, counted.pattern.receives_in(self.link));
        let Counted { pattern, send, receive } = counted;
        let mut held = Few::new();
        if matches!(pattern, Pattern::Broadcast(root) if root.index() == link.rank()) {
            held = receive.resize(&[receive.packed_len()]).map_err(Stop::Fails)?;
        }
        let part = |index: usize| held.first().map_or_else(|| send[index], BufferMut::as_buffer);
        let mut is_short = self.declare(&sends(link, pattern, part))?;
        lens.clear();
        for source in (0..count).map(|index| source(pattern, index).index()) {
            if source == link.rank() {
                lens.push(part(pattern.own_index(source)).len());
                continue;
            }
            self.await_manifest(source)?;
            let item = self
                .manifest(source)
                .find(link.rank(), 0)
                .expect("a board has room for an entry to each rank");
            is_short &= item.data.is_some();
            lens.push(item.len);
        }
        Ok(is_short)
    }

    /// The [direct path](Self::directly) of a counted call.
    #[inline(never)]
    pub(super) fn count_directly(&mut self, counted: &mut Counted<'_>) -> Option<()> {
        let mut lens = Lens::new();
        let suits = self.board.chunk() >= ROOM && !counted.pattern.is_among_neighbors();
        (suits && self.learn_lens(counted, &mut lens).ok()?).then_some(())?;
        let Counted { pattern, send, receive } = counted;
        let (own, mut rooms) =
            (send.get(pattern.own_index(self.link.rank())).copied(), receive.resize(&lens).ok()?);
        let rooms = rooms.iter_mut().map(BufferMut::reborrow);
        // All that it sends has been posted.
        self.swap_short(&mut Traffic::new(self.link, pattern, (Sends::new(), own), rooms))
    }

    /// Carries out a counted call. If a long part goes to all, every rank only gets the lengths.
    pub(super) async fn count(&mut self, counted: &mut Counted<'_>) -> Result<Option<Lens>> {
        let mut lens = Lens::new();
        let is_short = self.finish(|rounds| rounds.learn_lens(counted, &mut lens)).await?;
        if !is_short && matches!(counted.pattern, Pattern::Broadcast(_) | Pattern::AllGather) {
            self.end_call();
            return Ok(Some(lens));
        }
        self.swap(Traffic::counted(self.link, counted, &lens)?).await.map(|()| None)
    }
}
