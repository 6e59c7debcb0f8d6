//! The predefined datatypes of the pairs that minloc and maxloc combine.

use std::sync::Mutex;

use super::Op;
use super::kernel::Kernel;
use crate::datatype::{Datatype, Field, Layout, Primitive};
use crate::mutex::lock;

/// The datatype of a C struct of a value and an index, if [`Op::MinLoc`] and [`Op::MaxLoc`] are defined on that.
///
/// Each call gives the same one for the same arguments.
#[doc(alias = "MPI_Type_get_value_index")]
pub fn value_index(value: &Layout, index: &Layout) -> Option<&'static Layout> {
    type Pair = (Primitive, Primitive);
    static MADE: Mutex<Vec<(Pair, &'static Layout)>> = Mutex::new(Vec::new());
    let named = |layout: &Layout| layout.primitive().filter(|primitive| primitive.layout().is(layout));
    let pair = (named(value)?, named(index)?);
    let mut made = lock(&MADE);
    if let Some(&(_, layout)) = made.iter().find(|(other, _)| *other == pair) {
        return Some(layout);
    }
    // The numbers that the operators take are aligned to their size.
    let offset = value.size().next_multiple_of(index.size()).cast_signed();
    let extent = 2 * value.size().max(index.size()).cast_signed();
    let field = |displacement, layout: &Layout| Field { displacement, length: 1, datatype: layout.retain() };
    let fields = Datatype::structure([field(0, value), field(offset, index)]);
    let datatype = fields.and_then(|fields| fields.resized(0, extent)).expect("two numbers make a struct");
    Kernel::find(Op::MinLoc, &datatype)?;
    let layout = datatype.leak();
    made.push((pair, layout));
    Some(layout)
}
