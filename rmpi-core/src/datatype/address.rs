//! Absolute addresses. They wrap, so that the distance between any two is defined.

/// The address that absolute displacements count from.
#[doc(alias = "MPI_BOTTOM")]
pub const BOTTOM: isize = 0;

/// The displacement of `pointer` from [`BOTTOM`]. A datatype may reach the memory through it.
#[doc(alias = "MPI_Get_address")]
#[inline]
pub fn address_of<T: ?Sized>(pointer: *const T) -> isize {
    pointer.expose_provenance().cast_signed()
}

/// The address `displacement` bytes after `base`.
#[doc(alias = "MPI_Aint_add")]
#[inline]
pub const fn address_add(base: isize, displacement: isize) -> isize {
    base.wrapping_add(displacement)
}

/// The number of bytes from `from` to `to`.
#[doc(alias = "MPI_Aint_diff")]
#[inline]
pub const fn address_difference(to: isize, from: isize) -> isize {
    to.wrapping_sub(from)
}
