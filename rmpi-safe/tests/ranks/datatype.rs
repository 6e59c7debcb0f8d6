//! Datatypes, derives and buffers. Packing shows what a buffer sends, so most of these need no peer.
#![expect(unsafe_code)]

use std::borrow::Borrow;
use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rmpi_safe::Count;
use rmpi_safe::datatype::Representation::Native;
use rmpi_safe::datatype::*;
use rmpi_safe::error::{ErrorClass, Result};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Copies as a message would.
fn transfer(from: &(impl Buffer + ?Sized), to: &mut (impl BufferMut + ?Sized)) {
    let packed = pack(from, Native);
    assert!(lower_mut(to).accepts(lower(from).signature(), packed.len()));
    assert_eq!(unpack_from(&packed, 0, to, Native), Ok(packed.len()));
}

#[derive(Equivalence, Clone, Copy, Debug, Default, PartialEq)]
struct Inner(u8, f64);

#[derive(Equivalence, Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(64))]
struct Outer<T, const N: usize>
where
    [[T; 2]; N]: Default,
{
    flag: bool,
    grid: [[T; 2]; N],
    nested: (i16, [Inner; 2]),
    nothing: ((), PhantomData<String>),
}

#[test]
fn a_derived_struct_travels_in_declaration_order_without_its_padding() {
    let nested = (-3, [Inner(4, 0.5), Inner(5, 1.5)]);
    let value = Outer { flag: true, grid: [[1u32, 2]], nested, nothing: ((), PhantomData) };
    let datatype = Outer::<u32, 1>::equivalent_datatype();
    assert_eq!((datatype.size(), datatype.bounds()), (29, 0..64));

    let mut flat = (false, [0u32; 2], 0i16, 0u8, 0.0, 0u8, 0.0);
    transfer(&value, &mut flat);
    assert_eq!(flat, (true, [1, 2], -3, 4, 0.5, 5, 1.5));

    let sent: Vec<_> = (0..500).map(|index| Outer { grid: [[index, 7]], ..value }).collect();
    let mut received = vec![Outer::<u32, 1>::default(); 500];
    transfer(&sent, &mut received);
    assert_eq!(received, sent);
}

#[test]
fn a_packed_struct_can_be_derived() {
    #[derive(Equivalence)]
    #[repr(C, packed)]
    struct Packed(u8, f64);

    let mut received = [Inner::default(); 2];
    transfer(&[Packed(1, 2.0), Packed(3, 4.0)], &mut received);
    assert_eq!(received, [Inner(1, 2.0), Inner(3, 4.0)]);
    assert!(Packed::equivalent_datatype().is_dense());
}

#[test]
fn each_type_has_one_datatype_on_all_threads() {
    let datatype = || (Inner::equivalent_datatype(), Outer::<i8, 2>::equivalent_datatype());
    let (there, here) = (std::thread::spawn(datatype).join().unwrap(), datatype());
    assert!(there.0.is(&here.0) && there.1.is(&here.1));
    assert!(!here.1.is(&Outer::<u8, 2>::equivalent_datatype()));
}

#[test]
fn a_foreign_byte_becomes_a_valid_bool() -> Result<()> {
    let mut flags = [(false, 0u8); 2];
    unpack_from(&[200, 200, 0, 9], 0, &mut flags, Native)?;
    assert_eq!(pack(&flags, Native), [1, 200, 0, 9]);
    Ok(())
}

#[test]
fn plain_types_know_their_primitive() {
    #[derive(Clone, Copy, Plain, FromBytes, IntoBytes, Immutable)]
    #[repr(C, packed)]
    struct Cell<T>(T, [f32; 3]);

    assert_eq!([Cell::<f32>::PRIMITIVE, Cell::<i32>::PRIMITIVE], [Some(Primitive::F32), None]);
    let layout = <[Cell<i32>; 2]>::plain_layout();
    assert!(layout.is_plain() && layout.size() == 32 && layout.primitives_in(32) == Some(8));
    assert_ne!(Cell::<i32>::plain_layout().signature(1), Cell::<u32>::plain_layout().signature(1));
}

#[cfg(feature = "complex")]
#[test]
fn a_complex_number_matches_its_two_parts() {
    let mut parts = [0.0; 2];
    transfer(&num_complex::Complex64::new(1.0, 2.0), &mut parts);
    assert_eq!(parts, [1.0, 2.0]);
}

#[test]
fn a_slice_may_have_more_elements_than_a_count_holds() {
    let many = vec![(); 1 << 33];
    assert_eq!(lower(&many).count(), 1 << 33);
    assert!(std::panic::catch_unwind(|| Collection::count(&many)).is_err());
}

