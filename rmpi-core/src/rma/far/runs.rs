//! Where the bytes of one piece of a scattered transfer lie, in a form that its target makes a datatype of.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::order::garbled;
use crate::datatype::{Block, Datatype, Primitive};
use crate::error::Result;
use crate::rma::Shape;

/// Runs of one length at equal distances. Offsets count from the start of the span.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Row {
    start: isize,
    stride: isize,
    len: usize,
    count: usize,
}

impl Row {
    fn at(self, index: usize) -> isize {
        self.start.wrapping_add(self.stride.wrapping_mul(index.cast_signed()))
    }
}

/// The runs of `len` of a shape's packed bytes from `offset` on.
pub(super) fn encode(shape: Shape<'_>, offset: usize, len: usize) -> Result<Vec<u8>> {
    let (first, mut rows) = (shape.span()?.start, Vec::<Row>::new());
    shape.layout.for_each_run(shape.count, offset, len, |at, len| {
        let start = at - first;
        match rows.last_mut().filter(|row| row.len == len) {
            Some(row) if row.count == 1 => (row.stride, row.count) = (start - row.start, 2),
            Some(row) if row.at(row.count) == start => row.count += 1,
            _ => rows.push(Row { start, stride: 0, len, count: 1 }),
        }
    });
    Ok(rows.as_bytes().to_vec())
}

/// A type of the bytes in the runs, which must be `len` in all.
pub(super) fn decode(runs: &[u8], len: usize) -> Result<Datatype> {
    let rows = runs.chunks(size_of::<Row>()).map(|row| Row::read_from_bytes(row).map_err(|_| garbled()));
    let rows = rows.collect::<Result<Vec<_>>>()?;
    let add = |sum: usize, row: &Row| sum.checked_add(row.len.checked_mul(row.count).filter(|&len| len > 0)?);
    if rows.iter().try_fold(0, add) != Some(len) {
        return Err(garbled());
    }
    let blocks = rows.into_iter().flat_map(|row| {
        (0..row.count).map(move |index| Block { displacement: row.at(index), length: row.len })
    });
    Primitive::Byte.layout().hindexed(blocks.collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn bytes_in(shape: Shape<'_>, offset: usize, len: usize, first: isize) -> Vec<isize> {
        let mut bytes = Vec::new();
        shape.layout.for_each_run(shape.count, offset, len, |at, len| {
            bytes.extend(at - first..at - first + len.cast_signed());
        });
        bytes
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_target_finds_the_bytes_that_the_origin_means(
            blocks in prop::collection::vec((-20..20isize, 1..3usize), 1..12),
            (count, cuts) in (1..5usize, any::<[prop::sample::Index; 2]>()),
        ) {
            let blocks: Vec<_> = blocks.into_iter().map(|(displacement, length)| Block { displacement, length }).collect();
            let datatype = Primitive::U16.layout().indexed(blocks)?;
            let shape = Shape { count, layout: &datatype };
            let offset = cuts[0].index(count * datatype.size());
            let len = 1 + cuts[1].index(count * datatype.size() - offset);
            let runs = encode(shape, offset, len)?;
            let decoded = decode(&runs, len)?;
            let found = bytes_in(Shape { count: 1, layout: &decoded }, 0, len, 0);
            prop_assert_eq!(found, bytes_in(shape, offset, len, shape.span()?.start));
            prop_assert!(decode(&runs, len + 1).is_err() && decode(&runs[1..], len).is_err());
        }
    }

    #[test]
    fn a_column_takes_one_row() -> Result<()> {
        let column = Primitive::F64.layout().vector(1000, 1, 7)?;
        assert_eq!(encode(Shape { count: 1, layout: &column }, 0, 8000)?.len(), size_of::<Row>());
        Ok(())
    }
}
