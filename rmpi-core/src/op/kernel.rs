//! The loops that apply a predefined operator to many values, in the widest vectors that the processor has.
//!
//! Invariant *operands*: `left` and `right` are valid for reading `count` values and `out` for writing them, at
//! any alignment. `out` is either the same as an operand or apart from it. No reference is made to any.
#![expect(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::atomic::{Ordering, compiler_fence};

use super::Op;
use super::arithmetic::{Rule, Visitor, select, select_pair};
use crate::datatype::{Layout, Number, Primitive};

/// Sets `target[i] = source[i] op target[i]` for `count` primitives of any alignment, and makes no reference
/// to either side.
///
/// The caller guarantees that `source` may be read and `target` read and written, and that the two are the
/// same or apart.
pub type AccumulateKernel = unsafe fn(source: *const u8, target: *mut u8, count: usize);

/// A predefined operator's loop for one type.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    run: unsafe fn(left: *const u8, right: *const u8, out: *mut u8, len: usize),
    /// The bytes of one value.
    pub(super) granule: usize,
}

impl Kernel {
    #[inline]
    pub(super) fn find(op: Op, layout: &Layout) -> Option<Self> {
        match op {
            Op::MinLoc | Op::MaxLoc => Self::for_pairs(op, layout.pair()?),
            _ => Self::for_primitives(op, layout.primitive()?),
        }
    }

    fn for_primitives(op: Op, primitive: Primitive) -> Option<Self> {
        struct Vectors;
        impl Visitor for Vectors {
            type Output = Kernel;

            fn visit<R: Rule>(self) -> Kernel {
                Kernel { run: vectors::<R>, granule: size_of::<R::Value>() }
            }
        }
        select(op, primitive, Vectors)
    }

    /// Packed pairs straddle vector lanes, so their loops have one version.
    fn for_pairs(op: Op, pair: (Primitive, Primitive)) -> Option<Self> {
        struct Scalars;
        impl Visitor for Scalars {
            type Output = Kernel;

            fn visit<R: Rule>(self) -> Kernel {
                Kernel { run: scalars::<R>, granule: size_of::<R::Value>() }
            }
        }
        select_pair(op, pair, Scalars)
    }

    /// Sets `right = left op right`. The caller has checked that the lengths are equal.
    #[inline]
    pub(super) fn fold(&self, left: &[u8], right: &mut [u8]) {
        let (len, right) = (left.len().min(right.len()), right.as_mut_ptr());
        // SAFETY: both slices have `len` bytes, and `out` is the same as `right` (*operands*).
        unsafe { (self.run)(left.as_ptr(), right, right, len) }
    }

    /// Sets `left = left op right`.
    #[inline]
    pub(super) fn fold_left(&self, left: &mut [u8], right: &[u8]) {
        let (len, left) = (left.len().min(right.len()), left.as_mut_ptr());
        // SAFETY: both slices have `len` bytes, and `out` is the same as `left` (*operands*).
        unsafe { (self.run)(left, right.as_ptr(), left, len) }
    }

    /// Sets `out = left op right`.
    #[inline]
    pub(super) fn combine(&self, left: &[u8], right: &[u8], out: &mut [u8]) {
        let len = left.len().min(right.len()).min(out.len());
        // SAFETY: all three slices have `len` bytes, and `out` is exclusive (*operands*).
        unsafe { (self.run)(left.as_ptr(), right.as_ptr(), out.as_mut_ptr(), len) }
    }
}

/// Applies the rule to the whole values in `len` bytes, one at a time.
#[inline(always)]
unsafe fn scalars<R: Rule>(left: *const u8, right: *const u8, out: *mut u8, len: usize) {
    let (left, right, out) = (left.cast::<R::Value>(), right.cast::<R::Value>(), out.cast::<R::Value>());
    for index in 0..len / size_of::<R::Value>() {
        // SAFETY: *operands*; any bytes are a `Value`.
        unsafe {
            let value = R::apply(left.add(index).read_unaligned(), right.add(index).read_unaligned());
            out.add(index).write_unaligned(value);
        }
    }
}

/// As [`scalars`], a block at a time. Each block is computed before it is stored, so the compiler vectorises
/// it with no test for overlap, which would fail when `out` is an operand.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
unsafe fn vectors<R: Rule>(left: *const u8, right: *const u8, out: *mut u8, len: usize) {
    const BLOCK: usize = 128;

    let whole = len - len % BLOCK;
    // SAFETY: *operands*; `BLOCK` is a multiple of every primitive's size, and `block` is written before it is
    // read.
    unsafe {
        let mut at = 0;
        while at < whole {
            let mut block = MaybeUninit::<[u8; BLOCK]>::uninit();
            scalars::<R>(left.add(at), right.add(at), block.as_mut_ptr().cast(), BLOCK);
            out.add(at).cast::<[u8; BLOCK]>().write(block.assume_init());
            at += BLOCK;
            // This emits nothing. It stops the compiler from vectorising across blocks too, with slow shuffles.
            compiler_fence(Ordering::SeqCst);
        }
        scalars::<R>(left.add(whole), right.add(whole), out.add(whole), len % BLOCK);
    }
}

unsafe fn accumulate<R: Rule>(source: *const u8, target: *mut u8, count: usize) {
    // SAFETY: the contract of `AccumulateKernel` is *operands*, with `out` the same as `right`.
    unsafe { vectors::<R>(source, target, target, count * size_of::<R::Value>()) }
}

impl Op {
    /// The loop that accumulates values of `primitive`, if the operator is defined on them.
    pub fn kernel(self, primitive: Primitive) -> Option<AccumulateKernel> {
        struct Accumulate;
        impl Visitor for Accumulate {
            type Output = AccumulateKernel;

            fn visit<R: Rule>(self) -> AccumulateKernel {
                accumulate::<R>
            }
        }
        select(self, primitive, Accumulate)
    }

    /// Whether the operator is defined on `primitive`.
    #[inline]
    pub fn fits(self, primitive: Primitive) -> bool {
        self.apply_bytes(primitive, &[], &mut [])
    }

    /// Sets `right = left op right` for as many whole values of `primitive` as both hold, without a call. It
    /// returns whether the operator is defined on them, and does nothing if not.
    ///
    /// With a constant operator, primitive and length, this compiles to the arithmetic alone.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[must_use]
    pub fn apply_bytes(self, primitive: Primitive, left: &[u8], right: &mut [u8]) -> bool {
        struct Apply<'a>(&'a [u8], &'a mut [u8]);
        impl Visitor for Apply<'_> {
            type Output = ();

            #[inline(always)]
            fn visit<R: Rule>(self) {
                let (len, right) = (self.0.len().min(self.1.len()), self.1.as_mut_ptr());
                // SAFETY: both slices have `len` bytes, and `out` is the same as `right` (*operands*).
                unsafe { scalars::<R>(self.0.as_ptr(), right, right, len) }
            }
        }
        select(self, primitive, Apply(left, right)).is_some()
    }

    /// `left op right`, if the operator is defined on `T`. In an accumulate, `right` is the target's value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn apply<T: Number>(self, left: T, mut right: T) -> Option<T> {
        self.apply_bytes(T::PRIMITIVE, left.as_bytes(), right.as_mut_bytes()).then_some(right)
    }
}
