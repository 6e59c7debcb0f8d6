//! MPI's predefined operators.

use std::fmt;

/// A predefined operator.
///
/// | Operators | Types |
/// |---|---|
/// | `Sum`, `Product` | integers, which wrap; floats; complex numbers |
/// | `Min`, `Max` | integers, floats |
/// | logical | `bool`; integers, where all but 0 is true and the result is 0 or 1 |
/// | bitwise | integers, bytes, `bool` |
/// | `MinLoc`, `MaxLoc` | pairs of an integer or float value and a 32- or 64-bit integer index |
/// | `Replace`, `NoOp` | any, in one-sided accumulates only |
///
/// Between floats, `Min` and `Max` yield a NaN if either operand is one and put -0 below +0. Their bits depend
/// neither on the operands' order nor on the processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Op {
    /// `a + b`.
    #[doc(alias = "MPI_SUM")]
    Sum,
    /// `a * b`.
    #[doc(alias = "MPI_PROD")]
    Product,
    /// The smaller.
    #[doc(alias = "MPI_MIN")]
    Min,
    /// The larger.
    #[doc(alias = "MPI_MAX")]
    Max,
    /// Whether both are true.
    #[doc(alias = "MPI_LAND")]
    LogicalAnd,
    /// Whether either is true.
    #[doc(alias = "MPI_LOR")]
    LogicalOr,
    /// Whether exactly one is true.
    #[doc(alias = "MPI_LXOR")]
    LogicalXor,
    /// `a & b`.
    #[doc(alias = "MPI_BAND")]
    BitwiseAnd,
    /// `a | b`.
    #[doc(alias = "MPI_BOR")]
    BitwiseOr,
    /// `a ^ b`.
    #[doc(alias = "MPI_BXOR")]
    BitwiseXor,
    /// The pair with the smaller value or a NaN; in a tie, the one with the smaller index.
    #[doc(alias = "MPI_MINLOC")]
    MinLoc,
    /// The pair with the larger value or a NaN; in a tie, the one with the smaller index.
    #[doc(alias = "MPI_MAXLOC")]
    MaxLoc,
    /// The origin's value: an atomic write.
    #[doc(alias = "MPI_REPLACE")]
    Replace,
    /// The target's value: an atomic read.
    #[doc(alias = "MPI_NO_OP")]
    NoOp,
}

impl Op {
    /// Every operator; `ALL[op as usize]` is `op`.
    pub const ALL: [Self; 14] = [
        Self::Sum,
        Self::Product,
        Self::Min,
        Self::Max,
        Self::LogicalAnd,
        Self::LogicalOr,
        Self::LogicalXor,
        Self::BitwiseAnd,
        Self::BitwiseOr,
        Self::BitwiseXor,
        Self::MinLoc,
        Self::MaxLoc,
        Self::Replace,
        Self::NoOp,
    ];

    /// Whether the order of the operands is irrelevant.
    #[inline]
    pub const fn is_commutative(self) -> bool {
        !matches!(self, Self::Replace | Self::NoOp)
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
