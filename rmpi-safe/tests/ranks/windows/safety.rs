//! Wrong programs get errors, and never a slice that another rank can write.

use std::mem::forget;

use rmpi_safe::error::ErrorClass::{Other, ProcAborted, RmaFlavor, RmaSync, Type};
use rmpi_safe::window::AnyWindow;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::*;
use crate::failure::{assert_ends, assert_fails};

#[rmpi_safe::test(ranks = 2)]
fn a_forgotten_guard_keeps_its_window_from_lending_or_being_freed(world: SimpleCommunicator) -> Result<()> {
    type Forget = fn(&mut Window<u8>) -> Result<()>;
    let guards: [(Forget, &str); 7] = [
        (|window| window.fence().map(forget), "a fence epoch is open"),
        (|window| window.post(&[0, 1]).map(forget), "a post epoch is open"),
        (|window| window.start(&[]).map(forget), "a start epoch is open"),
        (|window| window.lock(0, LockKind::Shared).map(forget), "a lock epoch is open"),
        (|window| window.lock_all().map(forget), "a lock_all epoch is open"),
        (|window| window.local().map(forget), "the local part is lent"),
        (|window| window.freeze().map(forget), "the window is frozen"),
    ];
    for (forget_guard, words) in guards {
        let mut window = Window::allocate(&world, 1)?;
        forget_guard(&mut window)?;
        assert_fails(window.local(), RmaSync, words);
        assert_fails(window.freeze(), RmaSync, words);
        assert_fails(window.fence(), RmaSync, words);
        assert_fails(window.lock_all(), RmaSync, words);
        assert_fails(window.into_vec(), RmaSync, words);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn forgotten_requests_regions_and_windows_harm_nobody(world: SimpleCommunicator) -> Result<()> {
    let (window, dynamic) = (Window::<u8>::allocate(&world, 1)?, DynamicWindow::<u8>::new(&world)?);
    let (epoch, other) = (window.lock_all()?, 1 - world.rank());
    forget(epoch.rget(other, 0, vec![0])?);
    forget(epoch.rput(other, 0, vec![1])?);
    forget(epoch.raccumulate(other, 0, vec![2], Op::Sum)?);
    forget(epoch.rget_accumulate(other, 0, vec![4], vec![0], Op::Sum)?);
    epoch.close()?;
    assert_eq!(window.into_vec()?, [7]);

    let region = dynamic.attach(vec![3])?;
    let at = world.all_gather(region.address())?[other as usize];
    forget(region);
    assert_eq!(dynamic.lock_all()?.fetch(other, at)?, 3);
    forget(dynamic);
    Ok(())
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn dropping_a_window_gives_up_a_forgotten_lock(world: SimpleCommunicator) -> Result<()> {
    let window = Window::<u8>::allocate(&world, 1)?;
    let epoch = window.lock(0, LockKind::Exclusive)?;
    let before = epoch.fetch_and_op(0, 0, 1, Op::Sum)?;
    forget(epoch);
    drop(window);
    assert_eq!(world.all_reduce(before, SystemOperation::sum())?, 1);
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 3])]
fn ranks_that_disagree_on_a_new_window_all_fail(world: SimpleCommunicator) -> Result<()> {
    #[derive(Clone, Copy, Plain, FromBytes, IntoBytes, Immutable)]
    #[repr(C, align(16))]
    struct Aligned([u64; 2]);

    fn disagree<A: Plain, B: Plain>(world: &SimpleCommunicator, words: &str) {
        match world.rank() {
            1 => assert_fails(Window::<B>::allocate(world, 1), Type, words),
            _ => assert_fails(Window::<A>::allocate(world, 1), Type, words),
        }
    }
    disagree::<f64, i64>(
        &world,
        "f64 (size 8, alignment 8) on rank 0, but i64 (size 8, alignment 8) on rank 1",
    );
    disagree::<u32, [u32; 2]>(&world, "size 8");
    disagree::<[u64; 2], Aligned>(&world, "alignment 16");
    let words = "rank 0 makes a window that is allocated, but rank 1 one that is dynamic";
    match world.rank() {
        1 => assert_fails(DynamicWindow::<u8>::new(&world), RmaFlavor, words),
        _ => assert_fails(Window::<u8>::allocate(&world, 1), RmaFlavor, words),
    }
    Window::<u8>::allocate(&world, 1)?.free()
}

#[rmpi_safe::test(ranks = 2)]
fn a_program_s_own_collective_is_never_taken_for_a_window_s(world: SimpleCommunicator) -> Result<()> {
    for len in (8..=128).step_by(8) {
        let comm = world.duplicate();
        match world.rank() {
            0 => assert!(Window::<u8>::allocate(&comm, 1).is_err()),
            _ => assert!(
                comm.collective(rmpi_safe::collective::AllGather {
                    send: vec![0u8; len],
                    receive: vec![0u8; 2 * len]
                })
                .is_err()
            ),
        }
    }
    Ok(())
}

#[rmpi_safe::test(ranks = [2, 3])]
fn ranks_that_make_different_calls_poison_the_window(world: SimpleCommunicator) -> Result<()> {
    type Call = (fn(&mut Window<u8>) -> Result<()>, &'static str);
    let fence: Call = (|window| window.fence().map(drop), "opens a fence epoch");
    let pairs: [[Call; 2]; 4] = [
        [fence, (|window| window.freeze().map(drop), "freezes the window")],
        [fence, (|window| window.set_info(&Info::new()), "sets the window's hints")],
        [fence, (|window| AnyWindow::as_core(window).free().wait(), "frees the window")],
        [
            (|window| window.fence()?.close(), "closes its fence"),
            (|window| window.fence()?.next(), "goes on to the next"),
        ],
    ];
    // A window's collectives move from messages to shared memory after some use.
    for (pair, warm_up) in pairs.into_iter().flat_map(|pair| [(pair, 0), (pair, 300)]) {
        let ((call, deed), mut window) = (pair[usize::from(world.rank() > 0)], Window::allocate(&world, 1)?);
        (0..warm_up).try_for_each(|_| window.fence()?.close())?;
        let error = call(&mut window).unwrap_err();
        let (class, words) =
            (error.class(), &format!("on a window that is poisoned, because this rank {deed}"));
        // Among three, a rank may only learn that another has given up.
        assert!(class == RmaSync || class == ProcAborted && world.size() > 2, "{error:?}");
        assert_fails(window.local(), class, words);
        assert_fails(window.lock_all(), class, words);
        assert_fails(window.post(&[]), class, words);
        assert_fails(window.into_vec(), class, words);
    }
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn refused_allocations_use_up_no_addresses(_world: SimpleCommunicator) -> Result<()> {
    let mut first = SharedBuffer::<u8>::zeroed(1)?;
    assert!((0..1 << 18).all(|_| SharedBuffer::<u8>::zeroed((1 << 46) - 4096).is_err()));
    first[0] = 1;
    assert_eq!(*SharedBuffer::<u8>::zeroed(1)?, [0]);
    Ok(())
}

#[test]
fn a_window_cannot_be_used_after_finalizing() {
    assert_ends(0, "", || {
        let universe = rmpi_safe::initialize().unwrap();
        let mut window = Window::<u8>::allocate(&universe.world(), 1).unwrap();
        drop(universe);
        assert_fails(window.lock_all(), Other, "finalized");
        assert_fails(window.start(&[]), Other, "finalized");
        assert_fails(window.local(), Other, "finalized");
        assert_fails(window.free(), Other, "finalized");
    });
}
