//! Grids of ranks, numbered in row-major order.

use crate::error::Result;
use crate::ids::Rank;
use crate::{ensure, error};

/// A grid with any number of dimensions, each of which may wrap round. The last varies fastest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cartesian {
    dims: Vec<usize>,
    periods: Vec<bool>,
    size: usize,
}

impl Cartesian {
    /// The grid with these extents. Without dimensions it has one rank, and with an extent of 0 none.
    ///
    /// # Errors
    /// If the lists differ in length, or the grid has more points than there are ranks.
    pub fn new(dims: &[usize], periods: &[bool]) -> Result<Self> {
        let (count, flags) = (dims.len(), periods.len());
        ensure!(count == flags, Dims, "a grid of {count} dimensions needs as many periods, not {flags}");
        let size = dims.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent));
        ensure!(i32::try_from(size).is_ok(), Dims, "a grid of {dims:?} has too many points");
        Ok(Self { dims: dims.to_vec(), periods: periods.to_vec(), size })
    }

    /// The extent of each dimension.
    #[doc(alias("MPI_Cart_get", "MPI_Cartdim_get"))]
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    /// Whether each dimension wraps round.
    pub fn periods(&self) -> &[bool] {
        &self.periods
    }

    /// The number of points.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Where `rank` lies.
    ///
    /// # Errors
    /// If it is not in the grid.
    #[doc(alias = "MPI_Cart_coords")]
    pub fn coordinates(&self, rank: Rank) -> Result<Vec<i32>> {
        let mut rest = self.index_of(rank)?;
        let mut coordinates = vec![0; self.dims.len()];
        for (coordinate, extent) in coordinates.iter_mut().zip(&self.dims).rev() {
            *coordinate = (rest % extent) as i32;
            rest /= extent;
        }
        Ok(coordinates)
    }

    /// The rank at `coordinates`, which wrap round in periodic dimensions.
    ///
    /// # Errors
    /// If there is not one for each dimension, or one is outside a dimension that is not periodic.
    #[doc(alias = "MPI_Cart_rank")]
    pub fn rank_at(&self, coordinates: &[i32]) -> Result<Rank> {
        self.check_length("coordinates", coordinates.len())?;
        let outside = || error!(Arg, "{coordinates:?} is outside a grid of {:?}", self.dims);
        let mut index = 0usize;
        for (dimension, &coordinate) in coordinates.iter().enumerate() {
            let coordinate =
                self.wrap(dimension, coordinate.into()).filter(|_| self.size > 0).ok_or_else(outside)?;
            index = index * self.dims[dimension] + coordinate;
        }
        Ok(Rank::at(index))
    }

    /// The ranks `displacement` steps before and after `rank` in `dimension`, or [`Rank::NULL`] beyond an edge.
    ///
    /// # Errors
    /// If the grid lacks the rank or the dimension.
    #[doc(alias = "MPI_Cart_shift")]
    pub fn shift(&self, rank: Rank, dimension: usize, displacement: i32) -> Result<[Rank; 2]> {
        let (index, count) = (self.index_of(rank)?, self.dims.len());
        ensure!(dimension < count, Dims, "dimension {dimension} is outside a grid of {count} dimensions");
        let stride: usize = self.dims[dimension + 1..].iter().product();
        let here = index / stride % self.dims[dimension];
        Ok([-1, 1].map(|direction| {
            let there = self.wrap(dimension, here as i64 + direction * i64::from(displacement));
            there.map_or(Rank::NULL, |there| Rank::at(index - here * stride + there * stride))
        }))
    }

    /// For each dimension in turn, the ranks one step before and after `rank`.
    pub(crate) fn neighbors(&self, rank: Rank) -> Result<Vec<Rank>> {
        let pairs = (0..self.dims.len()).map(|dimension| self.shift(rank, dimension, 1));
        Ok(pairs.collect::<Result<Vec<_>>>()?.into_flattened())
    }

    /// The grid of the dimensions that `retain` marks, and the first rank of the copy of it that holds `rank`.
    pub(crate) fn slice(&self, rank: Rank, retain: &[bool]) -> Result<(Self, Rank)> {
        self.check_length("flags", retain.len())?;
        let mut origin = self.coordinates(rank)?;
        let (mut dims, mut periods) = (Vec::new(), Vec::new());
        for dimension in (0..retain.len()).filter(|&dimension| retain[dimension]) {
            origin[dimension] = 0;
            dims.push(self.dims[dimension]);
            periods.push(self.periods[dimension]);
        }
        Ok((Self::new(&dims, &periods)?, self.rank_at(&origin)?))
    }

    fn wrap(&self, dimension: usize, coordinate: i64) -> Option<usize> {
        let extent = self.dims[dimension] as i64;
        let coordinate =
            if self.periods[dimension] { coordinate.checked_rem_euclid(extent)? } else { coordinate };
        (0..extent).contains(&coordinate).then_some(coordinate as usize)
    }

    fn index_of(&self, rank: Rank) -> Result<usize> {
        ensure!(rank.index() < self.size, Rank, "rank {rank} is outside a grid of {} ranks", self.size);
        Ok(rank.index())
    }

    fn check_length(&self, what: &str, len: usize) -> Result<()> {
        let count = self.dims.len();
        ensure!(len == count, Dims, "a grid of {count} dimensions needs as many {what}, not {len}");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shifts_agree_with_coordinates() {
        let grid = Cartesian::new(&[3, 1, 2, 4], &[false, true, true, false]).unwrap();
        assert_eq!(grid.coordinates(Rank(13)), Ok(vec![1, 0, 1, 1]));
        for rank in (0..24).map(Rank) {
            let here = grid.coordinates(rank).unwrap();
            assert_eq!(grid.rank_at(&here), Ok(rank));
            for (dimension, displacement) in
                (0..4).flat_map(|dimension| (-5..=5).map(move |by| (dimension, by)))
            {
                let expected = [-displacement, displacement].map(|step| {
                    let mut there = here.clone();
                    there[dimension] += step;
                    grid.rank_at(&there).unwrap_or(Rank::NULL)
                });
                assert_eq!(grid.shift(rank, dimension, displacement), Ok(expected));
            }
        }
    }

    #[test]
    fn extreme_grids_and_displacements() {
        let point = Cartesian::new(&[], &[]).unwrap();
        assert_eq!((point.size(), point.rank_at(&[])), (1, Ok(Rank(0))));
        let nothing = Cartesian::new(&[usize::MAX, usize::MAX, 0], &[true; 3]).unwrap();
        assert!(nothing.size() == 0 && nothing.rank_at(&[5, 5, 0]).is_err());
        assert!(Cartesian::new(&[1 << 32, 1 << 32], &[false; 2]).is_err());
        let ring = Cartesian::new(&[3], &[true]).unwrap();
        assert_eq!(ring.shift(Rank(0), 0, i32::MIN), Ok([Rank(2), Rank(1)]));
    }
}
