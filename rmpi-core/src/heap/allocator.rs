//! The global allocator that divides a program's allocations between the arena and the system's allocator.
//!
//! Invariant **Long**: every block in the arena has at least [`SINGLE_COPY_BYTES`], and its address tells that it is there.
#![expect(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::NonNull;

use super::arena::Arena;
use super::{SINGLE_COPY_BYTES, legacy};

/// A global allocator that puts allocations of 32 KiB or more where the other ranks of the machine can reach them.
///
/// Long messages and collectives between such buffers are copied once, by all their ranks together, and a window
/// that is made from such a vector copies nothing. Shorter allocations, and all that are made before MPI starts,
/// come from [`System`]. So do those for which a limit on addresses leaves no room.
///
/// After `fork`, the child can only read the long allocations that it inherits, and sees the parent's later changes
/// to them. Writing to one kills it. `std::process::Command` is not affected. Core dumps leave them out.
#[derive(Clone, Copy, Debug, Default)]
pub struct SharedHeap;

/// A block from the arena, if one of this length belongs there and `allocate` finds room.
#[inline]
fn share(layout: Layout, allocate: fn(&Arena, Layout) -> Option<NonNull<u8>>) -> Option<*mut u8> {
    let arena = (layout.size() >= SINGLE_COPY_BYTES).then(Arena::open)??;
    legacy::settle();
    allocate(arena, layout).map(NonNull::as_ptr)
}

/// The arena, if it has the block.
#[inline]
fn home(block: *mut u8, layout: Layout) -> Option<&'static Arena> {
    (layout.size() >= SINGLE_COPY_BYTES).then(Arena::get)?.filter(|arena| arena.offset_of(block).is_some())
}

// SAFETY: each block goes back to the allocator that it came from (Long), and both keep the trait's promises.
unsafe impl GlobalAlloc for SharedHeap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        share(layout, Arena::allocate).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        share(layout, Arena::allocate_zeroed).unwrap_or_else(|| unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise, and Long.
        unsafe {
            match home(block, layout) {
                Some(arena) => arena.free(block, layout),
                None => System.dealloc(block, layout),
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, len: usize) -> *mut u8 {
        // SAFETY: the caller's promise, which covers the new layout, and Long.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(len, layout.align());
            let moved = match home(block, layout) {
                Some(arena) if len >= SINGLE_COPY_BYTES && arena.resize(block, layout, len) => return block,
                Some(_) => self.alloc(wanted),
                None => match share(wanted, Arena::allocate) {
                    Some(moved) => moved,
                    None => return System.realloc(block, layout, len),
                },
            };
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, len.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
