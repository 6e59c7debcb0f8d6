//! Making a window, which succeeds on all ranks or on none.
//!
//! The ranks exchange their offers, the first rank of each node makes one lease for it and names that, each rank
//! prepares its own part, and they tell each other whether that worked. Only this crate's collectives match these, so
//! what arrives is what this code sent on another rank.
#![expect(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};

use zerocopy::IntoBytes;

use super::dynamic::Attachments;
use super::far::Far;
use super::hints::{Outcome, Wishes};
use super::memory::{InPlace, Share, check_alignment};
use super::moved::{Adoption, Moved};
use super::offer::{self, Arrangement, Berth, Constructor, Element, Offer, gather};
use super::part::{Blueprint, Location, Parts};
use super::window::Window;
use super::{PIECE_BYTES, pieces, spare};
use crate::collective::{Collective, Team, Turn};
use crate::comm::Comm;
use crate::datatype::{BufferMut, Datatype};
use crate::error::Result;
use crate::heap::{Extent, Lease, MAX_BYTES};
use crate::ids::Rank;
use crate::info::Info;
use crate::job::Member;
use crate::message::{ContextId, Procedure};
use crate::os::foreign::{Foreign, admit_siblings};
use crate::os::memory::page_size;
use crate::{ensure, error};

/// Where a rank's part comes from. All ranks choose the same kind.
pub enum Backing {
    /// This many new bytes, which are zero.
    #[doc(alias = "MPI_Win_allocate")]
    Allocate(usize),
    /// The same, right after those of the rank before, unless a hint allows gaps.
    #[doc(alias = "MPI_Win_allocate_shared")]
    Shared(usize),
    /// A vector, which is copied unless it lies in the shared heap.
    #[doc(alias = "MPI_Win_create")]
    Moved(Moved),
    /// A range of shared memory, over which other windows may lie too.
    Over(Share),
    /// Private memory, where it is.
    InPlace(InPlace),
    /// Nothing: [`Region`](super::Region)s are attached later.
    #[doc(alias = "MPI_Win_create_dynamic")]
    Dynamic,
}

/// One rank's arguments for a new window.
pub struct Plan {
    /// Its memory.
    pub backing: Backing,
    /// The bytes that one step of a displacement into it counts. A dynamic window ignores it.
    pub unit: usize,
    /// What the memory consists of, which must be dense. Give bytes for memory that has no one type.
    pub element: Datatype,
    /// The alignment of an element.
    pub align: usize,
    /// Hints.
    pub info: Info,
}

impl Plan {
    fn constructor(&self) -> Constructor {
        match self.backing {
            Backing::Allocate(_) => Constructor::Allocate,
            Backing::Shared(_) => Constructor::Shared,
            Backing::Moved(_) => Constructor::Moved,
            Backing::Over(_) => Constructor::Over,
            Backing::InPlace(_) => Constructor::InPlace,
            Backing::Dynamic => Constructor::Dynamic,
        }
    }

    /// A vector that can stay where it is leaves its `adoption`.
    fn offer(&self, member: &'static Member, adoption: &mut Option<Adoption>) -> Result<Offer> {
        let (layout, unit) = (&*self.element, self.unit);
        ensure!(layout.size() > 0, Type, "a window cannot consist of {layout}, which has no bytes");
        ensure!(unit > 0, Disp, "a window's displacement unit must be at least 1");
        check_alignment(self.align)?;
        let signature = layout.signature(1).to_bits();
        let mut offer = Offer {
            unit,
            element: Element { size: layout.size(), align: self.align as u32, signature },
            wishes: Wishes::of(&self.info)?,
            constructor: self.constructor() as u32,
            ..Offer::default()
        };
        match &self.backing {
            Backing::Allocate(size) | Backing::Shared(size) => offer.size = *size,
            Backing::Moved(data) => {
                offer.size = data.with_view(|view| view.len());
                *adoption = data.adopt(member, offer.wishes.alignment().max(1))?;
                if let Some(Adoption { token, offset, .. }) = adoption {
                    (offer.extent, offer.start) = (token.extent(), *offset as usize);
                }
            }
            Backing::Over(Share(share)) => {
                let (lease, range) = share.as_ref().map_err(Clone::clone)?;
                (offer.extent, offer.start, offer.size) = (lease.extent(), range.start, range.len());
            }
            Backing::InPlace(InPlace { address, len }) => {
                (offer.process, offer.start, offer.size) = (admit_siblings(), *address, *len);
            }
            Backing::Dynamic => offer.unit = 1,
        }
        let size = offer.size;
        ensure!(size <= MAX_BYTES, NoMem, "a window's part cannot have {size} bytes or more");
        ensure!(size.is_multiple_of(layout.size()), Size, "{size} bytes are no whole number of {layout}");
        Ok(offer)
    }
}

