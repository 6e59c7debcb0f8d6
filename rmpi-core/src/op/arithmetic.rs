//! What each predefined operator does to two values, and the one table of which operator fits which type.

use std::marker::PhantomData;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Op;
use crate::datatype::Primitive;

/// A value that can be read from and written to packed bytes.
pub(super) trait Value: FromBytes + IntoBytes + Immutable + Copy {}

impl<T: FromBytes + IntoBytes + Immutable + Copy> Value for T {}

/// One operator on one type.
pub(super) trait Rule {
    type Value: Value;

    fn apply(left: Self::Value, right: Self::Value) -> Self::Value;
}

/// Something to be done with whichever rule the table selects.
pub(super) trait Visitor {
    type Output;

    fn visit<R: Rule>(self) -> Self::Output;
}

macro_rules! rules {
    ($($rule:ident for [$($value:ty),*] |$left:pat_param, $right:pat_param| $body:expr;)*) => {$($(
        impl Rule for $rule<$value> {
            type Value = $value;

            #[inline(always)]
            fn apply($left: $value, $right: $value) -> $value {
                $body
            }
        }
    )*)*};
}

macro_rules! operators {
    ($($name:ident),*) => { $(struct $name<T>(PhantomData<T>);)* };
}

operators!(Sum, Product, Min, Max, All, Any, Odd, And, Or, Xor, Left, Right);

// Signed integers use the unsigned rules wherever two's complement gives the same bits.
rules! {
    Sum for [u8, u16, u32, u64, u128] |a, b| a.wrapping_add(b);
    Sum for [f32, f64] |a, b| a + b;
    Sum for [[f32; 2], [f64; 2]] |[a, b], [c, d]| [a + c, b + d];
    Product for [u8, u16, u32, u64, u128] |a, b| a.wrapping_mul(b);
    Product for [f32, f64] |a, b| a * b;
    Product for [[f32; 2], [f64; 2]] |[a, b], [c, d]| [a * c - b * d, a * d + b * c];
    Min for [u8, u16, u32, u64, u128, i8, i16, i32, i64, i128] |a, b| a.min(b);
    Max for [u8, u16, u32, u64, u128, i8, i16, i32, i64, i128] |a, b| a.max(b);
    Min for [f32, f64] |a, b| a.minimum_of(b);
    Max for [f32, f64] |a, b| -(-a).minimum_of(-b);
    All for [u8, u16, u32, u64, u128] |a, b| ((a != 0) & (b != 0)).into();
    Any for [u8, u16, u32, u64, u128] |a, b| ((a | b) != 0).into();
    Odd for [u8, u16, u32, u64, u128] |a, b| ((a != 0) ^ (b != 0)).into();
    And for [u8, u16, u32, u64, u128] |a, b| a & b;
    Or for [u8, u16, u32, u64, u128] |a, b| a | b;
    Xor for [u8, u16, u32, u64, u128] |a, b| a ^ b;
    Left for [u8, u16, u32, u64, u128] |a, _| a;
    Right for [u8, u16, u32, u64, u128] |_, b| b;
}

trait Float {
    fn minimum_of(self, other: Self) -> Self;
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Float for $float {
            /// The two selections agree unless the operands are equal or unordered. Then one is each operand,
            /// and the union of their bits is -0 if either is, and a NaN if either is.
            #[inline(always)]
            fn minimum_of(self, other: Self) -> Self {
                let one = if self < other { self } else { other };
                let two = if other < self { other } else { self };
                Self::from_bits(one.to_bits() | two.to_bits())
            }
        }
    )*};
}

floats!(f32, f64);

/// A value and its index, as they are packed.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Pair<V, I>(V, I);

struct Locate<V, I, const MAX: bool>(PhantomData<(V, I)>);

impl<V: Value + PartialOrd, I: Value + Ord, const MAX: bool> Rule for Locate<V, I, MAX> {
    type Value = Pair<V, I>;