/// A matrix's diagonal, which constructs its datatype on every call.
struct Diagonal<'a>(&'a [u8], Count);

// SAFETY: the tests' slices hold a square of that side.
unsafe impl AsDatatype for Diagonal<'_> {
    type Out = UserDatatype;

    fn as_datatype(&self) -> UserDatatype {
        UserDatatype::vector(self.1, 1, self.1 + 1, &u8::equivalent_datatype())
    }
}

// SAFETY: as above.
unsafe impl Collection for Diagonal<'_> {
    fn count(&self) -> Count {
        1
    }
}

// SAFETY: as above.
unsafe impl Pointer for Diagonal<'_> {
    fn pointer(&self) -> *const c_void {
        self.0.pointer()
    }
}

// SAFETY: as above.
unsafe impl Buffer for Diagonal<'_> {}

#[test]
fn a_temporary_datatype_outlives_the_call_and_is_kept_once() {
    let square: Vec<u8> = (0..9).collect();
    let (small, large) = (Diagonal(&square, 2), Diagonal(&square, 3));
    assert_eq!((pack(&small, Native), pack(&large, Native)), (vec![0, 3], vec![0, 4, 8]));
    assert!(lower(&small).layout().is(lower(&Diagonal(&square, 2)).layout()));
}

#[test]
fn the_constructors_of_rsmpi_choose_the_right_elements() {
    let (values, short): (Vec<u16>, _) = ((0..10).collect(), u16::equivalent_datatype());
    let pair = UncommittedUserDatatype::contiguous(2, &short);
    for (datatype, expected) in [
        (UserDatatype::vector(2, 2, 3, &short), [0, 1, 3, 4]),
        (UserDatatype::heterogeneous_vector(2, 1, 10, &pair), [0, 1, 5, 6]),
        (UserDatatype::indexed(&[3, 1], &[5, 0], &short), [5, 6, 7, 0]),
        (UserDatatype::heterogeneous_indexed(&[1, 3], &[18, 2], &short), [9, 1, 2, 3]),
        (UserDatatype::indexed_block(1, &[4, 1], &pair), [8, 9, 2, 3]),
        (UserDatatype::heterogeneous_indexed_block(2, &[2, 0], &short).clone(), [1, 2, 0, 1]),
        (UserDatatype::structured(&[2, 1], &[8, 0], &[short.into(), pair.as_ref()]), [4, 5, 0, 1]),
    ] {
        let mut received = [0u16; 4];
        // SAFETY: every type lies within the ten values.
        transfer(&unsafe { View::with_count_and_datatype(&values, 1, &datatype) }, &mut received);
        assert_eq!(received, expected);
    }
}

#[test]
#[should_panic = "the block length -1 is negative"]
fn a_negative_length_panics() {
    UserDatatype::vector(2, -1, 3, &f32::equivalent_datatype());
}

#[test]
#[should_panic = "there are 2 block lengths but 1 types"]
fn lists_of_different_lengths_panic() {
    UserDatatype::structured(&[1, 1], &[0, 4], &[f32::equivalent_datatype()]);
}

#[test]
fn a_dynamic_buffer_downcasts_only_to_its_own_type() {
    let mut values = [Inner(1, 2.0)];
    assert!(DynBuffer::new(&values).downcast::<(u8, f64)>().is_none());
    DynBufferMut::new(&mut values).downcast::<Inner>().unwrap()[0].0 = 3;
    assert_eq!(DynBuffer::new(&values).downcast(), Some(&[Inner(3, 2.0)][..]));
}

#[test]
fn selections_move_chosen_elements_and_check_their_slice() -> Result<()> {
    let matrix: Vec<(bool, i32)> = (0..12).map(|index| (index % 2 == 0, index)).collect();
    let chosen = |selection: Selection<_>| -> Result<Vec<i32>> {
        let elements = selection.of(&matrix)?;
        let mut received = vec![(false, 0); elements.len() / 5];
        transfer(&elements, &mut received);
        Ok(received.iter().map(|pair| pair.1).collect())
    };
    assert_eq!(chosen(Selection::indices([7, 2, 7])?)?, [7, 2, 7]);
    assert_eq!(chosen(Selection::ranges([10..12, 1..2])?)?, [10, 11, 1]);
    assert_eq!(chosen(Selection::subarray(Subarray::new([3, 4], [1..3, 2..4]))?)?, [6, 7, 10, 11]);
    let axes = vec![DarrayAxis { size: 12, processes: 2, distribution: Distribution::Cyclic(5) }];
    assert_eq!(
        chosen(Selection::darray(Darray { rank: 1, axes, order: Order::RowMajor })?)?,
        [5, 6, 7, 8, 9]
    );
    assert_eq!(chosen(Selection::indices([12])?).unwrap_err().class(), ErrorClass::Buffer);

    let (column, mut transposed) = (Selection::strided(2, 1, 3)?, [0; 9]);
    transfer(&[1, 2, 3, 4, 5, 6], &mut column.repeated(3, 1)?.of_mut(&mut transposed)?);
    assert_eq!(transposed, [1, 3, 5, 2, 4, 6, 0, 0, 0]);
    assert_eq!(column.repeated(4, 1)?.of_mut(&mut transposed).unwrap_err().class(), ErrorClass::Type);
    Ok(())
}

