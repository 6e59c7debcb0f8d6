//! Types that any bytes are a value of: the elements of windows.
#![expect(unsafe_code)]

use std::slice;

use rmpi_core::datatype::Number;

use super::equivalence::structure;
use super::{Elements, ElementsMut, Layout, Primitive, cache};

/// A type with no padding, of which every bit pattern is a value. A window holds such elements, since any rank
/// may write any bytes into it.
///
/// Numbers and arrays of `Plain` types have it. A struct of `Plain` fields derives it beside zerocopy's
/// `FromBytes`, `IntoBytes` and `Immutable`, which prove that there is no padding.
///
/// ```
/// use rmpi_safe::datatype::{Plain, Primitive};
/// use zerocopy::{FromBytes, Immutable, IntoBytes};
///
/// #[derive(Clone, Copy, Plain, FromBytes, IntoBytes, Immutable)]
/// #[repr(C)]
/// struct Force([f64; 3]);
///
/// assert_eq!(Force::PRIMITIVE, Some(Primitive::F64));
/// ```
///
/// # Safety
/// Every byte of a value is initialised, any bytes are a value, and there is no interior mutability. The
/// layout names each byte of one value once, and its extent is the size of `Self`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `Plain`",
    note = "a `Plain` type has no padding and no invalid bit patterns, which rules out `bool`, `char` and pointers"
)]
pub unsafe trait Plain: Copy + Send + Sync + 'static {
    /// The one primitive that the type consists of, if there is exactly one. Accumulates need it.
    const PRIMITIVE: Option<Primitive>;

    /// The datatype of one value.
    fn plain_layout() -> &'static Layout;
}

macro_rules! predefined {
    ($($rust:ty => $primitive:expr),*) => {$(
        // SAFETY: it is one or two numbers, in the primitive's representation.
        unsafe impl Plain for $rust {
            const PRIMITIVE: Option<Primitive> = Some($primitive);

            #[inline]
            fn plain_layout() -> &'static Layout {
                $primitive.layout()
            }
        }
    )*};
    ($($number:ty),*) => { predefined!($($number => <Self as Number>::PRIMITIVE),*); };
}

predefined!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64);
#[cfg(feature = "complex")]
predefined!(num_complex::Complex32 => Primitive::Complex32, num_complex::Complex64 => Primitive::Complex64);

// SAFETY: an array adds no padding.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    const PRIMITIVE: Option<Primitive> = T::PRIMITIVE;

    fn plain_layout() -> &'static Layout {
        // SAFETY: the array is `N` such elements.
        unsafe { cache::plain_of::<Self>(|| structure::<Self>(&[(0, N, T::plain_layout())])) }
    }
}

/// The primitive that all of a struct's fields consist of, if there is one.
pub const fn common_primitive(mut fields: &[Option<Primitive>]) -> Option<Primitive> {
    let [Some(first), ..] = *fields else { return None };
    while let [field, rest @ ..] = fields {
        match field {
            Some(primitive) if *primitive as u8 == first as u8 => fields = rest,
            _ => return None,
        }
    }
    Some(first)
}

#[doc(hidden)]
#[inline]
pub fn bytes_of<T: Plain>(values: &[T]) -> &[u8] {
    // SAFETY: every byte of a `Plain` value is initialised.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

#[doc(hidden)]
#[inline]
pub fn bytes_of_mut<T: Plain>(values: &mut [T]) -> &mut [u8] {
    // SAFETY: every byte of a `Plain` value is initialised, and may be set to anything.
    unsafe { slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}

#[doc(hidden)]
#[inline]
pub fn lower_plain<T: Plain>(values: &[T]) -> Elements<'_> {
    // SAFETY: the layout of a `Plain` type names the slice's bytes.
    unsafe { Elements::from_raw(values.as_ptr().cast(), values.len(), T::plain_layout()) }
}

#[doc(hidden)]
#[inline]
pub fn lower_plain_mut<T: Plain>(values: &mut [T]) -> ElementsMut<'_> {
    // SAFETY: the layout of a `Plain` type names each of the slice's bytes once, and they take any value.
    unsafe { ElementsMut::from_raw(values.as_mut_ptr().cast(), values.len(), T::plain_layout()) }
}
