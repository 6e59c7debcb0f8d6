//! The handle on an open file, and all that a rank can ask or do without the others.

use std::fmt;
use std::future::ready;
use std::io::SeekFrom;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::exclusion::Exclusion;
use super::lane::Lane;
use super::mode::Mode;
use super::shared_pointer::SharedPointer;
use super::two_phase::Depot;
use super::view::{FILE_LIMIT, View, ViewPlan};
use crate::comm::Comm;
use crate::datatype::Layout;
use crate::error;
use crate::error::{Error, Handling, On, Origin, Result, Source, Subject};
use crate::group::Group;
use crate::ids::Rank;
use crate::info::{FileSettings, Hints, Info};
use crate::message::{Object, Pending, Procedure};
use crate::mutex::lock;
use crate::os::disk::{self, DiskFile};

/// The same error, naming the file once.
#[cold]
pub(super) fn explain(path: &Path, error: &Error) -> Error {
    let (prefix, message) = (format!("{path:?}: "), error.to_string());
    Error::new(error.class(), format_args!("{prefix}{}", message.strip_prefix(&prefix).unwrap_or(&message)))
}

/// A handle on a file that the ranks of a communicator have opened together. Clones are the same file.
///
/// Dropping the last waits for no rank, and does not bring the data to storage as [closing](super::Call::close) does.
/// Every error names the path.
#[derive(Clone)]
#[doc(alias = "MPI_File")]
pub struct File(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) comm: Comm,
    /// The ranks of each node.
    pub(super) nodes: Vec<Vec<Rank>>,
    pub(super) path: PathBuf,
    pub(super) mode: Mode,
    pub(super) disk: DiskFile,
    /// Whether each rank sees the others' locks.
    pub(super) has_locks: bool,
    /// Whether any rank of the job that may write the file sees them.
    pub(super) may_sieve_writes: bool,
    pub(super) exclusion: Exclusion,
    /// Whether this rank has changed the file since it last brought it to storage.
    pub(super) is_dirty: AtomicBool,
    /// The failures of started writes that the program has not been told of.
    pub(super) unheard: Mutex<Vec<Error>>,
    pub(super) cursor: Mutex<Cursor>,
    pub(super) shared_pointer: SharedPointer,
    pub(super) hints: Hints,
    pub(super) handling: Handling<File>,
    pub(super) buffers: Mutex<Buffers>,
    /// For independent operations, which must not wait behind one that waits for a peer.
    pub(super) own_lane: Lane,
    pub(super) collective_lane: Lane,
    /// What this rank is to delete in the end. The path is absolute, as the working directory may change.
    pub(super) doomed: Mutex<Option<PathBuf>>,
}

/// What collective calls set. An access keeps the state in which it was called.
#[derive(Clone)]
pub(super) struct State {
    pub(super) view: Arc<View>,
    pub(super) settings: FileSettings,
    pub(super) is_atomic: bool,
}

pub(super) struct Cursor {
    pub(super) state: Arc<State>,
    /// This rank's own pointer, in elements.
    pub(super) position: u64,
}

/// Memory that one access leaves to the next, since fresh pages cost more than the copies that use them.
#[derive(Default)]
pub(super) struct Buffers {
    pub(super) image: Vec<u8>,
    pub(super) depot: Depot,
}

impl Shared {
    pub(super) fn state(&self) -> Arc<State> {
        Arc::clone(&lock(&self.cursor).state)
    }

    /// Whether each write holds its range: see `exclusion`.
    pub(super) fn is_careful(&self, state: &State) -> bool {
        self.has_locks && (state.view.company.any_has_holes || state.is_atomic || !self.disk.is_readable)
    }

    /// The offset of the file's end, if a seek needs it.
    pub(super) fn end_for(&self, to: SeekFrom) -> Result<u64> {
        Ok(if let SeekFrom::End(_) = to { self.state().view.end_of(self.disk.size()?) } else { 0 })
    }

    pub(super) fn delete_if_doomed(&self) -> Result<()> {
        lock(&self.doomed).take().map_or(Ok(()), |path| disk::delete(&path))
    }
}

/// Where a seek leads a pointer that is at `current`.
pub(super) fn target(to: SeekFrom, current: u64, end: u64) -> Result<u64> {
    let target = match to {
        SeekFrom::Start(offset) => Some(offset),
        SeekFrom::Current(distance) => current.checked_add_signed(distance),
        SeekFrom::End(distance) => end.checked_add_signed(distance),
    };
    let outside = || error!(Arg, "a seek to {to:?} from offset {current} leads outside the view");
    target.filter(|&target| target <= FILE_LIMIT as u64).ok_or_else(outside)
}

