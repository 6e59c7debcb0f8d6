//! The task that acts on a rank's part for origins on other nodes. It outlives the rank's window, until every rank
//! has dropped its own.
//!
//! It checks each order against the memory that this rank has, and trusts nothing else of it.
#![expect(unsafe_code)]

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use hashbrown::HashMap;
use zerocopy::IntoBytes;

use super::order::{
    Access, BATCH_BYTES, BATCH_TAG, BODY_TAG, INLINE_BYTES, Order, Stretch, Verdict, garbled,
};
use super::parcel::unless_finalized;
use super::{Far, runs};
use crate::datatype::{Buffer, BufferMut, Primitive};
use crate::error::{ErrorClass, Result};
use crate::ids::Rank;
use crate::message::{Pending, Procedure};
use crate::op::Operator;
use crate::rma::dynamic::Attachments;
use crate::rma::part::Parts;
use crate::rma::site::{Site, Spread};
use crate::rma::transfer::Deed;
use crate::rma::{LockKind, PIECE_BYTES, Shape, View, Window, ordering};

struct Porter {
    far: Arc<Far>,
    parts: Parts,
    attachments: Option<Arc<Attachments>>,
    /// The locks that origins hold or wait for.
    locks: HashMap<Rank, Pending<Hold>>,
    /// The first fault of each origin's accesses that got no answer.
    faults: HashMap<Rank, (Verdict, Stretch)>,
    /// For what follows a batch, and for what an access fetches. They grow to the largest piece.
    body: Vec<u8>,
    fetched: Vec<u8>,
    /// A bit for each round of the farewell whose token has come, and how many rounds are over.
    tokens: u64,
    rounds: u32,
}

/// An origin's hold on this rank's lock.
struct Hold(Parts, LockKind);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.release(self.0.own(), self.1);
    }
}

impl Window {
    /// Starts the porter, if the window needs one. All ranks must have made it.
    pub(in crate::rma) fn start_porter(&self) {
        let Some(far) = self.far.clone() else { return };
        far.has_porter.store(true, Ordering::Relaxed);
        let mut porter = Porter {
            far: Arc::clone(&far),
            parts: self.parts.clone(),
            attachments: self.attachments.clone(),
            locks: HashMap::new(),
            faults: HashMap::new(),
            body: Vec::new(),
            fetched: Vec::new(),
            tokens: 0,
            rounds: 0,
        };
        self.context.engine().serve(async move {
            let mut work = pin!(porter.work());
            let outcome = poll_fn(|context| {
                let poll = work.as_mut().poll(context);
                far.ship_due(context);
                poll
            });
            drop(outcome.await.map_err(unless_finalized));
            far.has_porter.store(false, Ordering::Relaxed);
        });
    }
}

impl Porter {
    async fn work(&mut self) -> Result<()> {
        let (mut room, mut spent) = (vec![0; BATCH_BYTES], 0);
        while !self.is_dismissed() {
            let receive = self.far.orders.incoming(Rank::ANY, BATCH_TAG, BufferMut::bytes(&mut room))?;
            // It fails when all ranks have finalized.
            let Ok(status) = receive.await else { break };
            let mut batch = &room[..status.len];
            while !batch.is_empty() {
                let order = Order::decode(&mut batch)?;
                match self.obey(status.source, order, &mut batch).await {
                    // The origin was of another job, which has ended.
                    Err(error) if error.class() == ErrorClass::ProcAborted => break,
                    outcome => outcome?,
                }
                spent += 256 + if let Order::Access(access) = order { access.len } else { 0 };
                if spent > PIECE_BYTES {
                    spent = 0;
                    self.far.orders.engine().pause().await;
                }
            }
        }
        Ok(())
    }

