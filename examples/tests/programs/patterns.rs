//! The examples that show one pattern each. They check their own answers.

use crate::{assert_fails, example_on, output_of};

#[test]
fn hypercube_gathers_on_powers_of_two_and_refuses_other_counts() {
    for (ranks, steps) in [(1, 0), (2, 1), (8, 3)] {
        let printed = output_of(example_on(ranks, "hypercube").args(["--block", "7", "--rounds", "20"]));
        assert_eq!(
            printed,
            format!("{ranks} ranks gathered {} numbers in {steps} steps, 20 times\n", 7 * ranks)
        );
    }
    assert_fails(&mut example_on(3, "hypercube"), "a hypercube needs a power of two of ranks, and 3 is none");
}

#[test]
fn linked_list_has_the_values_of_all_ranks() {
    for (ranks, values) in [(1, 100), (2, 300), (3, 0), (3, 100), (5, 50)] {
        let printed = output_of(example_on(ranks, "linked_list").args(["--values", &values.to_string()]));
        assert!(printed.starts_with(&format!("the list has all {} values, ", ranks * values)), "{printed}");
    }
}

#[test]
fn sort_library_sorts_on_any_number_of_ranks() {
    for (ranks, values) in [(1, 100), (2, 5000), (3, 0), (3, 100), (11, 100)] {
        let printed = output_of(example_on(ranks, "sort_library").args(["--values", &values.to_string()]));
        assert!(printed.starts_with(&format!("sorted {} numbers ", ranks * values)), "{printed}");
    }
}

#[test]
fn sort_library_refuses_unequal_shares() {
    let mut command = example_on(1, "sort_library");
    let program = command.get_args().last().unwrap().to_owned();
    command.args(["--values", "3", ":"]).arg(program).args(["--values", "4"]);
    assert_fails(&mut command, "all ranks must have as many values, but they have [3, 4]");
}

#[test]
fn work_stealing_does_each_task_once() {
    for ranks in [1, 2, 3, 5] {
        let printed = output_of(example_on(ranks, "work_stealing").args(["--queens", "8"]));
        let (answer, shares) = printed.split_once('\n').unwrap();
        assert_eq!(answer, "8 queens have 92 solutions");
        let tasks = shares.lines().map(|line| line.split(' ').nth(3).unwrap().parse::<u32>().unwrap());
        // The boards with up to three queens.
        assert_eq!(tasks.sum::<u32>(), 1 + 8 + 42 + 140);
    }
    assert!(
        output_of(example_on(3, "work_stealing").args(["--queens", "1"])).starts_with("1 queens have 1 ")
    );
    assert_fails(example_on(1, "work_stealing").args(["--queens", "17"]), "17 is not in 1..=16");
}
