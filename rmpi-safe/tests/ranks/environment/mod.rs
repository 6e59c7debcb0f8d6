//! The test attribute, and facts about the library and the job.

mod sessions;

use rmpi_safe::prelude::*;
use rmpi_safe::{Threading, environment};

#[rmpi_safe::test(ranks = [1, 2, 5])]
fn a_test_has_the_ranks_that_its_name_says(world: SimpleCommunicator) {
    let thread = std::thread::current();
    assert!(thread.name().unwrap().contains(&format!("_on_{}_rank", world.size())));
}

#[rmpi_safe::test(ranks = [3])]
#[should_panic(expected = "rank 2 objects")]
fn a_panic_on_one_rank_can_be_expected(world: SimpleCommunicator) -> Result<()> {
    assert!(world.rank() != 2, "rank {} objects", world.rank());
    Ok(())
}

#[rmpi_safe::test(ranks = 2)]
fn a_caught_panic_ends_nothing(world: SimpleCommunicator) {
    assert!(std::panic::catch_unwind(|| SimpleCommunicator::world().process_at_rank(2).rank()).is_err());
    assert_eq!(world.size(), 2);
}

#[rmpi_safe::test(ranks = 2)]
fn the_environment_describes_the_job(_world: SimpleCommunicator) {
    assert_eq!(environment::threading_support(), Threading::Multiple);
    let info = environment::info();
    assert_eq!(info.get("maxprocs"), Some("2"));
    assert_eq!(info.get("host"), environment::processor_name().as_deref().ok());
    assert_eq!(info.get("mpi_memory_alloc_kinds"), Some("mpi,system"));
}

#[test]
fn the_clock_and_the_versions_need_no_initializing() {
    let start = rmpi_safe::time();
    std::thread::sleep(std::time::Duration::from_millis(2));
    assert!(rmpi_safe::time() - start >= 0.001);
    assert!((1e-10..0.1).contains(&rmpi_safe::time_resolution()));
    assert_eq!(environment::version(), (5, 0));
    assert!(environment::library_version().unwrap().starts_with("rmpi "));
}

#[rmpi_safe::test(ranks = 1)]
fn the_main_thread_is_the_one_that_initialized(_world: SimpleCommunicator) {
    assert!(environment::is_main_thread());
    assert!(!std::thread::spawn(environment::is_main_thread).join().unwrap());
}

#[test]
fn confinement_to_a_part_of_the_machine_implies_that_to_the_larger_ones() {
    let info = environment::hardware_info();
    let parts = ["hardware_thread", "core", "package", "machine"];
    let confined: Vec<bool> =
        parts.iter().filter_map(|part| info.get(&format!("rmpi://{part}"))?.parse().ok()).collect();
    assert!(
        confined.len() == info.len() && confined.is_sorted() && confined.last() == Some(&true),
        "{info:?}"
    );
    assert!(!confined[0] || std::thread::available_parallelism().unwrap().get() == 1);
}
