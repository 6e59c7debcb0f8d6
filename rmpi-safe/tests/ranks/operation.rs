//! Operators, in local reductions.
#![expect(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rmpi_safe::datatype::Equivalence;
use rmpi_safe::error::{ErrorClass, Result};
use rmpi_safe::ffi::MPI_Datatype;
use rmpi_safe::operation::*;
use rmpi_safe::raw::AsRaw;

/// `x -> scale * x + shift`, with padding and a strict alignment.
#[derive(Equivalence, Clone, Copy, Debug, PartialEq)]
#[repr(align(256))]
struct Affine {
    identity: bool,
    scale: u16,
    shift: u64,
}

fn compose(first: &Affine, second: &Affine) -> Affine {
    let shift = first.shift * u64::from(second.scale) + second.shift;
    Affine { identity: first.identity && second.identity, scale: first.scale * second.scale, shift }
}

#[test]
fn user_operators_see_their_own_type_in_order() -> Result<()> {
    let maps = |scale| (0..300).map(move |shift| Affine { identity: shift % 2 == 0, scale, shift });
    let (left, right): (Vec<_>, Vec<_>) = maps(2).zip(maps(3)).unzip();
    let expected: Vec<_> = left.iter().zip(&right).map(|(a, b)| compose(a, b)).collect();

    let seen = AtomicUsize::new(0);
    let borrowing = UserOperation::associative(|left, right| {
        seen.fetch_add(left.len(), Relaxed);
        for (a, b) in left.downcast().unwrap().iter().zip(right.downcast().unwrap()) {
            *b = compose(a, b);
        }
    });
    let mut result = right.clone();
    reduce_local_into(&left, &mut result, &borrowing);
    assert_eq!((&result, seen.load(Relaxed), (&borrowing).is_commutative()), (&expected, 300, false));

    let mut result = right;
    reduce_local(&left, &mut result, ElementOperation::associative(compose))?;
    assert_eq!(result, expected);
    Ok(())
}

#[test]
fn an_element_operator_refuses_another_type() {
    let error =
        reduce_local(&1u32, &mut 2u32, ElementOperation::commutative(|a: &i32, b| a + b)).unwrap_err();
    assert_eq!(error.class(), ErrorClass::Op);
    assert_eq!(error.to_string(), "a user-defined operator on i32 is not defined on u32");
}

#[test]
fn a_c_function_gets_the_count_and_the_datatype() {
    unsafe extern "C" fn subtract(a: *mut c_void, b: *mut c_void, len: *mut c_int, kind: *mut MPI_Datatype) {
        // SAFETY: the arguments are those of a reduction, of `i64`s once the assertion holds.
        unsafe {
            assert_eq!(*kind, i64::equivalent_datatype().as_raw());
            for index in 0..*len as usize {
                let b = b.cast::<i64>().add(index);
                *b = *a.cast::<i64>().add(index) - *b;
            }
        }
    }
    let mut result = [1i64, 2, 3];
    // SAFETY: it is used on `i64`s.
    reduce_local_into(&[10i64, 20], &mut result, &unsafe { UnsafeUserOperation::associative(subtract) });
    assert_eq!(result, [9, 18, 3]);
}

#[test]
fn tuples_and_structs_are_pairs_for_minloc_and_maxloc() -> Result<()> {
    #[derive(Equivalence, Debug, PartialEq)]
    struct Peak {
        height: i32,
        rank: i32,
    }

    let mut lowest = [(2.5, 1usize), (1.0, 4)];
    reduce_local(&[(2.5, 0usize), (3.0, 0)], &mut lowest, Op::MinLoc)?;
    assert_eq!(lowest, [(2.5, 0), (1.0, 4)]);

    let mut highest = Peak { height: 3, rank: 0 };
    reduce_local(&Peak { height: 8, rank: 5 }, &mut highest, SystemOperation::max_loc())?;
    assert_eq!(highest, Peak { height: 8, rank: 5 });
    Ok(())
}

#[test]
fn bools_reduce_logically() {
    let mut flags = [true, true, false];
    reduce_local_into(&[true, false, false], &mut flags, SystemOperation::logical_xor());
    assert_eq!(flags, [false, true, false]);
}

#[test]
#[should_panic = "cannot reduce 8 bytes of i32 into 4 bytes of i32"]
fn a_short_result_buffer_panics() {
    reduce_local_into(&[1, 2], &mut 3, SystemOperation::sum());
}
