use rmpi_safe::datatype::Plain;
use zerocopy::{FromBytes, Immutable};

// Its padding rules out `IntoBytes`.
#[derive(Clone, Copy, Plain, FromBytes, Immutable)]
#[repr(C)]
struct Padded(u8, u32);

fn main() {}
