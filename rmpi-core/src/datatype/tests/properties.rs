//! Random datatypes against their type maps.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::model::{TypeMap, datatype};
use crate::datatype::*;

/// Bytes with no short period, a quarter of which are 0.
fn noise(len: usize, seed: u32) -> Vec<u8> {
    let hash = |index: u32| {
        (index.wrapping_add(seed).wrapping_mul(0x9e37_79b9).rotate_left(9) ^ index).wrapping_mul(0x85eb_ca6b)
    };
    (0..len as u32).map(|index| if hash(index) >> 30 == 0 { 0 } else { (hash(index) >> 20) as u8 }).collect()
}

/// Memory that holds a row of elements, between margins.
struct Row {
    map: TypeMap,
    memory: Vec<u8>,
    origin: usize,
}

impl Row {
    fn new(layout: &Layout, count: usize) -> Self {
        let mut map = TypeMap::default();
        map.add(&TypeMap::of(layout), 0, count);
        let (lower, upper) = map.true_bounds();
        let origin = lower.min(0).unsigned_abs() + 9;
        Self { map, memory: noise(origin + upper.max(0) as usize + 9, 1), origin }
    }

    fn indices(&self) -> impl Iterator<Item = (usize, bool)> + use<> {
        let origin = self.origin;
        self.map.bytes().into_iter().map(move |(at, is_bool)| (origin.strict_add_signed(at), is_bool))
    }

    fn packed(&self) -> Vec<u8> {
        self.indices().map(|(index, _)| self.memory[index]).collect()
    }

    /// The memory after unpacking, or `None` if a byte is named twice.
    fn unpacked(&self, packed: &[u8]) -> Option<Vec<u8>> {
        let (mut memory, mut seen) = (self.memory.clone(), vec![false; self.memory.len()]);
        for ((index, is_bool), &byte) in self.indices().zip(packed) {
            memory[index] = if is_bool { byte.min(1) } else { byte };
            if std::mem::replace(&mut seen[index], true) {
                return None;
            }
        }
        Some(memory)
    }
}

/// Fragments that cover `0..len`, last first.
fn fragments(len: usize, cuts: &[usize]) -> Vec<std::ops::Range<usize>> {
    let mut cuts: Vec<_> = cuts.iter().map(|cut| cut % (len + 1)).chain([0, len]).collect();
    cuts.sort_unstable();
    cuts.windows(2).rev().map(|pair| pair[0]..pair[1]).collect()
}

