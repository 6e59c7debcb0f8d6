//! The heap as an allocator.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::thread;

use rmpi_safe::prelude::*;

use super::{LEAST, is_shared, numbers, turn_on};
use crate::footprint::Footprint;

#[rmpi_safe::test(ranks = 1)]
fn a_vector_is_shared_for_as_long_as_it_is_long(_: SimpleCommunicator) {
    let mut early = numbers(LEAST, 1);
    turn_on();
    assert!(is_shared(&vec![1u8; LEAST]) && !is_shared(&vec![1u8; LEAST - 1]));
    early.reserve_exact(1);
    assert!(is_shared(&early) && early == numbers(LEAST, 1));
    early.truncate(9);
    early.shrink_to_fit();
    assert!(!is_shared(&early) && early == numbers(9, 1));

    #[derive(Clone)]
    #[repr(align(8192))]
    struct Aligned;
    let aligned = vec![(Aligned, 1u8); 9];
    assert!(is_shared(&aligned) && aligned.as_ptr().is_aligned());
    assert!(Vec::<u8>::new().try_reserve(1 << 60).is_err());
}

#[rmpi_safe::test(ranks = 1)]
fn vectors_of_several_threads_keep_their_bytes_as_they_come_grow_shrink_and_go(_: SimpleCommunicator) {
    turn_on();
    let churn = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut vectors = vec![(0u8, Vec::new()); 8];
        for step in 0..400 {
            let (byte, vector) = &mut vectors[random.usize(0..8)];
            let len = random.usize(0..16 * LEAST) >> random.usize(0..6);
            assert!(*vector == vec![*byte; vector.len()]);
            if step % 3 == 0 {
                *vector = vec![0; len];
                assert!(vector.iter().step_by(61).chain(vector.last()).all(|&byte| byte == 0));
                *byte = random.u8(..);
                vector.fill(*byte);
            } else {
                vector.resize(len, *byte);
                vector.shrink_to_fit();
            }
        }
    };
    thread::scope(|scope| (0..3).for_each(|seed| drop(scope.spawn(move || churn(seed)))));
}

#[rmpi_safe::test(ranks = 1)]
fn memory_is_taken_when_it_is_touched_and_given_back_when_it_is_freed(
    world: SimpleCommunicator,
) -> Result<()> {
    turn_on();
    let before = Footprint::measure(&world)?.shared_bytes;
    let taken = || Footprint::measure(&world).map(|now| now.shared_bytes.saturating_sub(before) >> 20);
    let many: Vec<_> = (0..20).map(|_| vec![1u8; 5 << 20]).collect();
    assert!(taken()? >= 99);
    drop(many);
    assert!(taken()? <= 65);

    // It lies over what the others have left.
    let mut vast = vec![0u8; 1 << 30];
    assert!(is_shared(&vast) && taken()? <= 1);
    assert!(vast[..100 << 20].iter().step_by(1 << 19).all(|&byte| byte == 0));
    vast[100 << 20..180 << 20].fill(1);
    vast.truncate(1 << 20);
    vast.shrink_to_fit();
    assert!(taken()? <= 2);
    Ok(())
}

#[rmpi_safe::test(ranks = 1)]
fn a_forked_child_can_read_allocate_and_free_but_not_change_its_parents_vectors(
    _: SimpleCommunicator,
) -> Result<()> {
    fn run_after_fork(mut work: impl FnMut() + Send + Sync + 'static) -> Result<std::process::ExitStatus> {
        let mut command = Command::new("true");
        command.arg("x".repeat(2 * LEAST));
        let work = move || {
            work();
            Ok(())
        };
        // SAFETY: glibc lets a child allocate, and nothing else that the work does takes a lock.
        Ok(unsafe { command.pre_exec(work) }.status()?)
    }

    turn_on();
    let (mut grown, mut dropped, mut written) =
        (numbers(LEAST, 1), Some(numbers(LEAST, 2)), numbers(LEAST, 3));
    let status = run_after_fork(move || {
        grown.push(0);
        assert!(grown[..LEAST] == numbers(LEAST, 1) && dropped.take() == Some(numbers(LEAST, 2)));
    })?;
    assert!(status.success());
    assert_eq!(
        run_after_fork(move || written[5] = 0)?.signal(),
        Some(rustix::process::Signal::SEGV.as_raw())
    );
    Ok(())
}