impl Window {
    /// Makes a window of the ranks of `comm`, which need not outlive it. Collective.
    ///
    /// # Errors
    /// On every rank, if on any of them
    /// - `NoMem`: the memory cannot be had;
    /// - `Type`, `RmaFlavor`: the element or the kind of backing differs from another rank's;
    /// - `InfoValue`, `Size`, `Disp`: a hint is invalid or broken, or a size or unit is;
    /// - `RmaShared`: it is to be shared, and the ranks are not on one node;
    /// - `Comm`: the communicator joins two groups.
    ///
    /// Ranks whose own arguments were valid get `Arg`.
    pub fn create(
        comm: &Comm,
        plan: Plan,
    ) -> Procedure<impl Future<Output = Result<Arc<Self>>> + Send + use<>> {
        let (comm, turn) = (comm.clone(), (!comm.is_inter()).then(|| comm.team().turn()));
        Procedure::new(async move {
            let mut turn =
                turn.ok_or_else(|| error!(Comm, "a window cannot be made of an intercommunicator"))?;
            // If the ranks lose step, others may still join a buffer that we offered. So it must stay taken.
            let pledge = ManuallyDrop::new(if let Backing::Over(share) = &plan.backing {
                Some(share.clone())
            } else {
                None
            });
            let outcome = agree(&comm, &mut turn, &plan).await;
            if outcome.is_ok() {
                drop(ManuallyDrop::into_inner(pledge));
            }
            outcome?
        })
    }
}

/// The outer error says that the ranks may have lost step, and the inner one that all have given up together.
async fn agree(comm: &Comm, turn: &mut Turn, plan: &Plan) -> Result<Result<Arc<Window>>> {
    let adoption = &mut None;
    let (engine, offer) = (comm.engine(), plan.offer(comm.engine().member(), adoption));
    let refusal = Offer { wishes: Wishes::INVALID, ..Offer::default() };
    let near: Vec<bool> = comm.group().peers().map(|peer| engine.member().is_near(peer)).collect();
    let stranger = near.iter().position(|near| !near);
    let spare = spare::take(near.iter().filter(|near| **near).count());
    let spared = spare.as_deref().map(Lease::extent).unwrap_or_default();
    let ours = Offer { id: engine.new_context_id().0, spare: spared, ..offer.clone().unwrap_or(refusal) };
    let offers = gather(turn, comm.size(), ours).await?;
    if let Err(error) = offer.and_then(|_| offer::check(&offers)) {
        return Ok(Err(error));
    }
    if let Some(rank) = stranger.filter(|_| plan.constructor() == Constructor::Shared) {
        return Ok(Err(error!(
            RmaShared,
            "a window cannot be shared with rank {rank}, which is on another node"
        )));
    }

    let arrangement = Arrangement::of(plan.constructor(), &offers, &near);
    let root = Rank::at(near.iter().position(|near| *near).expect("a rank is on its own node"));
    let spare = spare.filter(|_| {
        arrangement.as_ref().is_ok_and(|arrangement| spared.len() >= arrangement.len)
            && offers.iter().zip(&near).all(|(offer, near)| !near || offer.spare == spared)
    });
    let made = (comm.rank() == root).then(|| {
        let &Arrangement { len, committed, .. } = arrangement.as_ref().map_err(Clone::clone)?;
        let Some(spare) = &spare else { return Lease::create(engine.member(), len, committed).map(Arc::new) };
        let (mapping, start) = spare.mapping();
        // SAFETY: every holder has let go of the old window, and waits to be told the extent.
        unsafe { mapping.bytes(start, len).write_bytes(0, len) };
        Ok(Arc::clone(spare))
    });
    let mut extent =
        made.as_ref().and_then(|made| made.as_deref().ok()).map(Lease::extent).unwrap_or_default();
    if stranger.is_some() {
        extent = gather(turn, comm.size(), extent).await?[root.index()];
    } else {
        turn.perform(Collective::Broadcast { root, buffer: BufferMut::bytes(extent.as_mut_bytes()) }).await?;
    }
    // The maker's lease must last until all have joined, whatever becomes of its window.
    let lease = made.or(spare.map(Ok)).unwrap_or_else(|| join(comm, root, extent).map(Arc::new));
    let window = match (&arrangement, &lease) {
        (Ok(arrangement), Ok(lease)) => {
            build(comm, (plan, adoption), &offers, arrangement, Arc::clone(lease)).await
        }
        (Err(error), _) | (_, Err(error)) => Err(error.clone()),
    };

    let failures = gather(turn, comm.size(), u8::from(window.is_err())).await?;
    let window = window.and_then(|window| match failures.iter().position(|&failed| failed != 0) {
        Some(rank) => Err(error!(NoMem, "rank {rank} cannot get or reach the window's memory")),
        None => Ok(window),
    });
    Ok(window.inspect(|window| {
        window.parts.lease().note_all_joined();
        window.start_porter();
    }))
}