impl Object for Shared {
    fn noun(&self) -> &'static str {
        "file"
    }

    fn name(&self) -> String {
        self.path.display().to_string()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // As operations that have failed and are dropped, which the engine reports when the rank finalizes.
        for error in lock(&self.unheard).drain(..) {
            drop(Procedure::new(ready(Err::<(), _>(error))).start());
        }
        // There is nobody to tell.
        _ = self.delete_if_doomed();
    }
}

impl File {
    /// Every error of an open file passes through here.
    pub(super) fn report<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| explain(&self.0.path, &error).on(self))
    }

    /// The path that this rank gave.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// How it was opened.
    #[doc(alias = "MPI_File_get_amode")]
    pub fn mode(&self) -> Mode {
        self.0.mode
    }

    /// The ranks that opened it.
    #[doc(alias = "MPI_File_get_group")]
    pub fn group(&self) -> &Group {
        self.0.comm.group()
    }

    /// The hints in use, with the path as `filename`.
    #[doc(alias = "MPI_File_get_info")]
    pub fn info(&self) -> Info {
        let mut info = self.0.hints.in_use(FileSettings::defaults());
        info.set("filename", self.0.path.to_string_lossy());
        info
    }

    /// Every hint that was given, whether or not it is in use.
    pub fn requested_info(&self) -> Info {
        self.0.hints.requested()
    }

    /// Whether each access is atomic.
    #[doc(alias = "MPI_File_get_atomicity")]
    pub fn is_atomic(&self) -> bool {
        self.0.state().is_atomic
    }

    /// This rank's view, with the displacement that it has got.
    #[doc(alias = "MPI_File_get_view")]
    pub fn view(&self) -> ViewPlan {
        let view = &self.0.state().view;
        ViewPlan { displacement: Some(view.displacement as u64), ..view.plan.clone() }
    }

    /// Its size in bytes.
    #[doc(alias = "MPI_File_get_size")]
    pub fn size(&self) -> Result<u64> {
        self.report(self.0.disk.size())
    }

    /// The extent that a type has in the view's representation.
    #[doc(alias = "MPI_File_get_type_extent")]
    pub fn type_extent(&self, layout: &Layout) -> Result<isize> {
        self.report(self.0.state().view.plan.representation.stored_type(layout).map(|stored| stored.extent()))
    }

    /// The byte of the file at which the element at `offset` starts.
    ///
    /// # Errors
    /// `Arg` if the view has no such element.
    #[doc(alias = "MPI_File_get_byte_offset")]
    pub fn byte_offset(&self, offset: u64) -> Result<u64> {
        let view = &self.0.state().view;
        self.report(view.range(offset, 1).map(|range| view.locate(range.start) as u64))
    }

    /// This rank's own pointer, in elements of the view.
    ///
    /// # Errors
    /// `UnsupportedOperation` in a sequential file, like the next two.
    #[doc(alias = "MPI_File_get_position")]
    pub fn position(&self) -> Result<u64> {
        self.report(self.0.mode.check_random("asking for a position").map(|()| lock(&self.0.cursor).position))
    }

    /// The shared pointer, in elements of the view.
    #[doc(alias = "MPI_File_get_position_shared")]
    pub fn shared_position(&self) -> Result<u64> {
        self.report(
            self.0.mode.check_random("asking for a position").and_then(|()| self.0.shared_pointer.get()),
        )
    }

    /// Moves this rank's own pointer, by elements of the view, and returns where it is then.
    ///
    /// # Errors
    /// Also `Arg` if that would be before the start.
    #[doc(alias = "MPI_File_seek")]
    pub fn seek(&self, to: SeekFrom) -> Result<u64> {
        self.report(self.0.mode.check_random("a seek").and_then(|()| {
            let (end, mut cursor) = (self.0.end_for(to)?, lock(&self.0.cursor));
            cursor.position = target(to, cursor.position, end)?;
            Ok(cursor.position)
        }))
    }

    /// Has the file's thread run a call that involves no other rank, after the independent accesses started so far.
    pub fn start<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let file = self.clone();
        self.0.own_lane.start(move || call(&file))
    }
}

impl Source for File {
    fn origin(&self) -> Origin {
        self.0.handling.origin()
    }
}

impl Subject for File {
    fn handling(&self) -> &Handling<Self> {
        &self.0.handling
    }

    fn downgrade(&self) -> impl Fn() -> Option<Self> + Send + Sync + 'static {
        let shared = Arc::downgrade(&self.0);
        move || shared.upgrade().map(Self)
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("File").field("path", &self.0.path).field("mode", &self.0.mode).finish_non_exhaustive()
    }
}
