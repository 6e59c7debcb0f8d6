//! Which cells a rank has, and where they lie in its array. Every pair gives the rows first, and then the columns.

use std::ops::Range;

use rmpi_safe::prelude::*;

/// A rectangle of the plate's cells. Its array also has a *halo*: a frame of one cell, for the neighbours' edges.
pub(crate) struct Tile([Range<usize>; 2]);

impl Tile {
    /// The tile at `place`, when a plate of `size` cells is cut into a grid of `tiles`.
    pub(crate) fn new(size: [usize; 2], tiles: [i32; 2], place: &[i32]) -> Self {
        Self([0, 1].map(|axis| {
            let cut = |index: i32| size[axis] * index as usize / tiles[axis] as usize;
            cut(place[axis])..cut(place[axis] + 1)
        }))
    }

    /// The shape of its array.
    pub(crate) fn shape(&self) -> [usize; 2] {
        self.0.each_ref().map(|range| range.len() + 2)
    }

    /// Each of its cells: where that is on the plate, and where in the array.
    pub(crate) fn cells(&self) -> impl Iterator<Item = ([usize; 2], usize)> {
        let [rows, columns] = &self.0;
        rows.clone().flat_map(move |row| {
            let start = (row - rows.start + 1) * self.shape()[1] + 1;
            columns.clone().map(move |column| [row, column]).zip(start..)
        })
    }

    /// Those of its cells that are in a neighbour's halo.
    pub(crate) fn edge(&self, neighbour: &Self) -> Self {
        Self([0, 1].map(|axis| {
            let (own, other) = (&self.0[axis], &neighbour.0[axis]);
            own.start.max(other.start.saturating_sub(1))..own.end.min(other.end + 1)
        }))
    }

    /// Where its cells are in the array of `holder`, which may have them in its halo.
    pub(crate) fn within(&self, holder: &Self) -> Result<Selection<f64>> {
        let ranges = [0, 1].map(|axis| {
            let index = |cell: usize| cell + 1 - holder.0[axis].start;
            index(self.0[axis].start)..index(self.0[axis].end)
        });
        Selection::subarray(Subarray::new(holder.shape(), ranges))
    }

    /// Where its cells are in an array of the whole plate.
    pub(crate) fn on_plate(&self, size: [usize; 2]) -> Subarray {
        Subarray::new(size, self.0.clone())
    }
}