    /// Takes the farewell as far as it can go. It is a barrier in which round `k` reaches `2^k` ranks on.
    fn is_dismissed(&mut self) -> bool {
        while self.tokens >> self.rounds & 1 == 1 {
            let (distance, size) = (1 << self.rounds, self.parts.len());
            if distance >= size {
                return true;
            }
            self.rounds += 1;
            self.far
                .tell(Rank::at((self.parts.rank().index() + distance) % size), Order::Farewell(self.rounds));
        }
        false
    }

    async fn obey(&mut self, origin: Rank, order: Order, batch: &mut &[u8]) -> Result<()> {
        match order {
            Order::Access(access) => self.access(origin, access, batch).await?,
            Order::Lock(kind, number) => {
                let (far, parts) = (Arc::clone(&self.far), self.parts.clone());
                let lock = async move {
                    parts.acquire(parts.own(), kind).await?;
                    far.tell(origin, Order::Grant(number));
                    Ok(Hold(parts, kind))
                };
                self.locks.insert(origin, Procedure::new(lock).start().stop_on_drop());
            }
            Order::Unlock => drop(self.locks.remove(&origin)),
            Order::Grant(number) => self.far.note_grant(origin, number),
            Order::Signal(signal, count) => {
                // Release pairs with the acquire in `is_level`.
                self.parts[origin.index()].heard()[signal].store(count, Ordering::Release);
                self.far.orders.engine().stir();
            }
            Order::Ping => {
                ordering::full_fence();
                let (verdict, span) =
                    self.faults.remove(&origin).unwrap_or((Verdict::Done, Stretch::default()));
                self.answer(origin, verdict, Buffer::bytes(span.as_bytes())).await?;
            }
            Order::Farewell(round) => self.tokens |= 1 << round,
        }
        Ok(())
    }