fn join(comm: &Comm, maker: Rank, extent: Extent) -> Result<Lease> {
    ensure!(extent != Extent::default(), NoMem, "rank {maker} cannot get the window's memory");
    Lease::join(comm.engine().member(), extent)
}

async fn build(
    comm: &Comm,
    (plan, adoption): (&Plan, &Option<Adoption>),
    offers: &[Offer],
    arrangement: &Arrangement,
    lease: Arc<Lease>,
) -> Result<Arc<Window>> {
    let (engine, own, constructor) = (comm.engine(), comm.rank().index(), plan.constructor());
    let (ours, data) = (offers[own], arrangement.berths[own].map_or(0, |berth| berth.data));
    let context = comm.with_id(ContextId(offers[0].id));
    if arrangement.committed < arrangement.len && !ours.is_adopted() {
        for piece in pieces(0..ours.size, 4 * PIECE_BYTES) {
            if piece.start > 0 {
                engine.pause().await;
            }
            lease.commit(data + piece.start, piece.len())?;
        }
    }

    let blueprint = |(index, (offer, berth)): (usize, (&Offer, &Option<Berth>))| {
        let locate = |berth: Berth| match constructor {
            Constructor::Over if offer.size > 0 => {
                Ok(Location::Leased(Lease::join(engine.member(), offer.extent)?, offer.start))
            }
            _ if offer.is_adopted() => {
                adopt(engine.member(), offer, adoption.as_ref().filter(|_| index == own))
            }
            Constructor::InPlace if offer.size > 0 => expose(offer, index == own),
            _ => Ok(Location::Within(berth.data)),
        };
        Ok(Blueprint {
            home: berth.zip(berth.map(locate).transpose()?),
            no_locks: offer.wishes.no_locks() == Some(true),
            size: offer.size,
            unit: offer.unit,
        })
    };
    let parts = {
        let blueprints =
            offers.iter().zip(&arrangement.berths).enumerate().map(blueprint).collect::<Result<_>>()?;
        // SAFETY: all ranks derive the same from the offers. Only the own part is touched before all have committed.
        unsafe { Parts::new(context.with_id(context.id()), lease, ours.wishes.stripe_width(), blueprints) }
    };
    let vector = if let Backing::Moved(vector) = &plan.backing { Some(vector) } else { None };
    if let Some(vector) = vector.filter(|_| !ours.is_adopted()) {
        for piece in pieces(0..ours.size, PIECE_BYTES) {
            if piece.start > 0 {
                engine.pause().await;
            }
            let room = parts[own].mapped().slice(piece.start, piece.len()).expect("a piece is inside");
            vector
                .with_view(|data| data.slice(piece.start, piece.len()).map(|data| room.copy_from(data)))
                .ok_or_else(|| error!(Size, "the data of a new window has been taken away"))?;
        }
    }

    let window = Arc::new_cyclic(|this| Window {
        attachments: (constructor == Constructor::Dynamic).then(|| Arc::new(Attachments::new(offers.len()))),
        far: parts.iter().any(|part| part.is_far).then(|| Arc::new(Far::new(&context))),
        parts,
        adopted: vector.filter(|_| ours.is_adopted()).cloned(),
        state: Default::default(),
        team: Team::new(&context),
        context,
        constructor,
        element: plan.element.clone(),
        hints: Default::default(),
        attributes: Default::default(),
        handling: Default::default(),
        name: Mutex::default(),
        this: this.clone(),
    });
    window.context.belongs_to(Arc::downgrade(&window));
    window.take_hints(
        plan.info.clone(),
        Some(Outcome { wishes: ours.wishes, contiguous: arrangement.contiguous }),
    );
    Ok(window)
}

/// The place of a vector that stays where it is, which is this rank's if that has its `adoption`.
fn adopt(member: &'static Member, offer: &Offer, adoption: Option<&Adoption>) -> Result<Location> {
    let token = Lease::join(member, offer.extent)?;
    if let Some(first) = adoption.and_then(|adoption| NonNull::new(adoption.bytes.as_ptr())) {
        return Ok(Location::Adopted(token, first, None));
    }
    let skip = offer.start % page_size();
    let mapping = member.file().map_sparse((offer.start - skip) as u64, skip + offer.size)?;
    Ok(Location::Adopted(token, mapping.bytes(skip, offer.size), Some(mapping)))
}

fn expose(offer: &Offer, is_own: bool) -> Result<Location> {
    if is_own {
        let base = NonNull::new(ptr::with_exposed_provenance_mut(offer.start));
        return base.map(Location::Private).ok_or_else(|| error!(Buffer, "a window cannot lie at address 0"));
    }
    // SAFETY: the offer came from an `InPlace`, whose maker has promised that.
    let memory = unsafe { Foreign::new(offer.process, offer.start, offer.size) };
    // A kernel that forbids this says so now, and not in the first transfer.
    memory.read_all(&mut [0])?;
    Ok(Location::Foreign(memory))
}
