//! Runs a user's function on packed bytes, by showing it aligned elements in their own layout.
//!
//! Invariant *scratch*: a `Scratch` is an allocation of its own that covers the bounds and the true bounds of
//! `capacity` elements around an aligned origin. Those elements share no byte.
#![expect(unsafe_code)]

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::datatype::{Buffer, BufferMut, Datatype, Layout};
use crate::error::Result;
use crate::{ensure, error};

/// About how many bytes of memory each operand takes while it is unpacked.
const SCRATCH_BYTES: usize = 1 << 14;
/// The most elements that one call gets, so that a count always fits a C `int`.
const MAX_CALL: usize = 1 << 30;
/// The strictest alignment that elements get.
const MAX_ALIGN: usize = 4096;

type Function = dyn Fn(Buffer<'_>, BufferMut<'_>) + Send + Sync;

pub(super) struct UserFunction {
    pub(super) commutative: bool,
    pub(super) only: Option<Datatype>,
    pub(super) function: Box<Function>,
}

#[derive(Clone)]
pub(super) struct UserReducer {
    user: Arc<UserFunction>,
    datatype: Datatype,
}

/// The bytes that one element covers, with its padding.
fn reach(layout: &Layout) -> (isize, isize) {
    let (bounds, data) = (layout.bounds(), layout.true_bounds());
    (bounds.start.min(bounds.end).min(data.start), bounds.start.max(bounds.end).max(data.end))
}

/// An alignment that suits the primitives, and any Rust type whose size is the extent.
fn alignment(layout: &Layout) -> usize {
    let of_extent = 1 << (layout.extent().unsigned_abs() | MAX_ALIGN).trailing_zeros();
    layout.primitive().filter(|_| layout.is_dense()).map_or(align_of::<u128>(), |_| 1).max(of_extent)
}

impl UserReducer {
    pub(super) fn new(user: &Arc<UserFunction>, layout: &Layout) -> Result<Self> {
        if let Some(only) = &user.only {
            ensure!(only.is(layout), Op, "a user-defined operator on {only} is not defined on {layout}");
        }
        let (low, high) = reach(layout);
        high.checked_sub(low).and_then(|len| len.checked_add_unsigned(2 * MAX_ALIGN)).ok_or_else(|| {
            error!(Op, "an element of {layout} is spread too widely for a user-defined operator")
        })?;
        Ok(Self { user: Arc::clone(user), datatype: layout.retain() })
    }

    pub(super) fn granule(&self) -> usize {
        self.datatype.size().max(1)
    }

    /// Sets `right = left op right`. Both are whole elements, of one length.
    pub(super) fn fold(&self, left: &[u8], right: &mut [u8]) {
        let layout = &*self.datatype;
        let misaligned = (left.as_ptr().addr() | right.as_ptr().addr()) & (alignment(layout) - 1) != 0;
        if misaligned || !layout.is_plain() || layout.size() == 0 {
            return self.fold_unpacked(right, left, Side::Right);
        }
        let step = layout.size().saturating_mul(MAX_CALL);
        for (left, right) in left.chunks(step).zip(right.chunks_mut(step)) {
            let count = left.len() / layout.size();
            // SAFETY: the packed bytes of a plain layout are its elements, and take any value.
            unsafe {
                let right = BufferMut::from_raw(right.as_mut_ptr(), count, layout);
                self.call(Buffer::from_raw(left.as_ptr(), count, layout), right);
            }
        }
    }

    /// Sets `left = left op right`.
    pub(super) fn fold_left(&self, left: &mut [u8], right: &[u8]) {
        self.fold_unpacked(left, right, Side::Left);
    }

    /// Replaces `inout`, which is the operand on `side`, with the result.
    fn fold_unpacked(&self, inout: &mut [u8], other: &[u8], side: Side) {
        let layout = &*self.datatype;
        if inout.is_empty() || layout.size() == 0 {
            return;
        }
        let count = inout.len() / layout.size();
        let (mut left, mut right) = (Scratch::new(layout, count), Scratch::new(layout, count));
        let step = left.capacity * layout.size();
        for (inout, other) in inout.chunks_mut(step).zip(other.chunks(step)) {
            let count = inout.len() / layout.size();
            let (mut left, mut right) = (left.elements(count), right.elements(count));
            let (first, second) = if side == Side::Left { (&*inout, other) } else { (other, &*inout) };
            left.unpack(0, first);
            right.unpack(0, second);
            self.call(left.as_buffer(), right.reborrow());
            right.as_buffer().pack(0, inout);
        }
    }

    fn call(&self, left: Buffer<'_>, right: BufferMut<'_>) {
        // Peers may be reading this rank's buffers, so the stack that owns them must not unwind.
        if catch_unwind(AssertUnwindSafe(|| (self.user.function)(left, right))).is_err() {
            eprintln!("rmpi: a user-defined operator panicked");
            std::process::abort();
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
}

struct Scratch<'a> {
    layout: &'a Layout,
    capacity: usize,
    /// A user's function may leave padding uninitialised.
    memory: Box<[MaybeUninit<u8>]>,
    origin: isize,
}

impl<'a> Scratch<'a> {
    /// Room for up to `count` elements, and at least one.
    fn new(layout: &'a Layout, count: usize) -> Self {
        let ((low, high), align) = (reach(layout), alignment(layout));
        let element = high.abs_diff(low);
        let side_by_side = layout.extent() == element.cast_signed();
        let capacity = if side_by_side { (SCRATCH_BYTES / element).clamp(1, count) } else { 1 };
        let memory = Box::new_zeroed_slice(capacity * element + align);
        let slack = low.cast_unsigned().wrapping_sub(memory.as_ptr().addr()) & (align - 1);
        Self { layout, capacity, memory, origin: slack.cast_signed().wrapping_sub(low) }
    }

    fn elements(&mut self, count: usize) -> BufferMut<'_> {
        let origin = self.memory.as_mut_ptr().wrapping_offset(self.origin);
        // SAFETY: *scratch*. The caller unpacks into every element before it is read.
        unsafe { BufferMut::from_raw(origin.cast(), count.min(self.capacity), self.layout) }
    }
}
