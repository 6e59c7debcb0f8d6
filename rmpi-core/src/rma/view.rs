//! Copies that may race: the only way to memory that other ranks can write at any time.
//!
//! Rust has no copy that tolerates a race, so each access here is an instruction in an `asm!` block or a call
//! through a pointer that such a block has hidden. The optimiser must assume of those only what some Rust code
//! could do, and a relaxed atomic access to each byte fits: the machine code behind them moves or combines
//! bytes, and derives no address from one. So a race gives some mixture of the values, and nothing worse.
//!
//! Invariant **Unreferenced**: while a [`View`] is used its bytes are mapped, and no reference to them exists in
//! any process.
#![expect(unsafe_code)]

use std::arch::asm;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;

use super::Shape;
use crate::datatype::{Buffer, BufferMut, Primitive};
use crate::op::Op;
use crate::stores;

/// Bytes that other ranks and threads may be writing. It copies in and out, and lends no reference.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    base: NonNull<u8>,
    len: usize,
    life: PhantomData<&'a [AtomicU8]>,
}

// SAFETY: every access tolerates races.
unsafe impl Send for View<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for View<'_> {}

/// The same function, of which the optimiser then knows nothing.
macro_rules! hidden {
    ($function:expr, $type:ty) => {{
        let mut function: $type = $function;
        asm!("/* {} */", inout(reg) function, options(readonly, nostack, preserves_flags));
        function
    }};
}

/// Defines the copy of one word, at any alignment, in each direction.
macro_rules! word_copies {
    ($load:ident, $store:ident, $word:ty, x86_64: $x86:literal, aarch64: $arm:literal) => {
        #[inline(always)]
        unsafe fn $load(from: *const u8, to: *mut u8) {
            let word: $word;
            // SAFETY: the caller vouches for one word at each address.
            unsafe {
                #[cfg(target_arch = "x86_64")]
                asm!(concat!("mov ", $x86, ", [{1}]"), lateout(reg) word, in(reg) from, options(readonly, nostack, preserves_flags));
                #[cfg(target_arch = "aarch64")]
                asm!(concat!("ldr ", $arm, ", [{1}]"), lateout(reg) word, in(reg) from, options(readonly, nostack, preserves_flags));
                to.cast::<$word>().write_unaligned(word);
            }
        }

        #[inline(always)]
        unsafe fn $store(from: *const u8, to: *mut u8) {
            // SAFETY: the caller vouches for one word at each address.
            unsafe {
                let word = from.cast::<$word>().read_unaligned();
                #[cfg(target_arch = "x86_64")]
                asm!(concat!("mov [{1}], ", $x86), in(reg) word, in(reg) to, options(nostack, preserves_flags));
                #[cfg(target_arch = "aarch64")]
                asm!(concat!("str ", $arm, ", [{1}]"), in(reg) word, in(reg) to, options(nostack, preserves_flags));
            }
        }
    };
}

word_copies!(load_4, store_4, u32, x86_64: "{0:e}", aarch64: "{0:w}");
word_copies!(load_8, store_8, u64, x86_64: "{0:r}", aarch64: "{0:x}");

/// Between the sizes of the second and third caches, glibc avoids `rep movsb` on AMD's processors. It is a fifth faster.
#[cfg(target_arch = "x86_64")]
const STRING_COPY_BYTES: std::ops::Range<usize> = 512 << 10..16 << 20;

#[cfg(target_arch = "x86_64")]
#[inline(never)]
fn suits_string_copy(from: *const u8, to: *mut u8, len: usize) -> bool {
    // It gains nothing where each store lands just ahead of a load, in another page.
    let aliases = (1..64).contains(&(to.addr().wrapping_sub(from.addr()) % 4096));
    !aliases && to.addr().abs_diff(from.addr()) >= len && std::arch::is_x86_feature_detected!("ermsb")
}

#[inline(always)]
unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    use libc::c_void;
    #[cfg(target_arch = "x86_64")]
    if STRING_COPY_BYTES.contains(&len) && suits_string_copy(from, to, len) {
        // SAFETY: the caller vouches for `len` bytes at each address, and they do not overlap.
        return unsafe {
            asm!("rep movsb", inout("rsi") from => _, inout("rdi") to => _, inout("rcx") len => _, options(nostack, preserves_flags));
        };
    }
    if stores::aliases(from, to, len) && to.addr().abs_diff(from.addr()) >= len {
        // SAFETY: the caller vouches for `len` bytes at each address, and they do not overlap.
        return unsafe {
            hidden!(stores::copy_in_pieces, unsafe fn(*const u8, *mut u8, usize))(from, to, len)
        };
    }
    // SAFETY: the caller vouches for `len` bytes at each address.
    unsafe {
        hidden!(libc::memmove, unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void)(
            to.cast(),
            from.cast(),
            len,
        );
    }
}

impl<'a> View<'a> {
    pub(super) const EMPTY: Self = Self { base: NonNull::dangling(), len: 0, life: PhantomData };

    /// # Safety
    /// Unreferenced holds for the `len` initialised bytes at `base`, within `'a`.
    #[inline]
    pub(super) unsafe fn new(base: NonNull<u8>, len: usize) -> Self {
        Self { base, len, life: PhantomData }
    }