/// A type with a count that sometimes takes several tiles.
fn row() -> impl Strategy<Value = (Datatype, usize)> {
    (datatype(), prop_oneof![3 => 0..4usize, 1 => 0..700usize]).prop_map(|(datatype, count)| {
        let widest = datatype.size().max(datatype.extent().unsigned_abs()).max(1);
        (datatype, count.min(20_000 / widest + 2))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn queries_follow_the_type_map(datatype in datatype()) {
        let map = TypeMap::of(&datatype);
        let (bytes, (lower, upper), (first, end)) = (map.bytes(), map.bounds(), map.true_bounds());
        prop_assert_eq!(datatype.size(), bytes.len());
        prop_assert_eq!(datatype.bounds(), lower..upper);
        prop_assert_eq!(datatype.true_bounds(), first..end);

        let in_order = bytes.iter().zip(0..).all(|(&(at, _), index)| at == index);
        prop_assert_eq!(datatype.is_dense(), in_order && upper - lower == bytes.len() as isize);
        prop_assert_eq!(datatype.is_plain(), datatype.is_dense() && bytes.iter().all(|&(_, is_bool)| !is_bool));
        let primitive = map.entries.first().map(|entry| entry.0);
        let homogeneous = map.entries.iter().all(|entry| Some(entry.0) == primitive);
        prop_assert_eq!(datatype.primitive(), primitive.filter(|_| homogeneous));
        if let Some((value, index)) = datatype.pair() {
            prop_assert!(map.entries.chunks(2).all(|pair| (pair[0].0, pair[1].0) == (value, index)));
        }
        prop_assert_eq!(Datatype::new(datatype.contents().clone())?, datatype);
    }

    #[test]
    fn fragments_pack_and_unpack_as_the_type_map_says((datatype, count) in row(), cuts in vec(any::<usize>(), 0..4)) {
        let mut row = Row::new(&datatype, count);
        let (first, end) = row.map.true_bounds();
        prop_assert_eq!(datatype.span(count)?, first..end);

        let source = Buffer::within(&row.memory, row.origin, count, &datatype)?;
        let mut packed = vec![0xee; source.len()];
        for range in fragments(packed.len(), &cuts) {
            source.pack(range.start, &mut packed[range]);
        }
        prop_assert!(packed == row.packed());

        let incoming = noise(packed.len(), 2);
        if let Some(expected) = row.unpacked(&incoming) {
            let mut target = BufferMut::within(&mut row.memory, row.origin, count, &datatype)?;
            for range in fragments(incoming.len(), &cuts) {
                target.unpack(range.start, &incoming[range]);
            }
            prop_assert!(row.memory == expected);
        }
    }

    #[test]
    fn runs_cover_any_packed_range((datatype, count) in row(), cuts in vec(any::<usize>(), 0..3)) {
        let bytes = Row::new(&datatype, count).map.bytes();
        for range in fragments(bytes.len(), &cuts) {
            let mut runs = Vec::new();
            datatype.for_each_run(count, range.start, range.len(), |at, len| runs.push((at, len)));
            let expected = bytes[range].chunk_by(|a, b| a.0 + 1 == b.0).map(|run| (run[0].0, run.len()));
            prop_assert!(runs.into_iter().eq(expected));
        }
    }

    #[test]
    fn copies_between_layouts_keep_the_packed_bytes((to, room) in row(), from in datatype()) {
        let count = (to.size() * room / from.size().max(1)).min(40_000 / from.extent().unsigned_abs().max(1));
        let (source, mut target) = (Row::new(&from, count), Row::new(&to, room));
        if to.check_disjoint(room).is_ok() {
            let expected = target.unpacked(&source.packed());
            let source = Buffer::within(&source.memory, source.origin, count, &from)?;
            BufferMut::within(&mut target.memory, target.origin, room, &to)?.copy_from(source);
            prop_assert!(expected.is_none_or(|expected| target.memory == expected));
        }
    }

    #[test]
    fn a_receive_accepts_exactly_the_prefixes_of_its_signature(
        datatype in datatype(), cut in any::<usize>(), change in proptest::option::of(any::<usize>()),
    ) {
        let map = Row::new(&datatype, 3).map;
        let expected = map.signature();
        let mut sent = expected[..cut % (expected.len().min(300) + 1)].to_vec();
        if let Some(changed) = change.and_then(|index| index.checked_rem(sent.len())) {
            sent[changed] = if sent[changed] == Primitive::I8 { Primitive::F32 } else { Primitive::I8 };
        }
        let field = |&primitive: &Primitive| Field { displacement: 0, length: 1, datatype: primitive.into() };
        let message = Datatype::structure(sent.iter().map(field).collect::<Vec<_>>())?;

        let bytes = |primitives: &[Primitive]| primitives.iter().all(|&each| each == Primitive::U8);
        let matches = expected.starts_with(&sent) || bytes(&sent) || bytes(&expected);
        prop_assert_eq!(datatype.accepts(message.signature(1), message.size()), matches);
        prop_assert!(datatype.accepts(datatype.signature(3), 3 * datatype.size()));
    }

    #[test]
    fn primitives_are_counted_in_any_prefix(datatype in datatype(), cut in any::<usize>()) {
        let len = cut % (2 * datatype.size() + 1);
        let mut ends = vec![0];
        for (primitive, _) in Row::new(&datatype, 2).map.entries {
            ends.push(ends[ends.len() - 1] + primitive.size());
        }
        prop_assert_eq!(datatype.primitives_in(len), ends.binary_search(&len).ok());
    }

    #[test]
    fn external32_is_big_endian_and_comes_back(datatype in datatype(), count in 0..3usize) {
        let mut row = Row::new(&datatype, count);
        let native = row.packed();
        let (mut expected, mut rest) = (vec![7], &native[..]);
        for scalar in row.map.signature() {
            let bytes = rest.split_off(..scalar.size()).unwrap();
            match cfg!(target_endian = "little") {
                true => expected.extend(bytes.iter().rev()),
                false => expected.extend(bytes),
            }
        }
        let mut packed = vec![7; expected.len()];
        let source = Buffer::within(&row.memory, row.origin, count, &datatype)?;
        prop_assert_eq!(source.pack_at(&mut packed, 1, Representation::External32)?, expected.len());
        prop_assert!(packed == expected);

        row.memory.fill(3);
        if let Some(expected) = row.unpacked(&native) {
            let mut target = BufferMut::within(&mut row.memory, row.origin, count, &datatype)?;
            prop_assert_eq!(target.unpack_at(&packed, 1, Representation::External32)?, packed.len());
            prop_assert!(row.memory == expected);
        }
    }
}
