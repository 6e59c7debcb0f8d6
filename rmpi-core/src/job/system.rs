//! A job that the system MPI runs: starting it, finding the node's ranks, and ending it.
//!
//! Invariants:
//! - **Any thread**: the system MPI is at the level `MPI_THREAD_MULTIPLE`, so its handles work on every thread.
//! - **Alive**: it is initialized from when a [`System`] is made until that is released. Finalizing it sooner ends
//!   the job.
//! - **Fatal**: its errors on our communicators end the job, so a call that returns has succeeded.
#![expect(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io::{self, Write};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::{env, fmt, ptr};

use mpi::Threading;
use mpi::environment::{Universe, threading_support};
use mpi::ffi;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;

use super::nodes::{self, Nodes};
use super::roster::Roster;
use super::{Failure, foreign};
use crate::error::Result;
use crate::ids::{Node, Seat};
use crate::mutex::lock;
use crate::os::cores::{Cores, MAX_CORES};
use crate::os::handover::{Connection, Counter};
use crate::os::memory::SharedFile;
use crate::{ensure, error};

/// Whether rmpi may still call the system MPI.
static IN_USE: AtomicBool = AtomicBool::new(false);

/// rmpi's last chance to finalize, when the program finalizes the system MPI.
static LAST_CHANCE: OnceLock<extern "C" fn()> = OnceLock::new();

/// rmpi's hold on the system MPI.
pub(crate) struct System {
    /// Our duplicate of the communicator that is rmpi's world. It goes with the system MPI.
    world: ManuallyDrop<SimpleCommunicator>,
    /// Present if we initialized the system MPI, and have yet to finalize it.
    universe: Mutex<Option<Universe>>,
    program: (usize, usize),
}

// SAFETY: Any thread.
unsafe impl Send for System {}
// SAFETY: Any thread.
unsafe impl Sync for System {}

impl System {
    /// Takes all ranks of the system MPI, and initializes that unless the program has.
    pub(super) fn start() -> Result<Self> {
        // SAFETY: the standard library locks the environment against Rust code. C code that reads it on another thread
        // would race with `MPI_Init` just the same, which sets variables too.
        unsafe { env::set_var(foreign::TAKEN, foreign::identity()) };
        let universe = mpi::initialize_with_threading(Threading::Multiple).map(|(universe, _)| universe);
        // Finalizing after an error could wait for ranks that have had none.
        let universe = ManuallyDrop::new(universe);
        let system = Self::on(&SimpleCommunicator::world())?;
        let size = SimpleCommunicator::world().size() as usize;
        if let Some((announced, name)) = foreign::announced_size() {
            ensure!(
                size > 1 || announced == 1,
                Spawn,
                "{name} says that {announced} processes were started, but the system MPI finds only this one: use \
                 the mpiexec of the MPI that the program was built with, or give srun the --mpi option that it needs"
            );
        }
        Ok(Self { universe: Mutex::new(ManuallyDrop::into_inner(universe)), ..system })
    }

    /// Takes the ranks of a communicator of the program's. Collective over that.
    pub(crate) fn on(comm: &impl Communicator) -> Result<Self> {
        ensure!(mpi::is_initialized() && !mpi::is_finalized(), Other, "the system MPI is not running");
        let level = threading_support();
        ensure!(
            level == Threading::Multiple,
            Other,
            "rmpi needs the system MPI at the thread level MPI_THREAD_MULTIPLE, but that runs at {level:?}"
        );
        ensure!(!comm.test_inter(), Comm, "rmpi's world cannot be an intercommunicator");
        let world = comm.duplicate();
        let mut key = MaybeUninit::uninit();
        IN_USE.store(true, Ordering::Relaxed);
        // SAFETY: the handles are live (Alive), the second call sets `key`, and the callbacks have MPI's signatures.
        unsafe {
            ffi::MPI_Comm_set_errhandler(world.as_raw(), ffi::RSMPI_ERRORS_ARE_FATAL);
            ffi::MPI_Comm_create_keyval(
                Some(never_copy),
                Some(on_finalize),
                key.as_mut_ptr(),
                ptr::null_mut(),
            );
            ffi::MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key.assume_init(), ptr::null_mut());
            ffi::MPI_Comm_free_keyval(key.as_mut_ptr());
        }
        let own = app_number();
        let alike = gather(&world, own).into_iter().filter(|&program| program == own).count();
        let program = (own, alike);
        Ok(Self { world: ManuallyDrop::new(world), universe: Mutex::new(None), program })
    }

    /// The system MPI's communicator of rmpi's world.
    pub(crate) fn world(&self) -> &SimpleCommunicator {
        &self.world
    }

    /// Finds the ranks of this node, and shares one roster with them. Collective.
    pub(super) fn find_seat(&self) -> Result<(Roster, Seat, Nodes)> {
        let (pretence, rank) = (nodes::pretence()?, self.world.rank());
        let pretended = pretence[rank as usize % pretence.len()];
        let color = pretence.iter().position(|&node| node == pretended).expect("it is in the list");
        let machine = self.world.split_shared(rank);
        let node = machine.split_by_color(Color::with_value(color as c_int)).expect("a color is given");
        // A node is named for its first rank.
        let mut first = rank as u32;
        node.process_at_rank(0).broadcast_into(&mut first);
        let nodes = Nodes::new(gather(&self.world, first).into_iter().map(Node), |node| node == Node(first));
        Ok((share_roster(&node)?, Seat(node.rank() as u32), nodes))
    }

    /// The place of this rank's program among the launcher's, and how many ranks run it.
    pub(super) fn program(&self) -> (usize, usize) {
        self.program
    }

    /// Prints the failure, and ends every rank on every node.
    pub(super) fn fail(&self, failure: &Failure) -> ! {
        failure.print();
        abort(failure.status())
    }

    /// Has `hook` called if the program finalizes the system MPI before we have released it.
    pub(crate) fn before_finalizing(&self, hook: extern "C" fn()) {
        LAST_CHANCE.get_or_init(|| hook);
    }

    /// Stops using the system MPI, and finalizes it if we initialized it. Collective.
    pub(crate) fn release(&self) {
        IN_USE.store(false, Ordering::Relaxed);
        *lock(&self.universe) = None;
    }
}

