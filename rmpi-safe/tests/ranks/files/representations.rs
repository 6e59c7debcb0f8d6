//! How a file stores numbers.

use rmpi_safe::datatype::{Field, OwnedDatatype, Primitive};
use rmpi_safe::error::Error;
use rmpi_safe::file::{Converter, Packed};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Plain, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Record {
    weight: f32,
    tags: [u16; 2],
}

/// Stores an `f64` as a big-endian `f32`.
struct Single;

impl Converter for Single {
    fn stored_size(&self, primitive: Primitive) -> Result<usize> {
        if primitive == Primitive::F64 {
            Ok(4)
        } else {
            Err(Error::new(ErrorClass::Type, "only f64 is known"))
        }
    }

    fn encode(&self, _: Primitive, native: &[u8], stored: &mut [u8]) -> Result<()> {
        for (from, to) in native.as_chunks().0.iter().zip(stored.as_chunks_mut().0) {
            let value = f64::from_ne_bytes(*from);
            assert!(!value.is_nan(), "the converter panics on purpose");
            *to = (value as f32).to_be_bytes();
        }
        Ok(())
    }

    fn decode(&self, _: Primitive, stored: &[u8], native: &mut [u8]) -> Result<()> {
        for (from, to) in stored.as_chunks().0.iter().zip(native.as_chunks_mut().0) {
            if f32::from_be_bytes(*from) < 0.0 {
                return Err(Error::new(ErrorClass::Arg, "a value is negative"));
            }
            *to = f64::from(f32::from_be_bytes(*from)).to_ne_bytes();
        }
        Ok(())
    }
}

#[rmpi_safe::test(ranks = 2)]
fn external32_is_big_endian_and_has_no_alignment(world: SimpleCommunicator) -> Result<()> {
    with_path(&world, |path| {
        let (rank, external) = (world.rank() as usize, DataRepresentation::named("external32")?);
        let field = |displacement, primitive: Primitive| Field {
            displacement,
            length: 1,
            datatype: primitive.into(),
        };
        let padded = OwnedDatatype::structure([field(0, Primitive::F64), field(8, Primitive::U8)])?;
        // Blocks that cut through records and their fields.
        let mut file =
            OpenOptions::creating().info(FileHints::builder().cb_block_size(5).build()).open(&world, path)?;
        assert_eq!(file.type_extent(&padded)?, 16);
        file.set_view(FileView::interleaved(1, rank, 2).representation(external.clone()))?;
        assert_eq!((file.type_extent(&padded)?, file.view().representation), (9, external.clone()));
        let records = [Record { weight: 1.0, tags: [0x0102, 3] }; 3];
        file.write_at_all(0, &records)?;
        assert_eq!(contents::<u8>(&world, path)?, [0x3f, 0x80, 0, 0, 1, 2, 0, 3].repeat(6));
        assert_eq!(file.start_read_at_all(0, [Record::default(); 3])?.wait()?, records);

        // In a file of bytes it is the buffer that says what the numbers are.
        let (file, mut pair) =
            (file.with_view(FileView::<u8>::whole().representation(external))?, (0.0f32, 0u16));
        file.read_at(8, &mut Packed(&mut pair))?;
        assert_eq!(pair, (1.0, 0x0102));
        let file = file.with_view(FileView::<u32>::whole().representation(DataRepresentation::INTERNAL))?;
        assert_eq!(file.start_read([0])?.wait()?, [u32::from_ne_bytes([0x3f, 0x80, 0, 0])]);
        Ok(())
    })
}

#[rmpi_safe::test(ranks = 2)]
fn a_registered_representation_converts_and_scales_the_view(world: SimpleCommunicator) -> Result<()> {
    assert_fails(DataRepresentation::named("single"), ErrorClass::UnsupportedDatarep, "single");
    let single = DataRepresentation::register("single", Single)?;
    assert_eq!(DataRepresentation::named("single")?, single);
    for taken in ["single", "native"] {
        assert_fails(DataRepresentation::register(taken, Single), ErrorClass::DupDatarep, taken);
    }
    with_path(&world, |path| {
        let (rank, double) = (world.rank() as usize, Primitive::F64.layout());
        let mut file = File::<[f64; 2]>::create(&world, path)?;
        file.set_view(FileView::interleaved(1, rank, 2).representation(single))?;
        assert_eq!(
            [file.type_extent(&*double.vector(2, 1, 3)?)?, file.type_extent(&*double.hvector(2, 1, 24)?)?],
            [16, 28]
        );
        assert_fails(file.type_extent(Primitive::I8.layout()), ErrorClass::Conversion, "only f64");
        let values = [0, 4].map(|first| [0, 1].map(|index| (first + 2 * rank + index) as f64));
        file.write_all(&values)?;
        assert_eq!((file.position()?, file.byte_offset(1)?), (2, 16 + 8 * rank as u64));
        assert!(
            contents::<[u8; 4]>(&world, path)?
                .into_iter()
                .eq((0..8).map(|value| (value as f32).to_be_bytes()))
        );
        assert_eq!(file.start_read_at_all(0, [[0.0; 2]; 2])?.wait()?, values);

        assert_fails(
            file.write_at_all(0, &[[[0.0, f64::NAN][rank]; 2]; 2]),
            ErrorClass::Conversion,
            "panicked",
        );
        file.write_at_all(0, &[[-f64::from(world.rank()); 2]; 2])?;
        assert_fails(file.read_at_all(0, &mut [[0.0; 2]; 2]), ErrorClass::Conversion, "negative");
        Ok(())
    })
}
