//! The shared heap, and the transfers that it lets copy once.
//!
//! These tests turn the heap on in their ranks. With `RMPI_TEST_SHARED_HEAP` set, every other test has it too.
#![expect(unsafe_code)]

mod allocations;
mod collectives;
mod messages;
mod windows;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use rmpi_safe::prelude::*;

/// The shortest allocation that the heap shares.
const LEAST: usize = 32 << 10;

static IS_ON: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: Switched = Switched;

struct Switched;

fn allocator_for(size: usize) -> &'static dyn GlobalAlloc {
    static IS_ON_FOR_ALL: LazyLock<bool> = LazyLock::new(|| env::var_os("RMPI_TEST_SHARED_HEAP").is_some());
    // Reading the variable allocates, but little.
    if size >= LEAST && (IS_ON.load(Ordering::Relaxed) || *IS_ON_FOR_ALL) { &SharedHeap } else { &System }
}

// SAFETY: the shared heap hands the blocks that are not its own to the system's allocator.
unsafe impl GlobalAlloc for Switched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { allocator_for(layout.size()).alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { allocator_for(layout.size()).alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { SharedHeap.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, len: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { allocator_for(len.max(layout.size())).realloc(block, layout, len) }
    }
}

fn turn_on() {
    IS_ON.store(true, Ordering::Relaxed);
}

/// The ranges of addresses at which this process has mapped the job's file.
fn shared_ranges() -> Vec<std::ops::Range<usize>> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let range = |line: &str| {
        let (start, end) = line.split_whitespace().next().unwrap().split_once('-').unwrap();
        usize::from_str_radix(start, 16).unwrap()..usize::from_str_radix(end, 16).unwrap()
    };
    maps.lines().filter(|line| line.contains("memfd:rmpi")).map(range).collect()
}

fn is_shared<T>(values: &[T]) -> bool {
    shared_ranges().iter().any(|range| range.contains(&values.as_ptr().addr()))
}

/// Numbers that differ from place to place and from seed to seed.
fn numbers(count: usize, seed: Rank) -> Vec<u64> {
    let mut values = vec![0; count];
    let mut value = u64::from(seed.cast_unsigned()) << 40;
    for place in &mut values {
        (*place, value) = (value, value + 3);
    }
    values
}