impl fmt::Debug for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("System").finish_non_exhaustive()
    }
}

/// The `mpi` crate tells this only to the holder of its `Universe`.
fn app_number() -> usize {
    let (mut number, mut is_set) = (ptr::null::<c_int>(), 0);
    // SAFETY: the value of this attribute is the address of a lasting `int`; Alive.
    unsafe {
        ffi::MPI_Comm_get_attr(
            ffi::RSMPI_COMM_WORLD,
            ffi::MPI_APPNUM as c_int,
            (&raw mut number).cast(),
            &mut is_set,
        );
        if is_set == 0 { 0 } else { usize::try_from(*number).unwrap_or(0) }
    }
}

fn gather<T: Equivalence + Copy>(comm: &SimpleCommunicator, own: T) -> Vec<T> {
    let mut all = vec![own; comm.size() as usize];
    comm.all_gather_into(&own, &mut all[..]);
    all
}

/// The node's first rank makes the roster, and hands its file to the others.
fn share_roster(node: &SimpleCommunicator) -> Result<Roster> {
    let (size, cores) = (node.size() as usize, count_cores(node));
    let first = node.process_at_rank(0);
    let failed =
        |cause: io::Error| error!(Spawn, "cannot share memory with this node's other ranks: {cause}");
    if node.rank() > 0 {
        let mut name = 0u64;
        first.broadcast_into(&mut name);
        let file = Connection::to(name).and_then(|connection| connection.receive()).map_err(failed)?;
        return Roster::open(SharedFile::from(file), size);
    }
    let (roster, counter) = (Roster::create(size, cores)?, Counter::open().map_err(failed)?);
    first.broadcast_into(&mut { counter.name });
    (1..size).try_for_each(|_| counter.accept()?.send(roster.file().as_fd())).map_err(failed)?;
    Ok(roster)
}

/// How many cores the node's ranks may use between them. A launcher often binds each to its own.
fn count_cores(node: &SimpleCommunicator) -> usize {
    let (mut own, mut all) = ([0u8; MAX_CORES], [0u8; MAX_CORES]);
    match Cores::allowed() {
        Some(cores) => cores.starting_at(0).for_each(|core| own[core] = 1),
        None => own.fill(1),
    }
    node.all_reduce_into(&own[..], &mut all[..], mpi::collective::SystemOperation::bitwise_or());
    all.into_iter().map(usize::from).sum()
}

fn abort(status: u8) -> ! {
    if !mpi::is_finalized() {
        let _ = io::stdout().flush();
        // Some MPIs end only the ranks of the communicator that is named.
        SimpleCommunicator::world().abort(status.into());
    }
    std::process::exit(status.into())
}

/// MPI deletes the attributes of `MPI_COMM_SELF` before it finalizes anything else (Alive).
unsafe extern "C" fn on_finalize(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    if let Some(hook) = LAST_CHANCE.get().filter(|_| IN_USE.load(Ordering::Relaxed)) {
        hook();
    }
    if IN_USE.load(Ordering::Relaxed) {
        eprintln!(
            "rmpi: the program finalizes the system MPI while rmpi still runs on it: finalize rmpi first"
        );
        abort(1);
    }
    ffi::MPI_SUCCESS as c_int
}

unsafe extern "C" fn never_copy(
    _: ffi::MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copies: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes the address of its flag.
    unsafe { copies.write(0) };
    ffi::MPI_SUCCESS as c_int
}
