//! Rust types that have a datatype.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::mem::offset_of;

use rmpi_core::datatype::Number;

use super::layout_of;
use super::{Datatype, Field, Layout, OwnedDatatype, Primitive, SystemDatatype, cache};
use crate::error::OrPanic;

/// A type whose values can be sent and received as they lie in memory.
///
/// Numbers, `bool` and tuples have it, and a struct of those, of arrays or of such structs can derive it.
/// Padding is skipped, and fields travel in the order of their declaration.
///
/// ```
/// use rmpi_safe::datatype::Equivalence;
///
/// #[derive(Equivalence)]
/// struct Particle<T> {
///     alive: bool,
///     position: [T; 3],
/// }
///
/// assert_eq!(Particle::<f64>::equivalent_datatype().size(), 25);
/// ```
///
/// # Safety
/// The datatype is the same on every call. It names only initialised bytes of one value, and its extent is the
/// size of `Self`. Whatever those bytes are set to (only 0 or 1 where it says `bool`), the value stays valid.
/// A user-defined operator sees values whose other bytes are zero.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no MPI datatype",
    note = "a struct of numbers, `bool`s, arrays, tuples and such structs can `#[derive(Equivalence)]`",
    note = "for several values, use the call whose name has `_vec` or `_parts`"
)]
pub unsafe trait Equivalence {
    /// The kind of handle that is returned.
    type Out: Datatype;

    /// The datatype of one value.
    fn equivalent_datatype() -> Self::Out;

    /// The datatype, made once.
    #[doc(hidden)]
    fn equivalent_layout() -> &'static Layout {
        // SAFETY: the implementation vouches for its datatype.
        unsafe { cache::equivalence_of::<Self>(|| layout_of(&Self::equivalent_datatype()).retain()) }
    }
}

macro_rules! lasting {
    ($layout:expr) => {
        type Out = SystemDatatype;

        #[inline]
        fn equivalent_datatype() -> SystemDatatype {
            Self::equivalent_layout().into()
        }

        #[inline]
        fn equivalent_layout() -> &'static Layout {
            $layout
        }
    };
}

macro_rules! predefined {
    ($($rust:ty $(=> $primitive:ident)?),*) => {$(
        // SAFETY: the primitive has this type's representation.
        unsafe impl Equivalence for $rust {
            lasting!(predefined!(@primitive $($primitive)?).layout());
        }
    )*};
    (@primitive) => { <Self as Number>::PRIMITIVE };
    (@primitive $primitive:ident) => { Primitive::$primitive };
}

predefined!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64, bool => Bool);
#[cfg(feature = "complex")]
predefined!(num_complex::Complex32 => Complex32, num_complex::Complex64 => Complex64);

/// What a derived struct or a tuple may hold. An array cannot be `Equivalence`, since it is a buffer of its
/// elements.
///
/// # Safety
/// As for [`Equivalence`], of a row of `COUNT` elements.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no MPI datatype",
    note = "a field must be `Equivalence`, or an array of such a type"
)]
pub unsafe trait Member {
    /// How many elements there are.
    const COUNT: usize;

    /// Their type.
    fn member_layout() -> &'static Layout;
}

// SAFETY: `Equivalence` promises the same.
#[diagnostic::do_not_recommend]
unsafe impl<T: Equivalence> Member for T {
    const COUNT: usize = 1;

    fn member_layout() -> &'static Layout {
        T::equivalent_layout()
    }
}

// SAFETY: an array's elements are one size apart, which is their extent.
unsafe impl<T: Member, const N: usize> Member for [T; N] {
    const COUNT: usize = T::COUNT.saturating_mul(N);

    fn member_layout() -> &'static Layout {
        T::member_layout()
    }
}

/// The datatype of `T`, from the offset, the number of elements and their type of each field.
pub fn structure<T>(fields: &[(usize, usize, &Layout)]) -> OwnedDatatype {
    let field = |&(offset, length, layout): &(usize, usize, &Layout)| Field {
        displacement: offset.cast_signed(),
        length,
        datatype: layout.retain(),
    };
    let fields: Vec<_> = fields.iter().filter(|(.., layout)| layout.size() > 0).map(field).collect();
    let unpadded = OwnedDatatype::structure(fields).or_panic();
    let datatype = unpadded.resized(0, size_of::<T>().cast_signed()).or_panic();
    datatype.set_name(std::any::type_name::<T>());
    datatype
}

// SAFETY: there are no bytes.
unsafe impl<T: ?Sized> Equivalence for PhantomData<T> {
    lasting!(<()>::equivalent_layout());
}

macro_rules! tuples {
    ([$($done:tt)*]) => { tuples!(@one $($done)*); };
    ([$($done:tt)*] $index:tt $member:ident $($rest:tt)*) => {
        tuples!(@one $($done)*);
        tuples!([$($done)* $index $member] $($rest)*);
    };
    (@one $($index:tt $member:ident)*) => {
        // SAFETY: each member is described at its own offset, and `structure` sets the extent.
        unsafe impl<$($member: Member),*> Equivalence for ($($member,)*) {
            lasting!({
                let fields = || [$((offset_of!(Self, $index), $member::COUNT, $member::member_layout())),*];
                // SAFETY: as for the implementation.
                unsafe { cache::equivalence_of::<Self>(|| structure::<Self>(&fields())) }
            });
        }
    };
}

tuples!([] 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L);

/// Gives an empty vector room for `count` values, which are valid once their datatype's bytes have been stored.
#[inline]
pub(crate) fn reserve_to_receive<T: Equivalence>(
    values: &mut Vec<T>,
    count: usize,
) -> crate::error::Result<()> {
    let layout = T::equivalent_layout();
    values
        .try_reserve_exact(count)
        .map_err(|_| rmpi_core::error!(NoMem, "there is no memory for {count} of {layout}"))?;
    if layout.size() != size_of::<T>() {
        values.spare_capacity_mut()[..count].fill_with(std::mem::MaybeUninit::zeroed);
    }
    Ok(())
}
