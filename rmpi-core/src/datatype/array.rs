//! Parts of multidimensional arrays: a box, or one process's share of a distribution.

use std::ops::Range;

use super::Layout;
use super::geometry::Geometry;
use crate::ensure;
use crate::error::Result;

/// The most axes that an array may have.
const MAX_AXES: usize = 32;

/// Which axis of an array is contiguous in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// The last, as in Rust and C.
    #[default]
    #[doc(alias = "MPI_ORDER_C")]
    RowMajor,
    /// The first, as in Fortran.
    #[doc(alias = "MPI_ORDER_FORTRAN")]
    ColumnMajor,
}

/// A box within an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subarray {
    /// From 1 to 32 axes.
    pub axes: Vec<SubarrayAxis>,
    /// How the array is stored.
    pub order: Order,
}

/// One axis of a [`Subarray`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SubarrayAxis {
    /// The length of the whole array.
    pub size: usize,
    /// The indices within the box. There may be none.
    pub range: Range<usize>,
}

/// One process's share of an array that is distributed over a grid of processes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Darray {
    /// The process. The grid is numbered in row-major order, whatever the array's.
    pub rank: usize,
    /// From 1 to 32 axes.
    pub axes: Vec<DarrayAxis>,
    /// How the array is stored.
    pub order: Order,
}

/// One axis of a [`Darray`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DarrayAxis {
    /// The length of the whole array.
    pub size: usize,
    /// The length of the process grid.
    pub processes: usize,
    /// How indices are dealt to those processes.
    pub distribution: Distribution,
}

/// How the indices of one axis are dealt to processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    /// The first process gets all.
    #[doc(alias = "MPI_DISTRIBUTE_NONE")]
    None,
    /// One block each, of the given length or else the shortest that covers the axis.
    #[doc(alias = "MPI_DISTRIBUTE_BLOCK")]
    Block(Option<usize>),
    /// Blocks of the given length, in turns.
    #[doc(alias = "MPI_DISTRIBUTE_CYCLIC")]
    Cyclic(usize),
}

/// What both kinds of array choose on one axis: `block` indices at `first`, and again every `period`.
struct Choice {
    size: usize,
    first: usize,
    block: usize,
    period: usize,
}

impl Choice {
    fn geometry(&self, element: &Geometry, extent: isize) -> Option<Geometry> {
        let bytes = |indices: usize| isize::try_from(indices).ok()?.checked_mul(extent);
        let rest = self.size.saturating_sub(self.first);
        let (rounds, tail) = (rest / self.period, (rest % self.period).min(self.block));
        let whole_blocks = match rounds {
            0 => None,
            _ => Some(element.repeated(self.block, extent)?.repeated(rounds, bytes(self.period)?)),
        };
        let last_block = element.repeated(tail, extent)?.shifted(bytes(rounds * self.period)?);
        let chosen = Geometry::joined(whole_blocks.into_iter().chain([last_block]))?;
        chosen.shifted(bytes(self.first.min(self.size))?)?.resized(0, bytes(self.size)?)
    }
}

fn nest(mut axes: Vec<Choice>, order: Order, old: &Layout) -> Option<Geometry> {
    if order == Order::RowMajor {
        axes.reverse();
    }
    let (mut geometry, mut extent) = (old.geometry.clone(), old.extent());
    for axis in axes {
        geometry = axis.geometry(&geometry, extent)?;
        extent = geometry.bounds()?.extent()?;
    }
    Some(geometry)
}

fn check_axis_count(axes: usize) -> Result<()> {
    ensure!((1..=MAX_AXES).contains(&axes), Arg, "an array has from 1 to {MAX_AXES} axes, not {axes}");
    Ok(())
}

impl Subarray {
    /// The box `ranges` of a row-major array whose shape is `sizes`.
    pub fn new<const N: usize>(sizes: [usize; N], ranges: [Range<usize>; N]) -> Self {
        let axes = sizes.into_iter().zip(ranges).map(|(size, range)| SubarrayAxis { size, range }).collect();
        Self { axes, order: Order::RowMajor }
    }

    pub(super) fn check(&self) -> Result<()> {
        check_axis_count(self.axes.len())?;
        for (index, SubarrayAxis { size, range }) in self.axes.iter().enumerate() {
            let inside = range.start <= range.end && range.end <= *size;
            ensure!(inside, Arg, "indices {range:?} are outside axis {index} of the array, of length {size}");
        }
        Ok(())
    }

    pub(super) fn geometry(&self, old: &Layout) -> Option<Geometry> {
        let choose = |SubarrayAxis { size, range }: &SubarrayAxis| Choice {
            size: *size,
            first: range.start,
            block: range.len(),
            period: usize::MAX,
        };
        nest(self.axes.iter().map(choose).collect(), self.order, old)
    }
}

impl DarrayAxis {
    fn block(&self) -> usize {
        match self.distribution {
            Distribution::None => self.size.max(1),
            Distribution::Block(None) => self.size.div_ceil(self.processes).max(1),
            Distribution::Block(Some(block)) | Distribution::Cyclic(block) => block,
        }
    }
}

impl Darray {
    pub(super) fn check(&self) -> Result<()> {
        check_axis_count(self.axes.len())?;
        for (index, axis @ &DarrayAxis { size, processes, distribution }) in self.axes.iter().enumerate() {
            ensure!(processes > 0, Arg, "axis {index} of the array is distributed over no processes");
            let block = axis.block();
            ensure!(block > 0, Arg, "axis {index} of the array is distributed in blocks of length 0");
            ensure!(
                matches!(distribution, Distribution::Cyclic(_)) || block.saturating_mul(processes) >= size,
                Arg,
                "{processes} blocks of {block} do not cover axis {index} of the array, of length {size}"
            );
        }
        let grid = self.axes.iter().fold(1usize, |grid, axis| grid.saturating_mul(axis.processes));
        let rank = self.rank;
        ensure!(rank < grid, Arg, "rank {rank} is outside the array's grid of {grid} processes");
        Ok(())
    }

    pub(super) fn geometry(&self, old: &Layout) -> Option<Geometry> {
        let mut rank = self.rank;
        let choose = |axis: &DarrayAxis| {
            let (coordinate, block) = (rank % axis.processes, axis.block());
            rank /= axis.processes;
            let (first, period) = (block.saturating_mul(coordinate), block.saturating_mul(axis.processes));
            Choice { size: axis.size, first, block, period }
        };
        let mut axes: Vec<_> = self.axes.iter().rev().map(choose).collect();
        axes.reverse();
        nest(axes, self.order, old)
    }
}
