//! Communicators whose ranks form a grid.

use rmpi_core::comm::topology::{self, Cartesian};
use rmpi_core::ids;

use super::communicator::unsigned;
use super::{Communicator, CommunicatorHandle, Rank};
use crate::Count;
use crate::error::{AtCaller, On, OrPanic, Result};

/// A communicator whose ranks form a grid, in row-major order.
///
/// Its calls panic if a list does not have one entry for each dimension, or an argument is outside the grid.
#[derive(Debug)]
pub struct CartesianCommunicator(pub(crate) CommunicatorHandle);

/// A grid, and this rank's place in it. Each list has an entry for each dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CartesianLayout {
    /// The extents.
    pub dims: Vec<Count>,
    /// Whether the dimension wraps round.
    pub periods: Vec<bool>,
    /// This rank's coordinates.
    pub coords: Vec<Count>,
}

pub(super) fn grid(dims: &[Count], periods: &[bool]) -> Result<Cartesian> {
    Cartesian::new(&extents(dims)?, periods)
}

fn extents(dims: &[Count]) -> Result<Vec<usize>> {
    dims.iter().map(|&extent| unsigned("grid's extent", extent)).collect()
}

/// `dims` with each 0 replaced, so that the grid has `ranks` points and is as near to a cube as it can be.
///
/// ```
/// # use rmpi_safe::topology::balance_dimensions;
/// assert_eq!(balance_dimensions(72, [0, 0]), Ok([9, 8]));
/// assert_eq!(balance_dimensions(6, vec![0, 3, 0]), Ok(vec![2, 3, 1]));
/// ```
///
/// # Errors
/// If no grid with the extents that are given has `ranks` points.
#[track_caller]
#[doc(alias = "MPI_Dims_create")]
pub fn balance_dimensions<D: AsMut<[Count]>>(ranks: Rank, mut dims: D) -> Result<D> {
    let mut balanced = extents(dims.as_mut()).at_caller()?;
    topology::balance_dimensions(unsigned("number of ranks", ranks).at_caller()?, &mut balanced)
        .at_caller()?;
    dims.as_mut().iter_mut().zip(balanced).for_each(|(extent, balanced)| *extent = balanced as Count);
    Ok(dims)
}

impl CartesianCommunicator {
    fn grid(&self) -> &Cartesian {
        self.as_core().cartesian().expect("this type is given only to communicators with a grid")
    }

    /// The number of dimensions.
    #[doc(alias = "MPI_Cartdim_get")]
    pub fn num_dimensions(&self) -> Count {
        self.grid().dims().len() as Count
    }

    /// The grid, and this rank's place in it.
    #[doc(alias = "MPI_Cart_get")]
    pub fn get_layout(&self) -> CartesianLayout {
        CartesianLayout {
            dims: self.grid().dims().iter().map(|&extent| extent as Count).collect(),
            periods: self.grid().periods().to_vec(),
            coords: self.rank_to_coordinates(self.rank()),
        }
    }

    /// [`get_layout`](Self::get_layout) into the caller's lists.
    #[track_caller]
    pub fn get_layout_into(&self, dims: &mut [Count], periods: &mut [bool], coords: &mut [Count]) {
        let layout = self.get_layout();
        fill(dims, &layout.dims);
        fill(periods, &layout.periods);
        fill(coords, &layout.coords);
    }

    /// The rank at `coords`, which wrap round in periodic dimensions.
    #[track_caller]
    #[doc(alias = "MPI_Cart_rank")]
    pub fn coordinates_to_rank(&self, coords: &[Count]) -> Rank {
        self.grid().rank_at(coords).on(self.as_core()).or_panic().0
    }

    /// Where `rank` lies.
    #[track_caller]
    #[doc(alias = "MPI_Cart_coords")]
    pub fn rank_to_coordinates(&self, rank: Rank) -> Vec<Count> {
        self.grid().coordinates(ids::Rank(rank)).on(self.as_core()).or_panic()
    }

    /// [`rank_to_coordinates`](Self::rank_to_coordinates) into the caller's list.
    #[track_caller]
    pub fn rank_to_coordinates_into(&self, rank: Rank, coords: &mut [Count]) {
        fill(coords, &self.rank_to_coordinates(rank));
    }

    /// The source and the destination when all ranks pass data `displacement` steps along `dimension`.
    /// Either is `None` beyond an edge.
    #[track_caller]
    #[doc(alias = "MPI_Cart_shift")]
    pub fn shift(&self, dimension: Count, displacement: Count) -> (Option<Rank>, Option<Rank>) {
        let dimension = unsigned("dimension", dimension).on(self.as_core()).or_panic();
        let ends =
            self.grid().shift(self.as_core().rank(), dimension, displacement).on(self.as_core()).or_panic();
        ends.map(|rank| (rank != ids::Rank::NULL).then_some(rank.0)).into()
    }

    /// The grid of the ranks whose coordinates differ from this one's only where `retain` is true. Collective.
    #[track_caller]
    #[doc(alias = "MPI_Cart_sub")]
    pub fn subgroup(&self, retain: &[bool]) -> Self {
        Self(CommunicatorHandle::owning(
            self.as_core().slice_cartesian(retain).wait().on(self.as_core()).or_panic(),
        ))
    }
}

#[track_caller]
fn fill<T: Copy>(list: &mut [T], values: &[T]) {
    let (count, len) = (values.len(), list.len());
    assert!(count == len, "a grid of {count} dimensions needs lists of that length, not {len}");
    list.copy_from_slice(values);
}

macro_rules! unchecked {
    ($($name:ident is $checked:ident($($argument:ident: $type:ty),+) $(-> $output:ty)?;)+) => {
        #[expect(unsafe_code, reason = "rsmpi's signatures")]
        impl CartesianCommunicator {$(
            #[doc = concat!("The same as [`", stringify!($checked), "`](Self::", stringify!($checked), ").")]
            ///
            /// # Safety
            /// Nothing is required: the checks are made all the same.
            #[track_caller]
            pub unsafe fn $name(&self, $($argument: $type),+) $(-> $output)? {
                self.$checked($($argument),+)
            }
        )+}
    };
}

unchecked! {
    get_layout_into_unchecked is get_layout_into(dims: &mut [Count], periods: &mut [bool], coords: &mut [Count]);
    coordinates_to_rank_unchecked is coordinates_to_rank(coords: &[Count]) -> Rank;
    rank_to_coordinates_into_unchecked is rank_to_coordinates_into(rank: Rank, coords: &mut [Count]);
    shift_unchecked is shift(dimension: Count, displacement: Count) -> (Option<Rank>, Option<Rank>);
    subgroup_unchecked is subgroup(retain: &[bool]) -> Self;
}