    #[inline(always)]
    fn apply(left: Pair<V, I>, right: Pair<V, I>) -> Pair<V, I> {
        let (Pair(a, i), Pair(b, j)) = (left, right);
        let is_nan = |value: V| value.partial_cmp(&value).is_none();
        let beats = |a: V, b: V| (if MAX { a > b } else { a < b }) | (is_nan(a) & !is_nan(b));
        if beats(a, b) | (!beats(b, a) & (i < j)) { left } else { right }
    }
}

/// Visits the rule for `op` on `primitive`, if there is one. With constant arguments only that rule remains.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn select<V: Visitor>(op: Op, primitive: Primitive, visitor: V) -> Option<V::Output> {
    use Primitive::*;

    macro_rules! by_size {
        ($rule:ident) => {
            match primitive.size() {
                1 => visitor.visit::<$rule<u8>>(),
                2 => visitor.visit::<$rule<u16>>(),
                4 => visitor.visit::<$rule<u32>>(),
                8 => visitor.visit::<$rule<u64>>(),
                _ => visitor.visit::<$rule<u128>>(),
            }
        };
    }
    macro_rules! by_type {
        ($rule:ident: $($primitive:ident => $value:ty),*) => {
            match primitive {
                F32 => visitor.visit::<$rule<f32>>(),
                F64 => visitor.visit::<$rule<f64>>(),
                $($primitive => visitor.visit::<$rule<$value>>(),)*
                _ if primitive.is_integer() => by_size!($rule),
                _ => return None,
            }
        };
    }
    macro_rules! ordered {
        ($rule:ident) => { by_type!($rule: I8 => i8, I16 => i16, I32 => i32, I64 => i64, I128 => i128) };
    }

    let logical = primitive.is_integer() || matches!(primitive, Bool);
    let bitwise = logical || matches!(primitive, Byte);
    Some(match op {
        Op::Sum => by_type!(Sum: Complex32 => [f32; 2], Complex64 => [f64; 2]),
        Op::Product => by_type!(Product: Complex32 => [f32; 2], Complex64 => [f64; 2]),
        Op::Min => ordered!(Min),
        Op::Max => ordered!(Max),
        Op::LogicalAnd if logical => by_size!(All),
        Op::LogicalOr if logical => by_size!(Any),
        Op::LogicalXor if logical => by_size!(Odd),
        Op::BitwiseAnd if bitwise => by_size!(And),
        Op::BitwiseOr if bitwise => by_size!(Or),
        Op::BitwiseXor if bitwise => by_size!(Xor),
        Op::Replace => by_size!(Left),
        Op::NoOp => by_size!(Right),
        _ => return None,
    })
}

/// Visits the rule for `op` on pairs of `value` and `index`, if there is one.
pub(super) fn select_pair<V: Visitor>(
    op: Op,
    (value, index): (Primitive, Primitive),
    visitor: V,
) -> Option<V::Output> {
    fn by_index<T: Value + PartialOrd, const MAX: bool, V: Visitor>(
        index: Primitive,
        visitor: V,
    ) -> Option<V::Output> {
        Some(match index {
            Primitive::I32 => visitor.visit::<Locate<T, i32, MAX>>(),
            Primitive::U32 => visitor.visit::<Locate<T, u32, MAX>>(),
            Primitive::I64 => visitor.visit::<Locate<T, i64, MAX>>(),
            Primitive::U64 => visitor.visit::<Locate<T, u64, MAX>>(),
            _ => return None,
        })
    }
    macro_rules! by_value {
        ($($primitive:ident => $value:ty),*) => {
            match (op, value) {
                $((Op::MinLoc, Primitive::$primitive) => by_index::<$value, false, V>(index, visitor),)*
                $((Op::MaxLoc, Primitive::$primitive) => by_index::<$value, true, V>(index, visitor),)*
                _ => None,
            }
        };
    }
    by_value! {
        I8 => i8, I16 => i16, I32 => i32, I64 => i64, U8 => u8, U16 => u16, U32 => u32, U64 => u64,
        F32 => f32, F64 => f64
    }
}
