//! The plate as one rank sees it: a tile in a window, whose halo the neighbours fill.

use anyhow::{Context, Result, ensure};
use rmpi_safe::prelude::*;
use rmpi_safe::topology::{CartesianCommunicator, balance_dimensions};
use rmpi_safe::window::Shaped;

use crate::physics;
use crate::tile::Tile;

/// One put: from this rank's array to the halo of a neighbour's.
struct Edge {
    neighbour: Rank,
    from: Shaped<Own>,
    to: Shaped<usize>,
}

/// All its methods are collective.
pub(crate) struct Plate {
    pub(crate) grid: CartesianCommunicator,
    /// The rows and the columns of the whole plate.
    pub(crate) size: [usize; 2],
    pub(crate) tile: Tile,
    pub(crate) step: u64,
    /// The tile's array at that step.
    pub(crate) cells: Window<f64>,
    /// Room for the next step. The two windows take turns.
    spare: Window<f64>,
    edges: Vec<Edge>,
}

impl Plate {
    /// The plate at step 0.
    pub(crate) fn new(world: &SimpleCommunicator, size: [usize; 2]) -> Result<Self> {
        let [more, fewer] = balance_dimensions(world.size(), [0, 0])?;
        let tiles = if size[0] >= size[1] { [more, fewer] } else { [fewer, more] };
        let ([down, across], [height, width]) = (tiles, size);
        ensure!(
            down as usize <= height && across as usize <= width,
            "{} ranks need a plate of at least {across} by {down} cells, but this one has {width} by {height}",
            world.size()
        );
        let grid = world
            .create_cartesian_communicator(&tiles, &[false; 2], false)
            .context("no place in the grid")?;
        let tile_of = |rank| Tile::new(size, tiles, &grid.rank_to_coordinates(rank));
        let tile = tile_of(grid.rank());
        let len = tile.shape().iter().product();

        let mut edges = Vec::new();
        for neighbour in (0..2).flat_map(|axis| <[_; 2]>::from(grid.shift(axis, 1))).flatten() {
            let other = tile_of(neighbour);
            let edge = tile.edge(&other);
            let (from, to) = (edge.within(&tile)?.on(Own(0..len)), edge.within(&other)?.on(0));
            edges.push(Edge { neighbour, from, to });
        }

        // A window starts as zeros, and where the halo is the plate's rim it stays so.
        let (mut cells, spare) = (Window::allocate(&grid, len)?, Window::allocate(&grid, len)?);
        let (mut array, start) = (cells.local()?, physics::exact(size, 0));
        tile.cells().for_each(|(cell, index)| array[index] = start(cell));
        drop(array);
        Ok(Self { grid, size, tile, step: 0, cells, spare, edges })
    }

    /// Takes one step.
    pub(crate) fn advance(&mut self) -> Result<()> {
        let epoch = self.cells.fence()?;
        for Edge { neighbour, from, to } in &self.edges {
            epoch.put(*neighbour, to.clone(), from)?;
        }
        epoch.close()?;

        relax(&self.cells.local()?, &mut self.spare.local()?, self.tile.shape()[1]);
        std::mem::swap(&mut self.cells, &mut self.spare);
        self.step += 1;
        Ok(())
    }

    /// How far the worst cell is from its exact temperature.
    pub(crate) fn error(&mut self) -> Result<f64> {
        let exact = physics::exact(self.size, self.step);
        self.greatest(|cell, temperature| (temperature - exact(cell)).abs())
    }

    /// The greatest value of a function of a cell's place and temperature.
    pub(crate) fn greatest(&mut self, measure: impl Fn([usize; 2], f64) -> f64) -> Result<f64> {
        let array = self.cells.local()?;
        let own = self.tile.cells().map(|(cell, index)| measure(cell, array[index])).max_by(f64::total_cmp);
        Ok(self.grid.all_reduce(own.context("an empty tile")?, SystemOperation::max())?)
    }
}

/// Works out all but the halo of an array with rows of `width`.
fn relax(old: &[f64], new: &mut [f64], width: usize) {
    for (rows, new) in old.windows(3 * width).step_by(width).zip(new.chunks_mut(width).skip(1)) {
        let (above, row, below) = (&rows[..width], &rows[width..2 * width], &rows[2 * width..]);
        for x in 1..width - 1 {
            new[x] = physics::next(row[x], [above[x], below[x], row[x - 1], row[x + 1]]);
        }
    }
}
