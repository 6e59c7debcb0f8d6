//! The rule of one step, and a solution of it that is known at every step. The plate's rim is held at 0.

use std::f64::consts::PI;

/// How much of its difference from each neighbour a cell loses in a step. Above 1/4 the rule is unstable.
const RATE: f64 = 0.2;

/// The sine waves that the plate starts with: how many half waves fit its height and its width, and the amplitude.
const WAVES: [([f64; 2], f64); 5] =
    [([1.0, 1.0], 0.3), ([1.0, 2.0], 0.5), ([3.0, 4.0], 0.5), ([4.0, 7.0], -0.5), ([9.0, 12.0], 0.8)];

/// A cell's next temperature.
pub(crate) fn next(cell: f64, neighbours: [f64; 4]) -> f64 {
    cell + RATE * (neighbours.iter().sum::<f64>() - 4.0 * cell)
}

/// The temperature of each cell of a plate at `step`. A step only scales each wave, by a factor of the wave's own.
pub(crate) fn exact(size: [usize; 2], step: u64) -> impl Fn([usize; 2]) -> f64 {
    let waves = WAVES.map(|(halves, amplitude)| {
        let angles = [0, 1].map(|axis| PI * halves[axis] / (size[axis] + 1) as f64);
        let [down, across] = angles.map(f64::cos);
        (angles, amplitude * next(1.0, [down, down, across, across]).powf(step as f64))
    });
    move |cell| {
        let [row, column] = cell.map(|index| (index + 1) as f64);
        waves
            .iter()
            .map(|([down, across], height)| height * (down * row).sin() * (across * column).sin())
            .sum()
    }
}
