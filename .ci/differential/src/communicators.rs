//! Steps with groups, communicator constructors and Cartesian topologies.

use mpi::Rank;
use mpi::topology::{Color, SimpleCommunicator, SystemGroup, UserGroup};
use mpi::traits::*;

use crate::step::Step;

/// Some of the communicator's ranks, in any order.
fn subgroup(step: &mut Step) -> UserGroup {
    let mut ranks = Vec::from_iter(0..step.size);
    step.shared.shuffle(&mut ranks);
    ranks.truncate(step.shared.usize(..=ranks.len()));
    if step.shared.bool() { step.comm.group().include(&ranks) } else { step.comm.group().exclude(&ranks) }
}

/// Records the members' world ranks, and this process's place among them.
fn note_group(step: &mut Step, name: &str, group: &UserGroup) {
    let members =
        group.translate_ranks(&Vec::from_iter(0..group.size()), &SimpleCommunicator::world().group());
    step.note(name, (members, group.rank()));
}

pub fn groups(step: &mut Step) {
    let (first, second) = (subgroup(step), subgroup(step));
    note_group(step, "union", &first.union(&second));
    note_group(step, "intersection", &first.intersection(&second));
    note_group(step, "difference", &first.difference(&second));
    step.note("compare", (first.compare(&second), first.compare(&SystemGroup::empty())));
    step.note("translate_rank", step.comm.group().translate_rank(step.rank, &first));
}

pub fn construct(step: &mut Step) -> Option<SimpleCommunicator> {
    let (comm, key) = (step.comm, step.own.i32(-2..2));
    let color =
        if step.own.u8(..8) == 0 { Color::undefined() } else { Color::with_value(step.own.i32(0..5) / 4) };
    let made = match step.shared.u8(..7) {
        0 => Some(comm.duplicate()),
        1 => comm.split_by_color(color),
        2 => comm.split_by_color_with_key(color, key),
        3 => Some(comm.split_shared(key)),
        4 => comm.split_by_subgroup_collective(&subgroup(step)),
        5 => comm.split_by_subgroup(&subgroup(step)),
        _ => comm.split_by_subgroup_with_tag(&subgroup(step), step.tag),
    };
    step.note("constructed", made.as_ref().map(|made| (made.rank(), made.size(), made.compare(comm))));
    let made = made?;
    note_group(step, "members", &made.group());
    made.set_name(&format!("step {}", step.tag));
    step.note("name", (made.get_name(), made.test_inter(), made.topology()));
    Some(made)
}

pub fn grid(step: &mut Step) {
    let (mut dimensions, mut room) = (Vec::new(), step.size);
    for _ in 0..step.shared.u8(1..4) {
        let length = step.shared.i32(1..=room);
        dimensions.push(length);
        room /= length;
    }
    let (periods, kept): (Vec<_>, Vec<_>) =
        dimensions.iter().map(|_| (step.shared.bool(), step.shared.bool())).unzip();
    let Some(grid) = step.comm.create_cartesian_communicator(&dimensions, &periods, false) else {
        return step.note("outside the grid", dimensions);
    };
    let layout = grid.get_layout();
    step.note("layout", (grid.rank(), layout.dims, layout.periods, layout.coords));
    let mut coordinates = grid.rank_to_coordinates(step.own.i32(0..grid.size()));
    step.note("coordinates", &coordinates);
    for axis in 0..grid.num_dimensions() {
        let shifted: (Option<Rank>, _) = grid.shift(axis, step.own.i32(-4..=4));
        step.note("shift", shifted);
        if periods[axis as usize] {
            coordinates[axis as usize] += step.own.i32(-5..=5);
        }
    }
    // SAFETY: only periodic coordinates have left the grid. rsmpi's checked form refuses a coordinate of 0.
    step.note("coordinates_to_rank", unsafe { grid.coordinates_to_rank_unchecked(&coordinates) });
    let slice = grid.subgroup(&kept);
    step.note("subgroup", slice.num_dimensions());
    note_group(step, "subgroup", &slice.group());
}
