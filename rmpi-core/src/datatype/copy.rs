//! Carries out a copy plan, for any range of the packed bytes.
//!
//! `UNPACK` gives the direction. An `Address` given with a plan is that of the plan's first byte.
//!
//! Invariant *range*: the caller guarantees that the packed range lies within what the plan describes, that
//! the memory of that range and the packed bytes are valid for the direction, and that they do not overlap.
//! Each function hands its callees disjoint parts of its own range.
#![expect(unsafe_code)]

use super::Layout;
use super::plan::{Part, Plan, Shape};
use super::runs::{Address, Evenly, Runs, copy_run};

/// A row of structs is copied field by field, which gives each field a loop of its own, in tiles of about
/// this many bytes of memory, which stay in the first-level cache between fields.
const TILE_BYTES: usize = 4096;

/// `len` packed bytes at `packed`, which come `skip` bytes into some plan's.
#[derive(Clone, Copy)]
pub(super) struct Fragment {
    pub(super) packed: *mut u8,
    pub(super) skip: usize,
    pub(super) len: usize,
}

impl Fragment {
    /// Splits off up to `len` bytes that come `skip` bytes into another plan.
    fn take(&mut self, skip: usize, len: usize) -> Self {
        let front = Self { packed: self.packed, skip, len: len.min(self.len) };
        self.packed = self.packed.wrapping_add(front.len);
        self.len -= front.len;
        front
    }

    /// Splits a fragment of a row of items of `size` bytes into the end of one item, whole items and the start
    /// of another. Each comes with the index of its first item.
    fn split(mut self, size: usize) -> [(usize, Self); 3] {
        let (first, skip) = (self.skip / size, self.skip % size);
        let head = self.take(skip, if skip == 0 { 0 } else { size - skip });
        let (second, count) = (first + usize::from(skip > 0), self.len / size);
        let middle = self.take(0, count * size);
        [(first, head), (second, middle), (second + count, self.take(0, size))]
    }
}

/// Copies a fragment of the elements that start at `origin`.
///
/// # Safety
/// The invariant *range*.
#[inline(never)]
pub(super) unsafe fn elements<const UNPACK: bool>(layout: &Layout, origin: *const u8, fragment: Fragment) {
    let plan = &layout.geometry.plan;
    if fragment.len > 0 {
        // SAFETY: *range*; a fragment that is not empty has a plan that is not empty.
        unsafe { row::<UNPACK>(plan, Address::of(origin).offset(plan.offset), layout.extent(), fragment) }
    }
}

fn is_one_run<const UNPACK: bool>(plan: &Plan) -> bool {
    matches!(plan.shape, Shape::Run) || (plan.gapless && !(UNPACK && plan.bools))
}

/// Copies a fragment of one plan.
unsafe fn single<const UNPACK: bool>(plan: &Plan, at: Address, mut fragment: Fragment) {
    let run = |at: Address, Fragment { packed, skip, len }| {
        // SAFETY: *range*: the fragment is one of the run at `at`.
        unsafe { copy_run::<UNPACK>(at.step(skip, 1), packed, len, plan.bools) }
    };
    match &plan.shape {
        Shape::Run => run(at, fragment),
        _ if is_one_run::<UNPACK>(plan) => run(at, fragment),
        // SAFETY: *range*: the plan is that row.
        Shape::Strided { stride, body } => unsafe { row::<UNPACK>(body, at, *stride, fragment) },
        &Shape::Scattered { len, ref offsets } => {
            let [head, (first, middle), tail] = fragment.split(len);
            for (index, end) in [head, tail].into_iter().filter(|(_, end)| end.len > 0) {
                run(at.offset(offsets[index]), end);
            }
            let memory = (at, &offsets[first..][..middle.len / len]);
            // SAFETY: *range*: these are the runs that the fragment covers whole.
            unsafe {
                Runs { memory, packed: middle.packed, packed_stride: len, len }.copy::<UNPACK>(plan.bools)
            }
        }
        Shape::Sequence(parts) if fragment.len == plan.size => {
            for Part { start, plan } in parts.iter() {
                let whole =
                    Fragment { packed: fragment.packed.wrapping_add(*start), skip: 0, len: plan.size };
                // SAFETY: *range*: the fragment covers every part.
                unsafe { part::<UNPACK>(plan, at, whole) }
            }
        }
        Shape::Sequence(parts) => {
            let skip = fragment.skip;
            for Part { start, plan } in &parts[parts.partition_point(|part| part.start <= skip) - 1..] {
                let skip = skip.saturating_sub(*start);
                // SAFETY: *range*: this is the fragment's share of the part.
                unsafe { part::<UNPACK>(plan, at, fragment.take(skip, plan.size - skip)) }
                if fragment.len == 0 {
                    break;
                }
            }
        }
    }
}

