//! The predefined types from which every datatype is built.

use std::fmt;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Layout;

macro_rules! primitives {
    ($($(#[$doc:meta])* $variant:ident = $name:literal as $stored:ty,)*) => {
        /// A predefined datatype.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Primitive {
            $(#[doc = concat!("`", $name, "`.")] $(#[$doc])* $variant,)*
        }

        impl Primitive {
            /// Every primitive; `ALL[p as usize]` is `p`.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// The size in bytes.
            #[inline]
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$stored>(),)*
                }
            }

            /// The alignment in bytes.
            #[inline]
            pub const fn align(self) -> usize {
                match self {
                    $(Self::$variant => align_of::<$stored>(),)*
                }
            }

            /// The name, as Rust spells it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        static LAYOUTS: [Layout; Primitive::ALL.len()] = [$(Layout::predefined(Primitive::$variant)),*];
    };
}

primitives! {
    #[doc(alias = "MPI_INT8_T")] I8 = "i8" as i8,
    #[doc(alias = "MPI_INT16_T")] I16 = "i16" as i16,
    #[doc(alias = "MPI_INT32_T")] I32 = "i32" as i32,
    #[doc(alias = "MPI_INT64_T")] I64 = "i64" as i64,
    I128 = "i128" as i128,
    #[doc(alias = "MPI_UINT8_T")] U8 = "u8" as u8,
    #[doc(alias = "MPI_UINT16_T")] U16 = "u16" as u16,
    #[doc(alias = "MPI_UINT32_T")] U32 = "u32" as u32,
    #[doc(alias = "MPI_UINT64_T")] U64 = "u64" as u64,
    U128 = "u128" as u128,
    #[doc(alias = "MPI_FLOAT")] F32 = "f32" as f32,
    #[doc(alias = "MPI_DOUBLE")] F64 = "f64" as f64,
    #[doc(alias = "MPI_C_BOOL")] Bool = "bool" as bool,
    /// Uninterpreted or packed data.
    #[doc(alias("MPI_BYTE", "MPI_PACKED"))] Byte = "byte" as u8,
    #[doc(alias = "MPI_C_FLOAT_COMPLEX")] Complex32 = "Complex<f32>" as [f32; 2],
    #[doc(alias = "MPI_C_DOUBLE_COMPLEX")] Complex64 = "Complex<f64>" as [f64; 2],
}

impl Primitive {
    /// The datatype of one value.
    #[inline]
    pub const fn layout(self) -> &'static Layout {
        &LAYOUTS[self as usize]
    }

    /// Whether this is a signed or unsigned integer.
    #[inline]
    pub const fn is_integer(self) -> bool {
        self as u8 <= Self::U128 as u8
    }

    /// The type of a complex number's two parts; any other primitive is its own.
    pub(super) const fn component(self) -> Self {
        match self {
            Self::Complex32 => Self::F32,
            Self::Complex64 => Self::F64,
            other => other,
        }
    }
}

impl fmt::Display for Primitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

mod sealed {
    pub trait Sealed {}
}

/// One of Rust's integer and floating-point types.
pub trait Number: sealed::Sealed + FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static {
    /// The predefined datatype with the same representation.
    const PRIMITIVE: Primitive;
}

macro_rules! numbers {
    ($($number:ty => $primitive:ident),*) => {$(
        impl sealed::Sealed for $number {}
        impl Number for $number {
            const PRIMITIVE: Primitive = Primitive::$primitive;
        }
    )*};
}

numbers!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, i128 => I128, f32 => F32, f64 => F64);
numbers!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, u128 => U128);
#[cfg(target_pointer_width = "64")]
numbers!(isize => I64, usize => U64);
