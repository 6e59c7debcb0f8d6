//! Choosing the extents of a grid.

use crate::ensure;
use crate::error::Result;

/// Replaces each 0 in `dims` so that the grid has `ranks` points and is as near to a cube as it can be.
///
/// The new extents do not increase from one to the next. The largest is as small as possible, then the second
/// largest, and so on.
///
/// ```
/// let mut dims = [0, 3, 0];
/// rmpi_core::comm::topology::balance_dimensions(216, &mut dims)?;
/// assert_eq!(dims, [9, 3, 8]);
/// # Ok::<(), rmpi_core::error::Error>(())
/// ```
///
/// # Errors
/// If no grid with the extents that are given has `ranks` points. `dims` is then unchanged.
#[doc(alias = "MPI_Dims_create")]
pub fn balance_dimensions(ranks: usize, dims: &mut [usize]) -> Result<()> {
    ensure!((1..=i32::MAX as usize).contains(&ranks), Dims, "a grid cannot have {ranks} ranks");
    let given = dims.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent.max(1)));
    let open = dims.iter().filter(|&&extent| extent == 0).count();
    let fits = ranks.is_multiple_of(given) && (open > 0 || given == ranks);
    ensure!(fits, Dims, "no grid of the form {dims:?} has {ranks} ranks");

    let product = ranks / given;
    let small = (1..=product.isqrt()).filter(|&divisor| product.is_multiple_of(divisor));
    let mut divisors: Vec<usize> = small.flat_map(|divisor| [divisor, product / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut factors = factorize(product, open, &divisors[1..]).expect("the product itself is a factor");
    for extent in dims.iter_mut().filter(|extent| **extent == 0) {
        *extent = factors.pop().unwrap_or(1);
    }
    Ok(())
}

/// At most `count` of the ascending `candidates`, smallest first, that multiply to `product`.
fn factorize(product: usize, count: usize, candidates: &[usize]) -> Option<Vec<usize>> {
    if product == 1 {
        return Some(Vec::new());
    }
    // Giving up on a prime that no candidate covers keeps the search from trying every split of the rest.
    let uncovered = candidates.iter().fold(product, |mut rest, &factor| {
        while rest.is_multiple_of(factor) {
            rest /= factor;
        }
        rest
    });
    if uncovered > 1 {
        return None;
    }
    let suffices = |largest: usize| largest.saturating_pow(count.min(32) as u32) >= product;
    let mut choices =
        candidates.iter().enumerate().filter(|&(_, &c)| product.is_multiple_of(c) && suffices(c));
    choices.find_map(|(index, &largest)| {
        let mut factors = factorize(product / largest, count - 1, &candidates[..=index])?;
        factors.push(largest);
        Some(factors)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn balanced<const N: usize>(ranks: usize, mut dims: [usize; N]) -> Option<[usize; N]> {
        balance_dimensions(ranks, &mut dims).ok().map(|()| dims)
    }

    #[test]
    fn matches_an_exhaustive_search() {
        for ranks in 1..=400 {
            let triples = (1..=ranks)
                .filter(|a| ranks % a == 0)
                .flat_map(|a| (1..=a).map(move |b| [a, b, ranks / a / b]));
            let best = triples.filter(|&[a, b, c]| a * b * c == ranks && c <= b).min();
            assert_eq!(balanced(ranks, [0; 3]), best);
        }
    }

    #[test]
    fn keeps_given_extents_and_refuses_impossible_ones() {
        assert_eq!(balanced(6, [0, 3, 0]), Some([2, 3, 1]));
        assert_eq!(balanced(1, []), Some([]));
        assert_eq!(balanced(7, [0, 3, 0]), None);
        assert_eq!(balanced(12, [2, 3]), None);
        assert_eq!(balanced(0, [0]), None);
    }

    #[test]
    fn the_largest_sizes_are_quick() {
        for ranks in [i32::MAX as usize, 2_095_133_040, 1 << 30, 720_720 * 2_969] {
            assert_eq!(balanced(ranks, [0; 5]).unwrap().iter().product::<usize>(), ranks);
            assert_eq!(balanced(ranks, [0; 100]).unwrap().iter().product::<usize>(), ranks);
        }
    }
}
