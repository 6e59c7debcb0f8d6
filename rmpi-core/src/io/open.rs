//! Opening a file, which succeeds on all ranks or on none, and deleting one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::call::{agree_on_hints, take_hints};
use super::exclusion::PROBE;
use super::file::{Cursor, File, Shared, State, explain};
use super::lane::Lane;
use super::meeting::{Meeting, Purpose};
use super::mode::Mode;
use super::shared_pointer::SharedPointer;
use super::view::{View, ViewPlan};
use crate::comm::{Comm, digest};
use crate::datatype::Layout;
use crate::error::{ErrorClass, Result};
use crate::ids::{Peer, Rank};
use crate::info::{FileSettings, Info};
use crate::message::{ContextId, Pending};
use crate::os::disk::{self, DiskFile, Hold};
use crate::{ensure, error};

/// Deletes a file. It involves no other rank. Those that have the file open can go on using it, if the file system
/// allows that.
///
/// # Errors
/// `NoSuchFile`, `Access` or whatever else the system reports.
#[doc(alias = "MPI_File_delete")]
pub fn delete(path: &Path) -> Result<()> {
    disk::delete(path).map_err(|error| explain(path, &error))
}

/// [`delete`] on another thread. MPI must have been initialized.
pub fn start_delete(path: PathBuf) -> Pending<()> {
    Lane::default().start(move || delete(&path))
}

/// The call that opens a file. It has its place among the communicator's collectives.
#[must_use = "other ranks wait for this call"]
pub struct Opening {
    meeting: Option<Meeting>,
    path: PathBuf,
    mode: Mode,
    view: ViewPlan,
    info: Info,
}

impl Opening {
    /// Each rank's path must name the same file. Its first view is the whole file, as native `element`s.
    #[track_caller]
    pub fn new(comm: &Comm, path: &Path, mode: Mode, element: &Layout, info: &Info) -> Self {
        // A closure would be the caller.
        let meeting = if comm.is_inter() { None } else { Some(Meeting::new(comm, Purpose::Open)) };
        Self { meeting, path: path.to_owned(), mode, view: ViewPlan::of(element), info: info.clone() }
    }

    /// Opens the file.
    ///
    /// # Errors
    /// On every rank: `Amode` for flags that do not go together, `InfoValue` for an invalid hint, `NotSame` if the
    /// ranks' modes, elements or hints differ, `Comm` for an intercommunicator, or what the system reports to any.
    #[doc(alias = "MPI_File_open")]
    pub fn wait(self) -> Result<File> {
        let path = self.path.clone();
        self.open().map_err(|error| explain(&path, &error))
    }

    /// [`wait`](Self::wait) on another thread.
    pub fn start(self) -> Pending<File> {
        Lane::default().start(move || self.wait())
    }

