//! Datatypes as the standard defines them, as a list of every primitive, and random ones to compare.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::datatype::*;

#[derive(Default)]
pub(super) struct TypeMap {
    pub(super) entries: Vec<(Primitive, isize)>,
    lower_markers: Vec<isize>,
    upper_markers: Vec<isize>,
}

impl TypeMap {
    pub(super) fn of(layout: &Layout) -> Self {
        let mut map = Self::default();
        let Some(old) = layout.contents().old_types().next().map(|old| Self::of(old)) else {
            if let Contents::Named(primitive) = layout.contents() {
                map.entries.push((*primitive, 0));
            }
            return map;
        };
        let extent = old.extent();
        let unit = match layout.contents().combiner() {
            Combiner::HVector | Combiner::HIndexed | Combiner::HIndexedBlock => 1,
            _ => extent,
        };
        match layout.contents() {
            Contents::Named(_) | Contents::Duplicate(_) => return old,
            Contents::Contiguous { count, .. } => map.add(&old, 0, *count),
            Contents::Vector { count, block_length, stride, .. }
            | Contents::HVector { count, block_length, stride, .. } => {
                (0..*count as isize).for_each(|index| map.add(&old, index * stride * unit, *block_length));
            }
            Contents::Indexed { blocks, .. } | Contents::HIndexed { blocks, .. } => {
                blocks.iter().for_each(|block| map.add(&old, block.displacement * unit, block.length));
            }
            Contents::IndexedBlock { block_length, displacements, .. }
            | Contents::HIndexedBlock { block_length, displacements, .. } => {
                displacements.iter().for_each(|at| map.add(&old, at * unit, *block_length));
            }
            Contents::Struct(fields) => {
                fields
                    .iter()
                    .for_each(|field| map.add(&Self::of(&field.datatype), field.displacement, field.length));
            }
            Contents::Subarray { array, .. } => {
                let sizes: Vec<_> = array.axes.iter().map(|axis| axis.size).collect();
                map.add_array(&old, &sizes, array.order, |axis, index| {
                    array.axes[axis].range.contains(&index)
                });
            }
            Contents::Darray { array, .. } => {
                let sizes: Vec<_> = array.axes.iter().map(|axis| axis.size).collect();
                map.add_array(&old, &sizes, array.order, |axis, index| {
                    let DarrayAxis { size, processes, distribution } = array.axes[axis];
                    let later: usize = array.axes[axis + 1..].iter().map(|axis| axis.processes).product();
                    let owner = match distribution {
                        Distribution::None => 0,
                        Distribution::Block(block) => index / block.unwrap_or(size.div_ceil(processes)),
                        Distribution::Cyclic(block) => index / block % processes,
                    };
                    owner == array.rank / later % processes
                });
            }
            Contents::Resized { lower_bound, extent, .. } => {
                map.entries = old.entries;
                (map.lower_markers, map.upper_markers) = (vec![*lower_bound], vec![lower_bound + extent]);
            }
        }
        map
    }

    /// Appends `count` consecutive copies of `old`.
    pub(super) fn add(&mut self, old: &Self, at: isize, count: usize) {
        let extent = old.extent();
        for at in (0..count as isize).map(|index| at + index * extent) {
            self.entries.extend(old.entries.iter().map(|&(primitive, offset)| (primitive, at + offset)));
            self.lower_markers.extend(old.lower_markers.iter().map(|offset| at + offset));
            self.upper_markers.extend(old.upper_markers.iter().map(|offset| at + offset));
        }
    }

    fn add_array(
        &mut self,
        old: &Self,
        sizes: &[usize],
        order: Order,
        chosen: impl Fn(usize, usize) -> bool,
    ) {
        let cells: usize = sizes.iter().product();
        for cell in 0..cells {
            let faster =
                |axis: usize| if order == Order::RowMajor { &sizes[axis + 1..] } else { &sizes[..axis] };
            let index = |axis: usize| cell / faster(axis).iter().product::<usize>() % sizes[axis];
            if (0..sizes.len()).all(|axis| chosen(axis, index(axis))) {
                self.add(old, cell as isize * old.extent(), 1);
            }
        }
        (self.lower_markers, self.upper_markers) = (vec![0], vec![cells as isize * old.extent()]);
    }

    pub(super) fn true_bounds(&self) -> (isize, isize) {
        let lower = self.entries.iter().map(|&(_, at)| at).min();
        let upper = self.entries.iter().map(|&(primitive, at)| at + primitive.size() as isize).max();
        lower.zip(upper).unwrap_or((0, 0))
    }

    pub(super) fn bounds(&self) -> (isize, isize) {
        let (lower, upper) = self.true_bounds();
        let align = self.entries.iter().map(|(primitive, _)| primitive.align()).max().unwrap_or(1);
        let padded = lower + upper.abs_diff(lower).next_multiple_of(align) as isize;
        let markers = self.lower_markers.iter().copied().min().zip(self.upper_markers.iter().copied().max());
        markers.unwrap_or((lower, padded))
    }

