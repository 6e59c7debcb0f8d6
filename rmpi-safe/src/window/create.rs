//! The constructors of windows.

use std::ops::Range;

use rmpi_core::rma::{self, Backing, InPlace, Plan};

use super::cast::{moved, vector_from};
use super::{DynamicWindow, ExposedBuffer, Returned, Window};
use crate::datatype::Plain;
use crate::error::{AtCaller, On, Result};
use crate::info::Info;
use crate::topology::Communicator;

/// The core's arguments for a window of `T`.
pub fn plan<T: Plain>(backing: Backing, info: &Info) -> Plan {
    const { assert!(size_of::<T>() > 0, "a window's element must have a size") };
    let element = T::plain_layout().retain();
    Plan { backing, unit: size_of::<T>(), element, align: align_of::<T>(), info: info.clone() }
}

impl<T: Plain, K> Window<T, K> {
    #[track_caller]
    fn create(comm: &(impl Communicator + ?Sized), backing: Backing, info: &Info) -> Result<Self> {
        rma::Window::create(comm.as_core(), plan::<T>(backing, info))
            .wait()
            .map(Self::from_core)
            .on(comm.as_core())
            .at_caller()
    }
}

/// Each constructor is collective, and has a form that takes [hints](super::WindowHints). The parts may differ in
/// length, and be empty. The communicator need not outlive the window.
///
/// # Errors
/// A constructor fails on all ranks or on none:
///
/// | Class | Cause |
/// |---|---|
/// | `NoMem` | the memory cannot be had |
/// | `Type` | the ranks' elements differ in size, alignment or primitives |
/// | `RmaFlavor` | the ranks call different constructors |
/// | `InfoValue`, `Size` | a hint is invalid or broken |
/// | `Comm` | it is an intercommunicator |
/// | `Arg` | another rank's arguments are invalid |
impl<T: Plain> Window<T> {
    /// A window to which this rank contributes `len` zeroed elements.
    #[track_caller]
    #[doc(alias = "MPI_Win_allocate")]
    pub fn allocate(comm: &(impl Communicator + ?Sized), len: usize) -> Result<Self> {
        Self::allocate_with(comm, len, &Info::new())
    }

    /// [`allocate`](Self::allocate) with hints.
    #[track_caller]
    pub fn allocate_with(comm: &(impl Communicator + ?Sized), len: usize, info: &Info) -> Result<Self> {
        Self::create(comm, Backing::Allocate(len.saturating_mul(size_of::<T>())), info)
    }

    /// Like [`allocate`](Self::allocate), with each part right after the one before.
    #[track_caller]
    #[doc(alias = "MPI_Win_allocate_shared")]
    pub fn allocate_shared(comm: &(impl Communicator + ?Sized), len: usize) -> Result<Self> {
        Self::allocate_shared_with(comm, len, &Info::new())
    }

    /// [`allocate_shared`](Self::allocate_shared) with hints.
    #[track_caller]
    pub fn allocate_shared_with(
        comm: &(impl Communicator + ?Sized),
        len: usize,
        info: &Info,
    ) -> Result<Self> {
        Self::create(comm, Backing::Shared(len.saturating_mul(size_of::<T>())), info)
    }

    /// A window whose part here is `data`, which moves to shared memory with one copy, or with none if it lies
    /// in the [`SharedHeap`](crate::SharedHeap). [`into_vec`](Self::into_vec) gives it back.
    #[track_caller]
    #[doc(alias = "MPI_Win_create")]
    pub fn from_vec(comm: &(impl Communicator + ?Sized), data: Vec<T>) -> Result<Self, Returned<Vec<T>>> {
        Self::from_vec_with(comm, data, &Info::new())
    }

    /// [`from_vec`](Self::from_vec) with hints.
    #[track_caller]
    pub fn from_vec_with(
        comm: &(impl Communicator + ?Sized),
        data: Vec<T>,
        info: &Info,
    ) -> Result<Self, Returned<Vec<T>>> {
        let data = moved(data);
        Self::create(comm, Backing::Moved(data.clone()), info)
            .map_err(|error| Returned { error, buffer: vector_from(&data.into()) })
    }

    /// A window whose part here is a range of `buffer`. Such windows may overlap, and then share their bytes but
    /// neither locks nor atomicity. They lend no slices.
    ///
    /// # Errors
    /// Also `Size` if the range is not inside the buffer.
    #[track_caller]
    pub fn over(
        comm: &(impl Communicator + ?Sized),
        buffer: &ExposedBuffer<T>,
        range: Range<usize>,
    ) -> Result<Self> {
        Self::over_with(comm, buffer, range, &Info::new())
    }

    /// [`over`](Self::over) with hints.
    #[track_caller]
    pub fn over_with(
        comm: &(impl Communicator + ?Sized),
        buffer: &ExposedBuffer<T>,
        range: Range<usize>,
        info: &Info,
    ) -> Result<Self> {
        Self::create(comm, buffer.backing(range), info)
    }

    /// A window whose part here is `memory`, where it is. Every transfer from another rank is then a system call
    /// (`process_vm_readv` or `process_vm_writev`), and the window lends no slices.
    ///
    /// # Safety
    /// The elements are initialised, and stay allocated until [`free`](Self::free) has succeeded, or else until the
    /// process ends. Meanwhile the program makes a reference to one only while it knows that no rank accesses it.
    ///
    /// # Errors
    /// Also `Io` if the kernel forbids those calls.
    #[track_caller]
    #[expect(unsafe_code)]
    pub unsafe fn in_place(
        comm: &(impl Communicator + ?Sized),
        memory: *mut [T],
        info: &Info,
    ) -> Result<Self> {
        // SAFETY: the caller's promise, and any bytes are a `T`.
        let memory = unsafe { InPlace::new(memory.cast(), memory.len() * size_of::<T>()) };
        Self::create(comm, Backing::InPlace(memory), info)
    }
}

impl<T: Plain> DynamicWindow<T> {
    /// A window with no memory, to which each rank can [`attach`](Self::attach) some. Collective. It fails like the
    /// other constructors.
    #[track_caller]
    #[doc(alias = "MPI_Win_create_dynamic")]
    pub fn new(comm: &(impl Communicator + ?Sized)) -> Result<Self> {
        Self::new_with(comm, &Info::new())
    }

    /// [`new`](Self::new) with hints.
    #[track_caller]
    pub fn new_with(comm: &(impl Communicator + ?Sized), info: &Info) -> Result<Self> {
        Self::create(comm, Backing::Dynamic, info)
    }
}
