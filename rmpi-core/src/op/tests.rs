//! Operators against scalar code.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zerocopy::{FromBytes, IntoBytes};

use super::*;
use crate::datatype::{Buffer, BufferMut, Datatype, Field, Layout, Number, Primitive};
use crate::error::{ErrorClass, Result};

/// `left op right` by every route, at odd addresses. All must give the same bytes.
#[expect(unsafe_code)]
fn reduce(operator: &Operator, layout: &Layout, left: &[u8], right: &[u8]) -> Vec<u8> {
    let reducer = operator.bind(layout).unwrap();
    let shifted = |bytes: &[u8]| [&[0], bytes].concat();
    let (mut out, mut folded, mut folded_left) = (vec![0; left.len()], shifted(right), shifted(left));
    reducer.combine(left, right, &mut out);
    reducer.fold(&shifted(left)[1..], &mut folded[1..]);
    reducer.fold_left(&mut folded_left[1..], right);
    assert!(folded[1..] == out && folded_left[1..] == out);

    if let Some((op, primitive)) = operator.predefined().zip(layout.primitive())
        && let Some(kernel) = op.kernel(primitive)
    {
        let (mut accumulated, mut applied) = (shifted(right), right.to_vec());
        // SAFETY: both sides have that many values, and are apart.
        unsafe { kernel(left.as_ptr(), accumulated[1..].as_mut_ptr(), left.len() / primitive.size()) };
        assert!(op.apply_bytes(primitive, left, &mut applied));
        assert!(accumulated[1..] == out && applied == out);
    }
    out
}

fn check<T: Number>(op: Op, pairs: &[(T, T)], scalar: impl Fn(T, T) -> T) {
    let (left, right): (Vec<T>, Vec<T>) = pairs.iter().copied().unzip();
    let expected: Vec<T> = pairs.iter().map(|&(a, b)| scalar(a, b)).collect();
    let result = reduce(&op.into(), T::PRIMITIVE.layout(), left.as_bytes(), right.as_bytes());
    assert!(result == expected.as_bytes(), "{op} on {}", T::PRIMITIVE);
}