    /// The number of bytes.
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The address of the first byte, in this process.
    #[inline]
    pub fn as_ptr(self) -> *mut u8 {
        self.base.as_ptr()
    }

    /// `len` bytes at `offset`, if they are all inside.
    #[inline(always)]
    pub fn slice(self, offset: usize, len: usize) -> Option<Self> {
        // SAFETY: the offset is inside the bytes.
        let base =
            (offset <= self.len && len <= self.len - offset).then(|| unsafe { self.base.add(offset) })?;
        Some(Self { base, len, ..self })
    }

    /// Copies all its bytes out.
    ///
    /// # Panics
    /// If the lengths differ.
    #[inline(always)]
    pub fn read(self, out: &mut [u8]) {
        assert!(out.len() == self.len);
        let (from, to) = (self.as_ptr(), out.as_mut_ptr());
        // SAFETY: both sides have that many bytes (Unreferenced).
        unsafe {
            match out.len() {
                4 => load_4(from, to),
                8 => load_8(from, to),
                len => copy(from, to, len),
            }
        }
    }

    /// Overwrites all its bytes.
    ///
    /// # Panics
    /// If the lengths differ.
    #[inline(always)]
    pub fn write(self, bytes: &[u8]) {
        assert!(bytes.len() == self.len);
        let (from, to) = (bytes.as_ptr(), self.as_ptr());
        // SAFETY: both sides have that many bytes (Unreferenced).
        unsafe {
            match bytes.len() {
                4 => store_4(from, to),
                8 => store_8(from, to),
                len => copy(from, to, len),
            }
        }
    }

    /// Like [`write`](Self::write), from bytes that may overlap these.
    #[inline]
    pub(super) fn copy_from(self, source: View<'_>) {
        assert!(source.len == self.len);
        // SAFETY: both sides have that many bytes (Unreferenced).
        unsafe { copy(source.as_ptr(), self.as_ptr(), self.len) }
    }

    /// Sets each value to `operand op value`.
    ///
    /// # Panics
    /// If the lengths differ, or the operator is not defined on the primitive.
    #[inline]
    pub(super) fn fold(self, op: Op, primitive: Primitive, operand: &[u8]) {
        assert!(operand.len() == self.len);
        let kernel = op.kernel(primitive).expect("the operator has been checked");
        // SAFETY: both sides have that many values, and a reference is apart from any view (Unreferenced).
        unsafe {
            hidden!(kernel, crate::op::AccumulateKernel)(
                operand.as_ptr(),
                self.as_ptr(),
                self.len / primitive.size(),
            );
        }
    }

    /// Its bytes as the data of a message. The engine and the system MPI copy those through raw pointers, in code
    /// that is hidden from every caller by the table of operations.
    ///
    /// # Safety
    /// The buffer goes to the engine, and to nothing else.
    pub(super) unsafe fn as_buffer(self) -> Buffer<'a> {
        // SAFETY: the bytes are mapped within `'a` (Unreferenced), and the caller makes no reference to them.
        unsafe { Buffer::from_raw(self.as_ptr(), self.len, Primitive::Byte.layout()) }
    }

    /// The same, as the room for one.
    ///
    /// # Safety
    /// As for [`as_buffer`](Self::as_buffer).
    pub(super) unsafe fn as_buffer_mut(self) -> BufferMut<'a> {
        // SAFETY: as in `as_buffer`.
        unsafe { BufferMut::from_raw(self.as_ptr(), self.len, Primitive::Byte.layout()) }
    }

    /// The origin of `shape`, whose span these bytes must be.
    fn origin_of(self, shape: Shape<'_>) -> *mut u8 {
        let span = shape.span().expect("the shape has been checked");
        assert!(span.len() == self.len);
        self.as_ptr().wrapping_offset(span.start.wrapping_neg())
    }

    /// Copies out the packed bytes of `shape` from `offset` on. The view must be its span.
    pub(super) fn gather(self, shape: Shape<'_>, offset: usize, packed: &mut [u8]) {
        unsafe fn pack(origin: *mut u8, shape: Shape<'_>, offset: usize, packed: &mut [u8]) {
            // SAFETY: see below.
            unsafe { Buffer::from_raw(origin, shape.count, shape.layout) }.pack(offset, packed);
        }
        // SAFETY: the shape names only bytes of the view, and packing is a hidden copy that makes no reference.
        unsafe {
            hidden!(pack, unsafe fn(*mut u8, Shape<'_>, usize, &mut [u8]))(
                self.origin_of(shape),
                shape,
                offset,
                packed,
            );
        }
    }

    /// The reverse of [`gather`](Self::gather).
    pub(super) fn scatter(self, shape: Shape<'_>, offset: usize, packed: &[u8]) {
        unsafe fn unpack(origin: *mut u8, shape: Shape<'_>, offset: usize, packed: &[u8]) {
            // SAFETY: see below.
            unsafe { BufferMut::from_raw(origin, shape.count, shape.layout) }.unpack(offset, packed);
        }
        // SAFETY: as in `gather`. Where the shape names a byte twice, one of the two values stays.
        unsafe {
            hidden!(unpack, unsafe fn(*mut u8, Shape<'_>, usize, &[u8]))(
                self.origin_of(shape),
                shape,
                offset,
                packed,
            );
        }
    }
}
