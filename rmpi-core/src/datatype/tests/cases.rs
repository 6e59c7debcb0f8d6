//! Known answers, limits and refusals.

use crate::datatype::plan::Shape;
use crate::datatype::*;
use crate::error::{ErrorClass, Result};

const F64: &Layout = Primitive::F64.layout();
const U8: &Layout = Primitive::U8.layout();

fn field(displacement: isize, length: usize, layout: &Layout) -> Field {
    Field { displacement, length, datatype: layout.retain() }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, class: ErrorClass, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.class(), error.to_string().as_str()), (class, message));
}

#[test]
fn a_struct_is_padded_to_its_alignment_unless_resized() -> Result<()> {
    let record = Datatype::structure([field(0, 1, F64), field(8, 1, U8)])?;
    assert_eq!((record.size(), record.bounds(), record.true_bounds()), (9, 0..16, 0..9));
    assert_eq!(record.vector(3, 1, -2)?.bounds(), -64..16);
    assert_eq!(Primitive::I32.layout().resized(-3, 9)?.contiguous(2)?.bounds(), -3..15);
    Ok(())
}

#[test]
fn a_plan_does_not_grow_with_a_count() -> Result<()> {
    let cube = F64.vector(1 << 20, 1, 2)?.hvector(1 << 20, 1, 1 << 30)?;
    assert_eq!(cube.size(), 8 << 40);
    assert_eq!(cube.primitives_in(cube.size() - 8), Some((1 << 40) - 1));

    let regular = F64.indexed_block(2, (0..1000).map(|index| 5 * index).collect::<Vec<_>>())?;
    assert!(matches!(regular.geometry.plan.shape, Shape::Strided { stride: 40, .. }));
    Ok(())
}

#[test]
fn packing_seeks_far_into_a_huge_type() -> Result<()> {
    let endless = U8.vector(2, 1, 2)?.hvector(1 << 60, 1, 0)?;
    let mut packed = [0; 3];
    Buffer::within(&[7, 8, 9], 0, 1, &endless)?.pack((1 << 61) - 3, &mut packed);
    assert_eq!(packed, [9, 7, 9]);
    Ok(())
}

#[test]
fn every_run_length_is_copied_exactly() -> Result<()> {
    let memory: Vec<u8> = (0..4000).map(|index| (index % 251) as u8 + 1).collect();
    for (len, gap, count) in (1..70).flat_map(|len| [(len, 1, 5), (len, len, 19), (len, 3, 37)]) {
        let datatype = U8.vector(count, len, (len + gap) as isize)?;
        let chosen = |index: usize| index % (len + gap) < len && index / (len + gap) < count;
        let packed = Buffer::within(&memory, 0, 1, &datatype)?.to_vec();
        assert!(packed.iter().eq(memory.iter().enumerate().filter(|each| chosen(each.0)).map(|each| each.1)));

        let mut copy = vec![0; memory.len()];
        BufferMut::within(&mut copy, 0, 1, &datatype)?.unpack(0, &packed);
        assert!((0..copy.len()).all(|index| copy[index] == if chosen(index) { memory[index] } else { 0 }));
    }
    Ok(())
}

#[test]
#[expect(unsafe_code)]
fn absolute_addresses_join_separate_allocations() -> Result<()> {
    let (first, second) = (Box::new(7u8), vec![8u8, 9]);
    let (here, there) = (address_of(&*first), address_of(second.as_ptr()));
    assert_eq!(address_add(here, address_difference(there, here)), there);
    assert_eq!(address_add(isize::MAX, 1), isize::MIN);

    let both = Datatype::structure([field(there - BOTTOM, 2, U8), field(here - BOTTOM, 1, U8)])?;
    // SAFETY: the type names the bytes of two live values.
    assert_eq!(unsafe { Buffer::from_raw(std::ptr::null(), 1, &both) }.to_vec(), [8, 9, 7]);
    Ok(())
}

#[test]
fn overflow_is_refused() -> Result<()> {
    let message =
        |name| format!("the size or the bounds of a {name} datatype do not fit in the address space");
    assert_refused(F64.contiguous(1 << 60), ErrorClass::Type, &message("contiguous"));
    assert_refused(F64.vector(3, 1, isize::MAX / 8), ErrorClass::Type, &message("vector"));
    assert_refused(F64.hvector(usize::MAX, 1, 0), ErrorClass::Type, &message("hvector"));
    assert_refused(U8.hindexed_block(1, [isize::MIN, 5]), ErrorClass::Type, &message("hindexed_block"));
    assert_refused(U8.resized(1, isize::MAX), ErrorClass::Type, &message("resized"));
    let huge = Subarray::new([1 << 40, 1 << 40], [0..1, 0..1]);
    assert_refused(U8.subarray(huge), ErrorClass::Type, &message("subarray"));
    let message = "18446744073709551615 elements of f64 do not fit in the address space";
    assert_refused(F64.span(usize::MAX), ErrorClass::Count, message);
    assert!(U8.resized(0, isize::MAX)?.span(3).is_err());
    Ok(())
}