fn record(members: &[(isize, Primitive)]) -> Result<Datatype> {
    let field = |&(displacement, primitive): &(isize, Primitive)| Field {
        displacement,
        length: 1,
        datatype: primitive.into(),
    };
    Datatype::structure(members.iter().map(field).collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn integers_match_scalar_code(seeds in vec([prop_oneof![-1..2i128, any::<i128>()], prop_oneof![-1..2i128, any::<i128>()]], 0..300)) {
        macro_rules! integers {
            ($($int:ty),*) => {$(
                let pairs: Vec<_> = seeds.iter().map(|&[a, b]| (a as $int, b as $int)).collect();
                check(Op::Sum, &pairs, <$int>::wrapping_add);
                check(Op::Product, &pairs, <$int>::wrapping_mul);
                check(Op::Min, &pairs, <$int>::min);
                check(Op::Max, &pairs, <$int>::max);
                check(Op::LogicalAnd, &pairs, |a, b| (a != 0 && b != 0).into());
                check(Op::LogicalOr, &pairs, |a, b| (a != 0 || b != 0).into());
                check(Op::LogicalXor, &pairs, |a, b| ((a != 0) != (b != 0)).into());
                check(Op::BitwiseAnd, &pairs, |a, b| a & b);
                check(Op::BitwiseOr, &pairs, |a, b| a | b);
                check(Op::BitwiseXor, &pairs, |a, b| a ^ b);
            )*};
        }
        integers!(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128);
    }

    #[test]
    fn floats_match_scalar_code(seeds in vec([-1e9..1e9f64, -1e9..1e9f64, -9.0..9.0, -9.0..9.0], 0..100)) {
        macro_rules! floats {
            ($($float:ty, $complex:ident);*) => {$(
                let values: Vec<_> = seeds.iter().map(|seed| seed.map(|each| each as $float)).collect();
                let pairs: Vec<_> = values.iter().map(|&[a, b, ..]| (a, b)).collect();
                check(Op::Sum, &pairs, |a, b| a + b);
                check(Op::Product, &pairs, |a, b| a * b);
                check(Op::Min, &pairs, <$float>::min);
                check(Op::Max, &pairs, <$float>::max);

                let (left, right): (Vec<_>, Vec<_>) = values.iter().map(|&[a, b, c, d]| ([a, b], [c, d])).unzip();
                let complex = |op: Op| reduce(&op.into(), Primitive::$complex.layout(), left.as_bytes(), right.as_bytes());
                let sums: Vec<_> = values.iter().map(|&[a, b, c, d]| [a + c, b + d]).collect();
                let products: Vec<_> = values.iter().map(|&[a, b, c, d]| [a * c - b * d, b * c + a * d]).collect();
                prop_assert!(complex(Op::Sum) == sums.as_bytes() && complex(Op::Product) == products.as_bytes());
            )*};
        }
        floats!(f32, Complex32; f64, Complex64);
    }

    #[test]
    fn locations_prefer_the_lower_index(pairs in vec([(-2..3i8, -9..9i32), (-2..3i8, -9..9i32)], 0..40)) {
        let bytes = |(value, index): (i8, i32)| [f64::from(value).as_bytes(), index.as_bytes()].concat();
        type Located = (i8, i32);
        let packed = |pick: fn([Located; 2]) -> Located| -> Vec<u8> {
            pairs.iter().flat_map(|&pair| bytes(pick(pair))).collect()
        };
        let pair = record(&[(0, Primitive::F64), (8, Primitive::I32)])?;
        let locate = |op: Op| reduce(&op.into(), &pair, &packed(|[a, _]| a), &packed(|[_, b]| b));
        prop_assert_eq!(locate(Op::MinLoc), packed(|[a, b]| a.min(b)));
        prop_assert_eq!(locate(Op::MaxLoc), packed(|[a, b]| if (-a.0, a.1) < (-b.0, b.1) { a } else { b }));
    }
}

#[test]
fn float_extremes_have_the_same_bits_in_every_lane_and_order() {
    let values = [f64::NAN, -f64::NAN, 0.0, -0.0, 1.5, f64::INFINITY, f64::NEG_INFINITY];
    for (a, b, op) in
        values.iter().flat_map(|&a| values.map(|b| [(a, b, Op::Min), (a, b, Op::Max)])).flatten()
    {
        let scalar = op.apply(b, a).unwrap();
        check(op, &[(a, b); 37], |_, _| scalar);
        let expected = if a.total_cmp(&b).is_lt() == (op == Op::Min) { a } else { b };
        assert!(if a.is_nan() || b.is_nan() {
            scalar.is_nan()
        } else {
            scalar.to_bits() == expected.to_bits()
        });
    }
}

#[test]
fn a_nan_is_located_on_either_side() -> Result<()> {
    let pair = record(&[(0, Primitive::F32), (4, Primitive::U32)])?;
    let (nan, number) = ([f32::NAN.to_bits(), 7], [1f32.to_bits(), 2]);
    for op in [Op::MinLoc, Op::MaxLoc] {
        assert_eq!(
            reduce(&op.into(), &pair, [nan, number].as_bytes(), [number, nan].as_bytes()),
            [nan, nan].as_bytes()
        );
    }
    Ok(())
}

#[test]
fn accumulates_replace_and_read() {
    assert_eq!((Op::Replace.apply(1.5, 2.5), Op::NoOp.apply(1.5, 2.5)), (Some(1.5), Some(2.5)));
    assert_eq!(Op::BitwiseOr.apply(1.5, 2.5), None);
    assert!(Op::ALL.iter().enumerate().all(|(index, &op)| op as usize == index));
    for (op, primitive) in Op::ALL.into_iter().flat_map(|op| Primitive::ALL.map(|primitive| (op, primitive)))
    {
        assert_eq!(op.kernel(primitive).is_some(), op.fits(primitive));
    }
}

#[test]
fn an_operator_that_does_not_fit_is_named_with_the_type() -> Result<()> {
    let mixed = record(&[(0, Primitive::F32), (4, Primitive::I32)])?;
    for (op, layout, message) in [
        (Op::BitwiseAnd, Primitive::F32.layout(), "the operator BitwiseAnd is not defined on f32"),
        (Op::Sum, Primitive::Bool.layout(), "the operator Sum is not defined on bool"),
        (Op::Max, Primitive::Complex64.layout(), "the operator Max is not defined on Complex<f64>"),
        (Op::MinLoc, Primitive::I32.layout(), "the operator MinLoc is not defined on i32"),
        (Op::Sum, &mixed, "the operator Sum is not defined on a derived type of 8 bytes"),
        (Op::Replace, Primitive::I32.layout(), "the operator Replace is for one-sided accumulates only"),
    ] {
        let error = Operator::from(op).bind(layout).unwrap_err();
        assert_eq!((error.class(), error.to_string().as_str()), (ErrorClass::Op, message));
    }
    Ok(())
}

#[test]
fn a_user_function_sees_aligned_elements_in_their_own_layout() -> Result<()> {
    let subtract = Operator::user(false, None, |left, mut right| {
        assert!(left.as_ptr().cast::<u32>().is_aligned() && right.as_mut_ptr().cast::<u32>().is_aligned());
        let values = |buffer: Buffer<'_>| -> Vec<u32> {
            buffer.to_vec().chunks(4).map(|bytes| u32::read_from_bytes(bytes).unwrap()).collect()
        };
        let differences: Vec<_> =
            values(left).iter().zip(values(right.as_buffer())).map(|(a, b)| a - b).collect();
        right.unpack(0, differences.as_bytes());
    });
    assert!(!subtract.is_commutative());

    let word = Primitive::U32.layout();
    let (left, right): (Vec<u32>, Vec<u32>) = (0..9000).map(|index| (3 * index, index)).unzip();
    let expected: Vec<u32> = (0..9000).map(|index| 2 * index).collect();
    let far = word.hindexed_block(1, [1 << 50, (1 << 50) + 8])?;
    for layout in [
        word.retain(),
        word.vector(3, 1, -2)?,
        word.vector(2, 1, 5)?.resized(0, 4)?,
        word.resized(0, 0)?,
        far,
    ] {
        assert!(reduce(&subtract, &layout, left.as_bytes(), right.as_bytes()) == expected.as_bytes());
    }
    Ok(())
}

#[test]
fn a_local_reduction_takes_scattered_buffers_and_checks_them() -> Result<()> {
    let (sum, ones) = (Operator::from(Op::Sum), vec![1u32; 9000]);
    let alternate = Primitive::U32.layout().resized(0, 8)?;
    let mut memory = vec![5u32; 18_000];
    sum.reduce_local(Buffer::of(&ones), BufferMut::within(memory.as_mut_bytes(), 0, 9000, &alternate)?)?;
    assert_eq!(memory, [6, 5].repeat(9000));

    let refusal = |right| sum.reduce_local(Buffer::of(&[1u32, 2]), right).unwrap_err().to_string();
    let (mut short, mut floats) = ([0u32], [0f32; 2]);
    assert_eq!(refusal(BufferMut::of(&mut short)), "cannot reduce 8 bytes of u32 into 4 bytes of u32");
    assert_eq!(refusal(BufferMut::of(&mut floats)), "cannot reduce elements of u32 into f32");
    Ok(())
}

#[test]
#[should_panic = "cannot reduce 6 and 6 bytes in units of 4"]
fn a_partial_element_is_refused() {
    Operator::from(Op::Sum).bind(Primitive::I32.layout()).unwrap().fold(&[0; 6], &mut [0; 6]);
}