    fn extent(&self) -> isize {
        let (lower, upper) = self.bounds();
        upper - lower
    }

    /// The displacement of each packed byte, and whether it is a `bool`.
    pub(super) fn bytes(&self) -> Vec<(isize, bool)> {
        let bytes = |&(primitive, at): &(Primitive, isize)| {
            (0..primitive.size() as isize).map(move |byte| (at + byte, primitive == Primitive::Bool))
        };
        self.entries.iter().flat_map(bytes).collect()
    }

    /// The primitives, with those that match one another made equal.
    pub(super) fn signature(&self) -> Vec<Primitive> {
        let parts = |&(primitive, _): &(Primitive, isize)| match primitive {
            Primitive::Byte => vec![Primitive::U8],
            Primitive::Complex32 => vec![Primitive::F32; 2],
            Primitive::Complex64 => vec![Primitive::F64; 2],
            other => vec![other],
        };
        self.entries.iter().flat_map(parts).collect()
    }
}

fn order() -> impl Strategy<Value = Order> {
    select(&[Order::RowMajor, Order::ColumnMajor][..])
}

fn subarray() -> impl Strategy<Value = Subarray> {
    let axis = (0..3usize, 0..4usize, 0..2usize).prop_map(|(before, len, after)| SubarrayAxis {
        size: before + len + after,
        range: before..before + len,
    });
    (vec(axis, 1..4), order()).prop_map(|(axes, order)| Subarray { axes, order })
}

fn darray() -> impl Strategy<Value = Darray> {
    let axis = (1..9usize, 1..4usize, 0..6usize).prop_map(|(size, processes, kind)| {
        let distribution = match kind {
            0 => Distribution::None,
            1 => Distribution::Block(None),
            2 => Distribution::Block(Some(size / processes + 2)),
            _ => Distribution::Cyclic(kind - 2),
        };
        DarrayAxis { size, processes, distribution }
    });
    (vec(axis, 1..4), order(), 0..27usize).prop_map(|(axes, order, rank)| {
        let rank = rank % axes.iter().map(|axis| axis.processes).product::<usize>();
        Darray { rank, axes, order }
    })
}

/// Any constructor applied to any others, with empty, overlapping and backward parts.
pub(super) fn datatype() -> impl Strategy<Value = Datatype> {
    let leaf =
        prop_oneof![4 => select(&Primitive::ALL[..]), 1 => Just(Primitive::Bool)].prop_map(Datatype::from);
    let nested =
        leaf.prop_recursive(3, 12, 3, |old| {
            let block = |reach: isize| {
                (-reach..reach, 0..4usize).prop_map(|(displacement, length)| Block { displacement, length })
            };
            let field = (block(64), old.clone()).prop_map(|(Block { displacement, length }, datatype)| {
                Field { displacement, length, datatype }
            });
            // Fields laid end to end, or nearly, as a program's are.
            let record = vec((old.clone(), 1..3usize, 0..2isize), 1..5).prop_map(|members| {
                let mut end = 0;
                let field = |(datatype, length, gap): (Datatype, usize, isize)| {
                    let displacement = end + gap;
                    end = displacement + length as isize * datatype.extent();
                    Field { displacement, length, datatype }
                };
                Datatype::structure(members.into_iter().map(field).collect::<Vec<_>>())
            });
            prop_oneof![
                old.clone().prop_map(|old| old.duplicate()),
                (old.clone(), 0..10usize).prop_map(|(old, count)| old.contiguous(count)),
                (old.clone(), 0..20usize, 0..4usize, -5..6isize)
                    .prop_map(|(old, n, len, by)| old.vector(n, len, by)),
                (old.clone(), 0..5usize, 0..9usize, -70..70isize)
                    .prop_map(|(old, n, len, by)| old.hvector(n, len, by)),
                (old.clone(), vec(block(12), 0..12)).prop_map(|(old, blocks)| old.indexed(blocks)),
                (old.clone(), vec(block(99), 0..5)).prop_map(|(old, blocks)| old.hindexed(blocks)),
                (old.clone(), 0..3usize, vec(-20..20isize, 0..7))
                    .prop_map(|(old, n, at)| old.indexed_block(n, at)),
                (old.clone(), 0..3usize, vec(-99..99isize, 0..5))
                    .prop_map(|(old, n, at)| old.hindexed_block(n, at)),
                vec(field, 0..4).prop_map(Datatype::structure),
                record.clone(),
                record,
                (old.clone(), subarray()).prop_map(|(old, array)| old.subarray(array)),
                (old.clone(), darray()).prop_map(|(old, array)| old.darray(array)),
                (old, -16..16isize, -24..96isize).prop_map(|(old, lower, extent)| old.resized(lower, extent)),
            ]
            .prop_map(|datatype| datatype.expect("small types are valid"))
        });
    nested.prop_filter("the model lists every byte", |datatype| {
        datatype.size().max(datatype.true_extent()) < 20_000
    })
}