    fn open(self) -> Result<File> {
        let Self { meeting, path, mode, view, info } = self;
        let mut parent = meeting.ok_or_else(|| error!(Comm, "an intercommunicator cannot open a file"))?;
        let view = mode.check().and_then(|()| View::new(view, mode));
        let (id, unit) = (parent.comm.engine().new_context_id().0, view.as_ref().map_or(0, |view| view.unit));
        let (view, [ids, modes, units]) = parent.vote(view, [id, digest(mode), unit as u64])?;
        modes.check_alike("mode")?;
        units.check_alike("size of element")?;
        let settings = agree_on_hints(&mut parent, &FileSettings::default(), &info)?;
        let comm = Comm::new(ContextId(ids.least), parent.comm.group().clone());
        drop(parent);

        let shared_pointer = SharedPointer::new(&comm);
        let mut meeting = Meeting::new(&comm, Purpose::Open);
        let doomed = (mode.delete_on_close && meeting.is_root()).then(|| std::path::absolute(&path));
        let (disk, has_locks) = open_everywhere(&mut meeting, &path, mode, settings.file_perm)?;
        let mut position = 0;
        if mode.truncate || mode.append {
            position = meeting.delegate(|| {
                if mode.truncate && disk.size()? > 0 {
                    disk.set_size(0)?;
                }
                shared_pointer.set(view.end_of(disk.size()?))
            })?;
        }

        let (member, mut nodes) = (comm.engine().member(), BTreeMap::<_, Vec<_>>::new());
        for (rank, peer) in comm.group().peers().enumerate() {
            nodes.entry(member.node_of(peer)).or_default().push(Rank::at(rank));
        }
        // Some file systems have locks that hold only within a node. Another node may open the file by itself.
        let all_nodes: BTreeSet<_> =
            (0..member.size() as u32).map(|peer| member.node_of(Peer(peer))).collect();
        let mut nodes: Vec<_> = nodes.into_values().collect();
        // The nodes of other jobs have different numbers in each process.
        nodes.sort_unstable();
        let state = Arc::new(State { view: Arc::new(view), settings, is_atomic: false });
        let file = Shared {
            may_sieve_writes: has_locks && (mode.unique || nodes.len() >= all_nodes.len()),
            nodes,
            comm,
            path,
            mode,
            disk,
            has_locks,
            exclusion: Default::default(),
            is_dirty: (mode.truncate && meeting.is_root()).into(),
            unheard: Mutex::default(),
            cursor: Mutex::new(Cursor { state, position }),
            shared_pointer,
            hints: Default::default(),
            handling: Default::default(),
            buffers: Default::default(),
            own_lane: Lane::default(),
            collective_lane: Lane::default(),
            doomed: Mutex::new(doomed.and_then(Result::ok)),
        };
        take_hints(&file, info, mode.create || mode.create_new);
        let file = Arc::new(file);
        file.comm.belongs_to(Arc::downgrade(&file));
        Ok(File(file))
    }
}

/// Rank 0 goes first, as it may create the file. Also finds out whether the ranks see each other's locks.
fn open_everywhere(
    meeting: &mut Meeting,
    path: &Path,
    mode: Mode,
    permissions: u32,
) -> Result<(DiskFile, bool)> {
    let Mode { read, write, create, create_new, .. } = mode;
    let how = disk::Opening { read, write, create, create_new, permissions };
    let first = meeting.is_root().then(|| open_here(path, how, mode)).transpose();
    let first = first.map(|first| {
        first.map(|disk| {
            let hold = if disk.is_readable { Hold::Shared } else { Hold::Exclusive };
            let is_seen = write && !disk.is_stream && disk.try_hold(&PROBE, hold) == Ok(true);
            (disk, is_seen)
        })
    });
    let own = meeting.agree(first)?.map_or_else(
        || {
            let disk = open_here(path, disk::Opening { create: false, create_new: false, ..how }, mode)?;
            let is_seen = write && disk.is_held_elsewhere(&PROBE) == Ok(true);
            Ok((disk, is_seen))
        },
        Ok,
    );
    let is_seen = matches!(own, Ok((_, true)));
    let ((disk, _), [seen]) = meeting.vote(own, [is_seen.into()])?;
    if is_seen && meeting.is_root() {
        // If it stays it is in nobody's way.
        _ = disk.hold(&PROBE, Hold::Nothing);
    }
    Ok((disk, seen.least == 1))
}

fn open_here(path: &Path, how: disk::Opening, mode: Mode) -> Result<DiskFile> {
    // Sieving and shared locks need to read, even in a file that the program only writes.
    let disk = match DiskFile::open(path, disk::Opening { read: how.read || !mode.sequential, ..how }) {
        Err(error) if error.class() == ErrorClass::Access && !how.read => DiskFile::open(path, how)?,
        opened => opened?,
    };
    ensure!(mode.sequential || !disk.is_stream, Amode, "a pipe or a terminal must be opened as sequential");
    Ok(disk)
}
