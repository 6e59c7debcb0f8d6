//! The collective calls on a file that move no data.
//!
//! Each begins with a vote, after which no rank has an earlier access under way, and ends with another.

use std::io::SeekFrom;
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::exclusion::PROBE;
use super::file::{File, Shared, State, target};
use super::lane::Mark;
use super::meeting::{Meeting, Purpose};
use super::view::{Company, FILE_LIMIT, View, ViewPlan};
use crate::comm::digest;
use crate::ensure;
use crate::error::Result;
use crate::info::{AccessStyle, FileSettings, Info};
use crate::message::Pending;
use crate::mutex::lock;
use crate::os::disk::{Advice, DiskFile, Hold};

/// A place among a file's collectives, for one of the calls below. Each first waits for the accesses that any rank
/// has started before it, and fails on all ranks or on none: with `NotSame` if arguments differ that must not.
#[must_use = "other ranks wait for this call"]
pub struct Call {
    file: File,
    meeting: Meeting,
    /// A started collective gives up its turn before it has noted its failure, so its lane is marked too.
    earlier: [Mark; 2],
}

impl File {
    /// Takes the next place among this file's collectives.
    #[track_caller]
    pub fn call(&self) -> Call {
        Call {
            file: self.clone(),
            meeting: Meeting::new(&self.0.comm, Purpose::Sync),
            earlier: [self.0.own_lane.mark(), self.0.collective_lane.mark()],
        }
    }
}

impl Call {
    /// Has the file's thread make the call.
    pub fn start<T: Send + 'static>(
        self,
        call: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.file.clone().0.collective_lane.start(move || call(self))
    }

    fn make<T>(self, purpose: Purpose, call: impl FnOnce(&Shared, &mut Meeting) -> Result<T>) -> Result<T> {
        self.earlier.iter().for_each(Mark::wait);
        self.file.report(call(&self.file.0, &mut self.meeting.dedicated_to(purpose)))
    }

    /// Brings all ranks' writes to storage, and makes them visible to all.
    ///
    /// # Errors
    /// Also that of a started write whose outcome nobody has taken.
    #[doc(alias = "MPI_File_sync")]
    pub fn sync(self) -> Result<()> {
        self.make(Purpose::Sync, |file, meeting| {
            sync(file, meeting)?;
            // Taking a lock makes a client of NFS forget what it has cached.
            if file.nodes.len() > 1 && file.disk.try_hold(&PROBE, Hold::Shared) == Ok(true) {
                _ = file.disk.hold(&PROBE, Hold::Nothing);
            }
            Ok(())
        })
    }

    /// Does what [`sync`](Self::sync) does, or deletes the file if its mode says so. Drop the handles afterwards.
    #[doc(alias = "MPI_File_close")]
    pub fn close(self) -> Result<()> {
        self.make(Purpose::Close, |file, meeting| {
            if !file.mode.delete_on_close {
                return sync(file, meeting);
            }
            meeting.agree(Ok(()))?;
            meeting.agree(file.delete_if_doomed())
        })
    }

    /// Cuts the file off at `size` bytes, or extends it with zeros. The pointers stay where they are.
    ///
    /// # Errors
    /// `ReadOnly`, `UnsupportedOperation` in a sequential file, or what the system reports.
    #[doc(alias = "MPI_File_set_size")]
    pub fn set_size(self, size: u64) -> Result<()> {
        self.resize(Purpose::SetSize, size, DiskFile::set_size)
    }

    /// Gives storage to the first `size` bytes, which extends a shorter file. Fails like [`set_size`](Self::set_size).
    #[doc(alias = "MPI_File_preallocate")]
    pub fn preallocate(self, size: u64) -> Result<()> {
        self.resize(Purpose::Preallocate, size, DiskFile::allocate)
    }

    fn resize(self, purpose: Purpose, size: u64, resize: fn(&DiskFile, u64) -> Result<()>) -> Result<()> {
        self.make(purpose, |file, meeting| {
            let allowed = file.mode.check_writable().and(file.mode.check_random("changing the size"));
            meeting.vote(allowed, [size])?.1[0].check_alike("size")?;
            ensure!(size <= FILE_LIMIT as u64, Arg, "no file can have {size} bytes");
            let resize = || {
                file.is_dirty.store(true, Ordering::Relaxed);
                resize(&file.disk, size).map(|()| size)
            };
            meeting.delegate(resize).map(drop)
        })
    }

    /// Adds hints, or replaces their values.
    ///
    /// # Errors
    /// `InfoValue` if a known key has an invalid value. Nothing has changed then.
    #[doc(alias = "MPI_File_set_info")]
    pub fn set_info(self, info: &Info) -> Result<()> {
        self.make(Purpose::SetInfo, |file, meeting| {
            let old = file.state();
            let settings = agree_on_hints(meeting, &old.settings, info)?;
            enter(file, State { settings, ..State::clone(&old) });
            take_hints(file, info.clone(), false);
            Ok(())
        })
    }

    /// Says whether each access is to be atomic: no rank then sees, or leaves, a mixture of two that overlap.
    ///
    /// # Errors
    /// `UnsupportedOperation` if that needs locks which the file system lacks.
    #[doc(alias = "MPI_File_set_atomicity")]
    pub fn set_atomic(self, is_atomic: bool) -> Result<()> {
        self.make(Purpose::SetAtomic, |file, meeting| {
            let is_possible = !is_atomic || file.has_locks || !file.mode.write || file.disk.is_stream;
            meeting.vote(Ok(()), [is_atomic.into()])?.1[0].check_alike("atomicity")?;
            ensure!(
                is_possible,
                UnsupportedOperation,
                "atomic mode needs locks that all ranks see, and the file system has none"
            );
            enter(file, State { is_atomic, ..State::clone(&file.state()) });
            meeting.agree(Ok(()))
        })
    }

    /// Replaces this rank's view, adds hints, and sets both pointers to 0. The ranks must agree on the
    /// representation, and on the size of an element in it.
    ///
    /// # Errors
    /// `Type` if the pattern does not consist of the element, reaches below 0, or in a file that is written does not
    /// ascend. `UnsupportedOperation` for a displacement in a sequential file. Nothing has changed then.
    #[doc(alias = "MPI_File_set_view")]
    pub fn set_view(self, plan: Result<ViewPlan>, info: &Info) -> Result<()> {
        self.make(Purpose::SetView, |file, meeting| {
            let old = file.state();
            let settings = agree_on_hints(meeting, &old.settings, info)?;
            let view = plan.and_then(|mut plan| {
                if plan.displacement.is_some() {
                    file.mode.check_random("a displacement")?;
                } else if file.mode.sequential {
                    let next = old.view.range(file.shared_pointer.get()?, 1)?;
                    plan.displacement = Some(old.view.locate(next.start) as u64);
                }
                View::new(plan, file.mode)
            });
            let terms = view.as_ref().map_or([0; 5], |view| {
                let (name, Company { any_has_holes, all_ascend, .. }) =
                    (view.plan.representation.name(), view.company);
                [
                    digest(name),
                    view.unit as u64,
                    any_has_holes.into(),
                    all_ascend.into(),
                    digest(view.outline()),
                ]
            });
            let (mut view, [names, units, holes, ascents, outlines]) = meeting.vote(view, terms)?;
            names.check_alike("data representation")?;
            units.check_alike("size of element")?;
            view.company = Company {
                any_has_holes: holes.most == 1,
                all_ascend: ascents.least == 1,
                are_alike: outlines.is_unanimous(),
            };
            enter(file, State { view: Arc::new(view), settings, is_atomic: old.is_atomic });
            lock(&file.cursor).position = 0;
            take_hints(file, info.clone(), false);
            meeting.delegate(|| file.shared_pointer.set(0)).map(drop)
        })
    }

    /// Moves the shared pointer, by elements of the view, and returns where it is then.
    ///
    /// # Errors
    /// Those of [`File::seek`], and `Arg` if the ranks' views differ.
    #[doc(alias = "MPI_File_seek_shared")]
    pub fn seek_shared(self, to: SeekFrom) -> Result<u64> {
        self.make(Purpose::SeekShared, |file, meeting| {
            let view = &file.state().view;
            let allowed = file.mode.check_random("a seek").and(view.check_common());
            let [whence, offset] = match to {
                SeekFrom::Start(offset) => [0, offset],
                SeekFrom::Current(distance) => [1, distance.cast_unsigned()],
                SeekFrom::End(distance) => [2, distance.cast_unsigned()],
            };
            meeting.vote(allowed, [digest((whence, offset))])?.1[0].check_alike("place to seek")?;
            let pointer = &file.shared_pointer;
            meeting.delegate(|| pointer.set(target(to, pointer.get()?, file.end_for(to)?)?))
        })
    }
}