    fn answer<'a>(
        &self,
        origin: Rank,
        verdict: Verdict,
        data: Buffer<'a>,
    ) -> impl Future<Output = Result<()>> + use<'a> {
        let (answers, tag) = (&self.far.answers, verdict.tag());
        let send = (!answers.try_send_far(origin, tag, &data)).then(|| answers.outgoing(origin, tag, data));
        async { if let Some(send) = send { send?.await.map(drop) } else { Ok(()) } }
    }

    async fn access(&mut self, origin: Rank, access: Access, batch: &mut &[u8]) -> Result<()> {
        let deed = access.deed()?;
        match (deed, self.long_run(&access), access.fetches) {
            (Deed::Put, Some(view), 0) => {
                // SAFETY: it goes to the engine.
                let room = unsafe { view.as_buffer_mut() };
                return self.far.orders.incoming(origin, BODY_TAG, room)?.await.map(drop);
            }
            (Deed::Get, Some(view), 1) => {
                // SAFETY: it goes to the engine.
                let data = unsafe { view.as_buffer() };
                return self.answer(origin, Verdict::Done, data).await;
            }
            _ => {}
        }

        let (mut body, mut fetched) = (std::mem::take(&mut self.body), std::mem::take(&mut self.fetched));
        let operand_len = deed.operand_len(access.len);
        let len = access.runs_len.saturating_add(operand_len);
        let (runs, operand) = if access.is_inline(operand_len) {
            batch.split_off(..len).ok_or_else(garbled)?.split_at(access.runs_len)
        } else {
            let (runs, operand) = grown(&mut body, len)?.split_at_mut(access.runs_len);
            for room in [&mut *runs, &mut *operand].into_iter().filter(|room| !room.is_empty()) {
                self.far.orders.incoming(origin, BODY_TAG, BufferMut::bytes(room))?.await?;
            }
            (&*runs, &*operand)
        };
        let mut old = (access.fetches != 0).then(|| grown(&mut fetched, access.len)).transpose()?;
        let outcome = self.within(access.span, |site| {
            self.carry_out(site, &access, deed, [runs, operand], old.as_deref_mut())
        });
        match (outcome, old) {
            (Ok(_), Some(old)) => self.answer(origin, Verdict::Done, Buffer::bytes(old)).await?,
            (Ok(region), None) if access.asks_for_region != 0 => {
                self.answer(origin, Verdict::Done, Buffer::bytes(region.as_bytes())).await?;
            }
            (Ok(_), None) => {}
            (Err(verdict), None) if access.asks_for_region == 0 => {
                self.faults.entry(origin).or_insert((verdict, access.span));
            }
            (Err(verdict), _) => self.answer(origin, verdict, Buffer::empty()).await?,
        }
        (self.body, self.fetched) = (body, fetched);
        Ok(())
    }

    /// The bytes of an access that a message can take or fill where they are. A region's might be detached meanwhile.
    fn long_run(&self, access: &Access) -> Option<View<'_>> {
        let span = self.parts.own().mapped().slice(access.span.start, access.span.len)?;
        span.slice(access.offset, access.len).filter(|_| access.runs_len == 0 && access.len > INLINE_BYTES)
    }

    /// Runs `act` on a span, if this rank has it. Gives the region that it lies in.
    fn within(&self, span: Stretch, act: impl FnOnce(Site<'_>) -> Result<()>) -> Result<Stretch, Verdict> {
        let (part, position) = (self.parts.own(), span.start);
        let Some(attachments) = &self.attachments else {
            let site = part.site(position, span.len).ok_or(Verdict::Refused)?;
            return act(site).map(|()| span).map_err(|_| Verdict::Refused);
        };
        let pin = |len| attachments.pin(&self.parts, "an access", self.parts.rank(), position, len);
        let Ok((memory, pin)) = pin(span.len) else {
            return Err(if pin(1).is_ok() { Verdict::PastTheRegion } else { Verdict::InNoRegion });
        };
        act(Site { memory, part, position }).map_err(|_| Verdict::Refused)?;
        let (start, len) = pin.region();
        Ok(Stretch { start, len })
    }

    fn carry_out(
        &self,
        span: Site<'_>,
        access: &Access,
        deed: Deed,
        [runs, operand]: [&[u8]; 2],
        old: Option<&mut [u8]>,
    ) -> Result<()> {
        let Access { len, granule, .. } = *access;
        if len == 0 {
            return Ok(());
        }
        let scattered = (!runs.is_empty()).then(|| runs::decode(runs, len)).transpose()?;
        let (shape, site) = match &scattered {
            Some(layout) => {
                let bounds = layout.true_bounds();
                (Shape { count: 1, layout }, span.slice(bounds.start.cast_unsigned(), bounds.len()))
            }
            None => (Shape { count: len, layout: Primitive::Byte.layout() }, span.slice(access.offset, len)),
        };
        let target = Spread { site: site.ok_or_else(garbled)?, shape };
        let (values, fits) = match deed {
            Deed::Put | Deed::Get => return target.act(deed, (0, 1, shape.layout), operand, old),
            Deed::CompareAndSwap => (Primitive::Byte.into(), old.is_some() && scattered.is_none()),
            Deed::Accumulate(op) => {
                let values = access.values(op)?;
                let least = if op.is_commutative() { Operator::from(op).bind(&values)?.granule() } else { 1 };
                (values, granule.is_multiple_of(least) && len.is_multiple_of(least))
            }
        };
        if !(fits && (1..=len).contains(&granule)) {
            return Err(garbled());
        }
        target.act(deed, (0, granule, &values), operand, old)?;
        self.parts.notify(self.parts.rank(), span.part);
        Ok(())
    }
}

/// The first `len` bytes of a stage.
fn grown(stage: &mut Vec<u8>, len: usize) -> Result<&mut [u8]> {
    let more = len.saturating_sub(stage.len());
    stage
        .try_reserve_exact(more)
        .map_err(|_| crate::error!(NoMem, "cannot get {len} bytes for a transfer"))?;
    stage.resize(stage.len() + more, 0);
    Ok(&mut stage[..len])
}