/// Copies a fragment of one part of the sequence at `at`, with no call if it is a run.
#[inline(always)]
unsafe fn part<const UNPACK: bool>(plan: &Plan, at: Address, fragment: Fragment) {
    let (at, Fragment { packed, skip, len }) = (at.offset(plan.offset), fragment);
    // SAFETY: *range*.
    unsafe {
        match plan.shape {
            Shape::Run => copy_run::<UNPACK>(at.step(skip, 1), packed, len, plan.bools),
            _ => single::<UNPACK>(plan, at, fragment),
        }
    }
}

/// Copies a fragment of a row of `body`s that lie `stride` apart.
unsafe fn row<const UNPACK: bool>(body: &Plan, at: Address, stride: isize, fragment: Fragment) {
    // SAFETY: *range*: the pieces make up the fragment, and each lies in the bodies that its index says.
    unsafe {
        if is_one_run::<UNPACK>(body) && stride == body.size.cast_signed() {
            return copy_run::<UNPACK>(at.step(fragment.skip, 1), fragment.packed, fragment.len, body.bools);
        }
        if fragment.skip + fragment.len <= body.size {
            return single::<UNPACK>(body, at, fragment);
        }
        let [head, (first, middle), tail] = fragment.split(body.size);
        for (index, end) in [head, tail].into_iter().filter(|(_, end)| end.len > 0) {
            single::<UNPACK>(body, at.step(index, stride), end);
        }
        let (at, count) = (at.step(first, stride), middle.len / body.size);
        Copies { at, stride, packed: middle.packed, packed_stride: body.size, count }.copy::<UNPACK>(body);
    }
}

/// Whole copies of one plan, evenly spaced in memory and in the packed bytes.
#[derive(Clone, Copy)]
struct Copies {
    at: Address,
    stride: isize,
    packed: *mut u8,
    packed_stride: usize,
    count: usize,
}

impl Copies {
    unsafe fn copy<const UNPACK: bool>(self, body: &Plan) {
        let Self { at, stride, packed, packed_stride, count } = self;
        let tile = (TILE_BYTES / stride.unsigned_abs().max(1)).max(8);
        // `offset` and `start` place a part of the body in memory and in the packed bytes.
        let column = |first: usize, offset: isize, start: usize| Self {
            at: at.step(first, stride).offset(offset),
            packed: packed.wrapping_add(first * packed_stride + start),
            count: tile.min(count - first),
            ..self
        };
        // SAFETY: *range*: every arm visits each byte of each of the `count` bodies once.
        unsafe {
            match &body.shape {
                _ if is_one_run::<UNPACK>(body) => {
                    let memory = Evenly { first: at, stride, count };
                    Runs { memory, packed, packed_stride, len: body.size }.copy::<UNPACK>(body.bools);
                }
                Shape::Sequence(parts) => {
                    for first in (0..count).step_by(tile) {
                        for Part { start, plan } in parts.iter() {
                            column(first, plan.offset, *start).copy::<UNPACK>(plan);
                        }
                    }
                }
                // A loop over a few inner copies would be all overhead: make the outer one the innermost.
                Shape::Strided { stride: step, body: inner } if body.size / inner.size < tile.min(count) => {
                    for first in (0..count).step_by(tile) {
                        for index in 0..body.size / inner.size {
                            let offset = step.wrapping_mul(index.cast_signed());
                            column(first, offset, index * inner.size).copy::<UNPACK>(inner);
                        }
                    }
                }
                _ => {
                    for index in 0..count {
                        let packed = packed.wrapping_add(index * packed_stride);
                        single::<UNPACK>(
                            body,
                            at.step(index, stride),
                            Fragment { packed, skip: 0, len: body.size },
                        );
                    }
                }
            }
        }
    }
}