#[test]
fn nesting_is_limited_but_duplicating_is_not() -> Result<()> {
    let mut deep = U8.retain();
    for _ in 0..Layout::MAX_DEPTH {
        deep = deep.contiguous(1)?;
    }
    assert_refused(
        deep.contiguous(1),
        ErrorClass::Type,
        "datatype constructors are nested more than 256 deep",
    );
    for _ in 0..100_000 {
        deep = deep.duplicate()?;
    }
    assert_eq!(deep.size(), 1);
    Ok(())
}

#[test]
fn bad_arrays_are_refused() {
    let message = "indices 2..5 are outside axis 1 of the array, of length 4";
    assert_refused(U8.subarray(Subarray::new([3, 4], [0..1, 2..5])), ErrorClass::Arg, message);
    assert_refused(
        U8.subarray(Subarray::new([], [])),
        ErrorClass::Arg,
        "an array has from 1 to 32 axes, not 0",
    );

    let darray = |rank, processes, distribution| {
        let axes = vec![DarrayAxis { size: 10, processes, distribution }];
        U8.darray(Darray { rank, axes, order: Order::RowMajor })
    };
    for (result, message) in [
        (darray(3, 3, Distribution::Cyclic(1)), "rank 3 is outside the array's grid of 3 processes"),
        (darray(0, 0, Distribution::Block(None)), "axis 0 of the array is distributed over no processes"),
        (darray(0, 3, Distribution::Cyclic(0)), "axis 0 of the array is distributed in blocks of length 0"),
        (
            darray(0, 3, Distribution::Block(Some(3))),
            "3 blocks of 3 do not cover axis 0 of the array, of length 10",
        ),
    ] {
        assert_refused(result, ErrorClass::Arg, message);
    }
}

#[test]
fn buffers_stay_within_their_memory_and_do_not_overlap_themselves() -> Result<()> {
    let message = "2 elements of f64 reach bytes 1..17 of a buffer of 16 bytes";
    assert_refused(Buffer::within(&[0; 16], 1, 2, F64), ErrorClass::Buffer, message);
    assert!(Buffer::within(&[0; 16], 0, 1, &*U8.vector(2, 1, -1)?).is_err());

    let column = U8.vector(2, 1, 3)?.resized(0, 1)?;
    let mut memory = [0; 8];
    let message = "4 elements of a derived type of 2 u8 overlap, so they cannot be written";
    assert_refused(BufferMut::within(&mut memory, 0, 4, &column), ErrorClass::Type, message);
    let (mut first, mut rest) = BufferMut::within(&mut memory, 0, 3, &column)?.split_at(1);
    first.unpack(0, &[1, 2]);
    rest.slice(1, 1).unpack(0, &[5, 6]);
    assert_eq!(memory, [1, 0, 5, 2, 0, 6, 0, 0]);

    let message = "packing 2 bytes at position 7 overruns a buffer of 8 bytes";
    let packing = Buffer::of(&[1u16]).pack_at(&mut memory, 7, Representation::Native);
    assert_refused(packing, ErrorClass::Truncate, message);
    assert!(BufferMut::of(&mut [1u16]).unpack_at(&memory, usize::MAX, Representation::Native).is_err());
    Ok(())
}

#[test]
#[should_panic = "2 bytes at offset 3 are outside a buffer of 4 bytes"]
fn unpacking_past_the_end_panics() {
    BufferMut::of(&mut [0u32]).unpack(3, &[1, 2]);
}

#[test]
fn a_duplicate_has_its_own_identity_and_name() -> Result<()> {
    let pair = F64.contiguous(2)?;
    pair.set_name("pair");
    let copy = pair.duplicate()?;
    assert!(pair.retain().is(&pair) && !copy.is(&pair));
    assert_eq!([F64.name(), pair.name(), copy.name()], ["f64", "pair", ""]);
    assert_eq!(copy.contents(), &Contents::Duplicate(pair));
    Ok(())
}

#[test]
fn signatures_name_their_primitive() {
    let shown = |primitive| Signature::from_bits(Signature::of(primitive).to_bits()).to_string();
    assert_eq!([Primitive::F32, Primitive::U8, Primitive::Complex64].map(shown), ["f32", "bytes", "f64"]);
    assert!(!BufferMut::of(&mut [0i32]).accepts(Buffer::of(&[0f32]).signature(), 4));
}
