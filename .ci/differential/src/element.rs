//! The types that messages hold. Numbers are small and whole, so that no reduction rounds or overflows.

use std::fmt::Debug;

use fastrand::Rng;
use mpi::collective::SystemOperation as Op;
use mpi::traits::Equivalence;

pub trait Element: Equivalence + Copy + Debug + 'static {
    /// The predefined operators that MPI allows on it.
    const OPERATORS: &[fn() -> Op] = &[];

    fn draw(rng: &mut Rng) -> Self;

    /// What to hash.
    fn bits(self) -> u64;
}

const FLOAT: &[fn() -> Op] = &[Op::sum, Op::product, Op::min, Op::max];
const INTEGER: &[fn() -> Op] = &[
    Op::sum,
    Op::product,
    Op::min,
    Op::max,
    Op::logical_and,
    Op::logical_or,
    Op::logical_xor,
    Op::bitwise_and,
    Op::bitwise_or,
    Op::bitwise_xor,
];

macro_rules! numbers {
    ($operators:ident, $range:expr, $($number:ty),*) => {$(
        impl Element for $number {
            const OPERATORS: &[fn() -> Op] = $operators;

            fn draw(rng: &mut Rng) -> Self {
                rng.i16($range) as Self
            }

            fn bits(self) -> u64 {
                (self as f64).to_bits()
            }
        }
    )*};
}

numbers!(INTEGER, -2..=2, i8);
numbers!(INTEGER, 0..=2, u8, u16);
numbers!(INTEGER, -30..=30, i32);
numbers!(INTEGER, 0..=1000, usize);
numbers!(FLOAT, -9..=9, f32, f64);

impl Element for bool {
    const OPERATORS: &[fn() -> Op] = &[Op::logical_and, Op::logical_or, Op::logical_xor];

    fn draw(rng: &mut Rng) -> Self {
        rng.bool()
    }

    fn bits(self) -> u64 {
        self.into()
    }
}

/// A struct with padding.
#[derive(Equivalence, Clone, Copy, Debug)]
pub struct Particle {
    alive: bool,
    position: [f64; 2],
    cell: (u16, i8),
}

impl Element for Particle {
    fn draw(rng: &mut Rng) -> Self {
        Self { alive: rng.bool(), position: [rng.f64(), rng.f64()], cell: (rng.u16(..), rng.i8(..)) }
    }

    fn bits(self) -> u64 {
        let Self { alive, position: [x, y], cell: (row, layer) } = self;
        [alive.bits(), x.bits(), y.bits(), row.bits(), layer.bits()]
            .into_iter()
            .fold(0, |sum, bits| sum.rotate_left(13) ^ bits)
    }
}