#[test]
fn a_partition_is_checked_again_when_it_is_used() {
    struct Fickle(Cell<bool>);
    impl Borrow<[Count]> for Fickle {
        fn borrow(&self) -> &[Count] {
            if self.0.replace(true) { &[99] } else { &[1] }
        }
    }
    let mut values = [0; 4];
    let mut partition = PartitionMut::new(&mut values, Fickle(Cell::new(false)), [2]);
    let message = "part 0 of a partition, elements 2..101, is outside a buffer of 4 elements";
    assert_eq!(lower_partition_mut(&mut partition).unwrap_err().to_string(), message);
}

#[test]
fn safe_code_cannot_claim_parts_that_a_value_lacks() {
    #[derive(Equivalence)]
    struct Boastful(u8);
    impl Partitioned for Boastful {
        fn counts(&self) -> &[Count] {
            &[1000]
        }

        fn displs(&self) -> &[Count] {
            &[0]
        }
    }
    impl PartitionedBuffer for Boastful {}

    assert_eq!(lower_partition(&Boastful(0)).unwrap_err().class(), ErrorClass::Buffer);
}

#[test]
#[should_panic = "part 1 of a partition has the negative displacement -1"]
fn a_negative_displacement_panics() {
    Partition::new(&[0; 4], [1, 1], [0, -1]);
}

#[test]
fn attributes_are_copied_by_a_duplicate_and_deleted_with_their_owner() -> Result<()> {
    static DELETED: AtomicUsize = AtomicUsize::new(0);
    let key = rmpi_core::attribute::Key::<OwnedDatatype, usize>::new(
        Some(Box::new(|_, value| Ok(Some(value * 10)))),
        Some(Box::new(|_, value| {
            DELETED.fetch_add(*value, Relaxed);
            Ok(())
        })),
    );
    let uncommitted = UncommittedUserDatatype::contiguous(2, &f32::equivalent_datatype());
    key.set(&uncommitted.retain(), 1)?;
    let original = uncommitted.commit();
    let (duplicate, derived) = (original.dup(), UserDatatype::contiguous(2, &original));
    assert_eq!((key.get(&duplicate.retain()), key.get(&derived.retain())), (Some(Arc::new(10)), None));

    assert_eq!(DELETED.load(Relaxed), 0);
    drop(original);
    assert_eq!(DELETED.load(Relaxed), 1);
    duplicate.free()?;
    assert_eq!(DELETED.load(Relaxed), 11);
    Ok(())
}

#[test]
fn a_datatype_names_its_constructor_and_what_that_was_given() -> rmpi_safe::error::Result<()> {
    use rmpi_safe::datatype::{Block, Combiner, Primitive};
    let (old, blocks) = (Primitive::U16.layout(), [Block { displacement: 4, length: 2 }]);
    assert_eq!((old.contents().combiner(), old.contents().old_types().count()), (Combiner::Named, 0));
    for (datatype, combiner) in [
        (old.duplicate()?, Combiner::Duplicate),
        (old.contiguous(2)?, Combiner::Contiguous),
        (old.vector(2, 1, 3)?, Combiner::Vector),
        (old.hvector(2, 1, 6)?, Combiner::HVector),
        (old.indexed(blocks)?, Combiner::Indexed),
        (old.hindexed(blocks)?, Combiner::HIndexed),
        (old.indexed_block(1, [0, 2])?, Combiner::IndexedBlock),
        (old.hindexed_block(1, [0, 2])?, Combiner::HIndexedBlock),
        (old.resized(0, 8)?, Combiner::Resized),
    ] {
        assert_eq!(datatype.contents().combiner(), combiner);
        assert!(datatype.contents().old_types().map(|given| given.is(old)).eq([true]), "{combiner}");
    }
    Ok(())
}
