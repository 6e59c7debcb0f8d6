//! The hints of windows.

use rmpi_safe::error::ErrorClass::{Arg, InfoValue, RmaSync, Size};

use super::*;
use crate::failure::assert_fails;

const DEFAULTS: [(&str, &str); 7] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
    ("mpi_accumulate_granularity", "0"),
    ("mpi_memory_alloc_kinds", "mpi,system"),
];

#[rmpi_safe::test(ranks = 2)]
fn every_honoured_key_has_its_default_and_none_comes_from_the_communicator(
    world: SimpleCommunicator,
) -> Result<()> {
    world.set_info(&Info::from([("no_locks", "true")]))?;
    let window = Window::<u8>::allocate(&world, 1)?;
    assert_eq!((window.info(), window.requested_info()), (Info::from(DEFAULTS), Info::new()));
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn hints_are_kept_as_typed_and_only_those_in_use_are_reported(world: SimpleCommunicator) -> Result<()> {
    let honoured = [
        ("same_size", " YES"),
        ("accumulate_ordering", "waw, rar"),
        ("mpi_minimum_memory_alignment", "2048"),
    ];
    let ignored =
        [("colour", "blue"), ("mpi_accumulate_granularity", "24"), ("alloc_shared_noncontig", "true")];
    let mut given: Info = honoured.into_iter().chain(ignored).collect();
    let mut in_use: Info = DEFAULTS.into_iter().chain(honoured).collect();
    let window = Window::<u8>::allocate_with(&world, 1, &given)?;
    assert_eq!((window.info(), window.requested_info()), (in_use.clone(), given.clone()));
    assert_eq!(window.base().addr() % 2048, 0);

    // What only counts at creation keeps its value.
    let later = [("accumulate_ops", "same_op"), ("same_size", "false")];
    window.set_info(&later.into())?;
    given.extend(later);
    in_use.extend([later[0]]);
    assert_eq!((window.info(), window.requested_info()), (in_use, given));

    let huge = WindowHints::builder().minimum_memory_alignment(1 << 30).build().into();
    assert_eq!(Window::<u8>::allocate_with(&world, 1, &huge)?.info(), Info::from(DEFAULTS));
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_bad_or_unequal_value_fails_on_every_rank(world: SimpleCommunicator) -> Result<()> {
    let (window, is_first) = (Window::<u8>::allocate(&world, 1)?, world.rank() == 0);
    let bad = [
        ("no_locks", "1"),
        ("accumulate_ordering", "rar,wow"),
        ("accumulate_ops", "any"),
        ("mpi_accumulate_granularity", "-8"),
        ("mpi_minimum_memory_alignment", "48"),
    ];
    for (key, value) in bad {
        let (info, class, words) =
            if is_first { ([(key, value)].into(), InfoValue, key) } else { (Info::new(), Arg, "rank 0") };
        assert_fails(Window::<u8>::allocate_with(&world, 1, &info), class, words);
        assert_fails(window.set_info(&info), class, words);
    }
    for pair in [("same_size", "true"), ("same_disp_unit", "true"), ("mpi_accumulate_granularity", "64")] {
        let info = Info::from_iter(is_first.then_some(pair));
        assert_fails(Window::<u8>::allocate_with(&world, 1, &info), InfoValue, pair.0);
        assert_fails(window.set_info(&info), InfoValue, pair.0);
    }
    assert!(window.requested_info().is_empty());
    window.free()
}

#[rmpi_safe::test(ranks = 2, nodes = [0, 1])]
fn breaking_a_hint_is_an_error(world: SimpleCommunicator) -> Result<()> {
    let same_size = WindowHints::builder().same_size(true).build().into();
    assert_fails(Window::<u8>::allocate_with(&world, world.rank() as usize, &same_size), Size, "same_size");

    let no_locks = WindowHints::builder().no_locks(world.rank() == 1).build().into();
    let mut window = Window::<u8>::allocate_with(&world, 1, &no_locks)?;
    assert_fails(window.lock(1, LockKind::Shared), RmaSync, "a lock on rank 1 breaks its hint no_locks");
    match world.rank() {
        0 => assert_fails(window.lock_all()?.put(1, 0, &[1]), RmaSync, "no_locks"),
        _ => assert_fails(window.lock_all(), RmaSync, "no_locks"),
    }
    window.local()?[0] = 4;
    window.set_info(&WindowHints::builder().no_locks(false).build().into())?;
    assert_eq!(window.lock_all()?.fetch(1, 0)?, 4);
    Ok(())
}
