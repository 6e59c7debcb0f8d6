//! Heat diffusion on a torus. Each rank has one small tile, and swaps its four edges with its neighbours at every step.

use std::f64::consts::TAU;
use std::{array, mem};

use rmpi_safe::Tag;
use rmpi_safe::prelude::*;
use rmpi_safe::request::scope;
use rmpi_safe::topology::{CartesianCommunicator, balance_dimensions};

use crate::harness::{Case, Harness};

const CHECKED_STEPS: i32 = 50;

/// A rank's cells, within a halo of its neighbours'. `N` counts that too.
type Tile<const N: usize> = [[f64; N]; N];

/// The ranks to the north, south, west and east, so that `side ^ 1` is the opposite side.
type Neighbours = [Rank; 4];

/// `stage` is room for the columns that leave, and for those that come.
fn exchange<const N: usize>(
    grid: &CartesianCommunicator,
    neighbours: Neighbours,
    tile: &mut Tile<N>,
    stage: &mut [[f64; N]; 4],
) {
    let [left, right, west, east] = stage;
    for row in 1..N - 1 {
        (left[row], right[row]) = (tile[row][1], tile[row][N - 2]);
    }
    let [north, top, .., bottom, south] = &mut tile[..] else { unreachable!("a tile has at least two rows") };
    // A message's tag is the side through which it leaves.
    scope(|scope| {
        let send = |tag: usize, edge| {
            grid.process_at_rank(neighbours[tag]).immediate_send_with_tag(scope, edge, tag as Tag)
        };
        let sends = [
            send(0, &top[1..N - 1]),
            send(1, &bottom[1..N - 1]),
            send(2, &left[1..N - 1]),
            send(3, &right[1..N - 1]),
        ];
        for (tag, halo) in [south, north, east, west].into_iter().enumerate() {
            grid.process_at_rank(neighbours[tag ^ 1]).receive_into_with_tag(&mut halo[1..N - 1], tag as Tag);
        }
        sends.into_iter().for_each(|send| send.wait_without_status());
    });
    for row in 1..N - 1 {
        (tile[row][0], tile[row][N - 1]) = (west[row], east[row]);
    }
}

#[inline(never)]
fn relax<const N: usize>(old: &Tile<N>, new: &mut Tile<N>) {
    for row in 1..N - 1 {
        let (above, here, below) = (&old[row - 1], &old[row], &old[row + 1]);
        for at in 1..N - 1 {
            new[row][at] = 0.2 * (above[at] + below[at] + here[at - 1] + here[at + 1] + here[at]);
        }
    }
}

fn diffuse<const N: usize>(harness: &Harness, name: &str, grid: &CartesianCommunicator) -> Result<()> {
    let [(north, south), (west, east)] = [0, 1].map(|dimension| grid.shift(dimension, 1));
    let neighbours = [north, south, west, east].map(|rank| rank.expect("a torus has no edge"));

    // A diagonal wave keeps its shape, and fades by a known factor at each step.
    let (layout, side) = (grid.get_layout(), N - 2);
    let turn = |axis: usize| TAU / (layout.dims[axis] as usize * side) as f64;
    let phase = |axis: usize, index: usize| turn(axis) * (layout.coords[axis] as usize * side + index) as f64;
    let wave = |height: f64| -> Tile<N> {
        array::from_fn(|row| array::from_fn(|at| 1.0 + height * (phase(0, row) + phase(1, at)).sin()))
    };
    let fading = 0.2 * (1.0 + 2.0 * turn(0).cos() + 2.0 * turn(1).cos());

    let (mut tile, mut spare, mut stage) = (Box::new(wave(1.0)), Box::new(wave(0.0)), [[0.0; N]; 4]);
    let mut step = |tile: &mut Box<Tile<N>>| {
        exchange(grid, neighbours, tile, &mut stage);
        relax(tile, &mut spare);
        mem::swap(tile, &mut spare);
    };
    (0..CHECKED_STEPS).for_each(|_| step(&mut tile));
    let expected = wave(fading.powi(CHECKED_STEPS));
    let is_right = |row: usize| (1..=side).all(|at| (tile[row][at] - expected[row][at]).abs() < 1e-9);
    assert!((1..=side).all(is_right), "{name} got wrong data");

    harness.measure(Case { name, bytes: side * size_of::<f64>(), operations: 1 }, |steps| {
        (0..steps).for_each(|_| step(&mut tile));
        Ok(())
    })
}

pub(super) fn run(harness: &Harness, name: &str) -> Result<()> {
    let dims = balance_dimensions(harness.world.size(), [0; 2])?;
    let grid = harness.world.create_cartesian_communicator(&dims, &[true; 2], false).expect("all ranks fit");
    diffuse::<{ 8 + 2 }>(harness, name, &grid)?;
    diffuse::<{ 16 + 2 }>(harness, name, &grid)?;
    diffuse::<{ 32 + 2 }>(harness, name, &grid)
}
