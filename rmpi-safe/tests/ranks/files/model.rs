//! Seeded views, buffers and accesses against a model that lists the place of every element.
//!
//! Every rank draws the same script. A value depends only on its step and its place, so ranks may overlap.

use std::io::SeekFrom;

use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use rmpi_safe::datatype::{Block, Layout, OwnedDatatype};

use super::*;

/// One constructor: blocks of the old type as (start, length), and the new extent, all in extents of the old type.
type Level = (Vec<(usize, usize)>, usize);

#[derive(Debug)]
struct Pattern {
    levels: Vec<Level>,
    displacement: usize,
}

impl Pattern {
    fn draw(random: &mut impl Rng, scale: usize) -> Self {
        let mut level = |most: usize| {
            let (is_regular, mut end) = (random.random_bool(0.5), random.random_range(0..3));
            let (mut len, mut gap, mut blocks) =
                (random.random_range(1..=most), random.random_range(0..=most), Vec::new());
            for _ in 0..random.random_range(1..12) {
                blocks.push((end, len));
                end += len + gap;
                if !is_regular {
                    (len, gap) = (random.random_range(1..=most), random.random_range(0..=most));
                }
            }
            (blocks, end)
        };
        let levels = if scale > 4 { vec![level(scale)] } else { vec![level(scale), level(2)] };
        Self { levels, displacement: random.random_range(0..40) }
    }

    fn datatype(&self, element: &Layout) -> Result<OwnedDatatype> {
        self.levels.iter().try_fold(element.retain(), |old, (blocks, extent)| {
            let blocks = blocks.iter().map(|&(start, length)| Block { displacement: start as isize, length });
            old.indexed(blocks.collect::<Vec<_>>())?.resized(0, *extent as isize * old.extent())
        })
    }

    /// The index in the file of each visible element.
    fn places(&self) -> impl Iterator<Item = usize> {
        let (mut tile, mut extent) = (vec![0], 1);
        for (blocks, olds) in &self.levels {
            let starts = blocks.iter().flat_map(|&(start, len)| start..start + len);
            tile = starts.flat_map(|start| tile.iter().map(move |place| start * extent + place)).collect();
            extent *= olds;
        }
        (0..).map(move |index| self.displacement + index / tile.len() * extent + tile[index % tile.len()])
    }
}

#[rmpi_safe::test(ranks = [1, 2, 3, 5], nodes = [0, 1, 0])]
fn accesses_through_random_views_agree_with_the_model(world: SimpleCommunicator) -> Result<()> {
    let ((rank, size), seed) = (place(&world), [world.size() as u8; 32]);
    let random = &mut TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
    with_path(&world, |path| {
        for case in 0..60 / (size + 1) {
            let scale = [1, 3, 40, 3000][random.random_range(0..4)];
            let block = [1 << 19, 4096, 1001, 50][random.random_range(0..if scale > 40 { 3 } else { 4 })];
            let hints =
                FileHints::builder().cb_block_size(block).cb_buffer_size(block * random.random_range(1..5));
            let is_external = random.random_bool(0.3);
            let stored = |value: u32| if is_external { value.to_be() } else { value };
            let representation =
                if is_external { DataRepresentation::EXTERNAL32 } else { DataRepresentation::NATIVE };
            let patterns: Vec<_> = (0..size).map(|_| Pattern::draw(random, scale)).collect();
            let own = &patterns[rank];

            let mut model: Vec<u32> = (1..random.random_range(1..3000)).collect();
            prepare(&world, path, &model)?;
            let mut file = updating().info(hints.build()).open::<u32>(&world, path)?;
            let view = FileView::pattern(|element| own.datatype(element)).representation(representation);
            file.set_view(view.displacement(4 * own.displacement as u64))?;
            file.set_atomic(random.random_bool(0.1))?;

            for step in 1..=4 {
                let most = 600 + 3 * scale;
                let mut draw = |_| {
                    (random.random_range(0..most), random.random_range(0..most) * random.random_range(0..3))
                };
                let ranges: Vec<(usize, usize)> = (0..size).map(&mut draw).collect();
                let (manner, stride) = (random.random_range(0..4), random.random_range(1..3));
                let ((offset, len), value) = (ranges[rank], |place: usize| step << 28 | place as u32);
                let (selection, at) = (Selection::<u32>::strided(len, 1, stride)?, offset as u64);
                let places: Vec<_> = own.places().skip(offset).take(len).collect();
                let context =
                    format!("case {case}, step {step}, manner {manner}, {len} at {offset} of {own:?}");

                if step % 2 == 1 {
                    let data = selection
                        .on(places.iter().flat_map(|&place| vec![value(place); stride]).collect::<Vec<_>>());
                    match manner {
                        0 => file.write_at(at, &data)?,
                        1 => drop(file.start_write_at_all(at, data)?.wait()?),
                        _ => file.write_at_all(at, &data)?,
                    }
                    for (pattern, &(offset, len)) in patterns.iter().zip(&ranges) {
                        for place in pattern.places().skip(offset).take(len) {
                            model.resize(model.len().max(place + 1), 0);
                            model[place] = stored(value(place));
                        }
                    }
                    assert!(contents::<u32>(&world, path)? == model, "{context}");
                    continue;
                }
                let mut sink = UpTo(selection.on(vec![u32::MAX; len * stride]));
                let count =
                    if manner == 0 { file.read_at(at, &mut sink)? } else { file.read_at_all(at, &mut sink)? };
                let found: Vec<_> =
                    places.iter().map_while(|&place| model.get(place).copied().map(stored)).collect();
                let mut expected = vec![u32::MAX; len * stride];
                expected.iter_mut().step_by(stride).zip(&found).for_each(|(slot, value)| *slot = *value);
                assert!(count == found.len() && sink.0.into_inner() == expected, "{context}");
                assert_eq!(
                    file.seek(SeekFrom::End(0))?,
                    own.places().take_while(|&place| place < model.len()).count() as u64
                );
                assert_eq!(file.byte_offset(at)?, 4 * own.places().nth(offset).unwrap() as u64);
                world.barrier();
            }
        }
        Ok(())
    })
}