fn sync(file: &Shared, meeting: &mut Meeting) -> Result<()> {
    meeting.agree(Ok(()))?;
    let is_dirty = file.is_dirty.swap(false, Ordering::Acquire);
    let synced = if is_dirty { file.disk.sync() } else { Ok(()) };
    let synced = synced.inspect_err(|_| file.is_dirty.store(true, Ordering::Relaxed));
    let unheard = take(&mut *lock(&file.unheard)).into_iter().next();
    meeting.agree(unheard.map_or(synced, Err))
}

fn enter(file: &Shared, state: State) {
    if file.is_careful(&state) {
        file.exclusion.become_careful(&file.disk);
    }
    lock(&file.cursor).state = Arc::new(state);
}

/// The settings that `info` makes of `old`. Collective.
pub(super) fn agree_on_hints(meeting: &mut Meeting, old: &FileSettings, info: &Info) -> Result<FileSettings> {
    let value = |key| match info.boolean(key) {
        Ok(flag) => flag.map_or(0, digest),
        Err(_) => digest(info.list(key).map(Vec::from_iter)),
    };
    let (settings, spreads) = meeting.vote(old.with(info), FileSettings::COMMON.map(value))?;
    for (key, spread) in FileSettings::COMMON.into_iter().zip(spreads) {
        ensure!(spread.is_unanimous(), NotSame, "all ranks must give the hint {key} alike, but they differ");
    }
    Ok(settings)
}

/// Records hints that have made the file's present settings.
pub(super) fn take_hints(file: &Shared, info: Info, may_create: bool) {
    if info.get("access_style").is_some() {
        let styles = &file.state().settings.access_style;
        let advice = styles.iter().find_map(|style| match style {
            AccessStyle::Sequential => Some(Advice::Sequential),
            AccessStyle::Random | AccessStyle::ReverseSequential => Some(Advice::Random),
            _ => None,
        });
        file.disk.advise(advice.unwrap_or(Advice::Normal));
    }
    let defaults = FileSettings::defaults();
    file.hints.record(info, |key| {
        defaults.get(key).is_some() || key == "access_style" || (key == "file_perm" && may_create)
    });
}
