//! rsmpi's blocking reductions into integers of another type than their operands.
//!
//! rsmpi ignores the receive buffer's type, so `let mut sum = 0;` passes for the result of adding `usize`s: the
//! call writes past that `i32` and leaves the right value in it. Programs do this, so here it works and is safe.

use rmpi_core::collective::Collective;
use rmpi_core::comm::Comm;
use rmpi_core::ensure;

use super::collectives::located;
use super::run;
use crate::datatype::{BufferMut, Elements, ElementsMut, Layout, Primitive, lower_mut};
use crate::error::{OrPanic, Result};

/// Runs the reduction that `call` describes.
#[inline(always)]
#[track_caller]
pub(super) fn run_reduction(
    comm: &Comm,
    send: Elements<'_>,
    receive: &mut (impl BufferMut + ?Sized),
    call: impl for<'a> Fn(Elements<'a>, ElementsMut<'a>) -> Result<Collective<'a>>,
) {
    let receive = lower_mut(receive);
    match narrowing(send.layout(), receive.layout()) {
        // An intercommunicator's root has no operand, so its send buffer says nothing about the results.
        Some((wide, narrow)) if !comm.team().is_between_groups() => {
            located(comm, || {
                through(wide, narrow, receive, &|results| comm.team().run(call(send, results)?))
            })
            .or_panic();
        }
        _ => run(comm, || call(send, receive)),
    }
}

/// The two types, if they are different integers and the second is no wider.
#[inline]
fn narrowing(operand: &Layout, result: &Layout) -> Option<(Primitive, Primitive)> {
    if operand.is(result) {
        return None;
    }
    let (wide, narrow) = (operand.primitive()?, result.primitive()?);
    let integers = wide.is_integer() && narrow.is_integer() && wide.size() <= 8;
    (integers && narrow != wide && narrow.size() <= wide.size()).then_some((wide, narrow))
}

/// Lends `reduce` the contents of `receive` as `wide` integers, and stores those that it changes.
#[cold]
fn through(
    wide: Primitive,
    narrow: Primitive,
    mut receive: ElementsMut<'_>,
    reduce: &dyn Fn(ElementsMut<'_>) -> Result<()>,
) -> Result<()> {
    let mut stored = receive.as_buffer().to_vec();
    let widen = |bytes| read(narrow, bytes).to_le_bytes().into_iter().take(wide.size());
    let before: Vec<u8> = stored.chunks(narrow.size()).flat_map(widen).collect();
    let mut after = before.clone();
    reduce(ElementsMut::within(&mut after, 0, receive.count(), wide.layout())?)?;

    let results = after.chunks(wide.size()).zip(before.chunks(wide.size()));
    for (place, (result, old)) in stored.chunks_mut(narrow.size()).zip(results) {
        place.copy_from_slice(&result[..narrow.size()]);
        let value = read(wide, result);
        ensure!(
            result == old || read(narrow, place) == value,
            Type,
            "the result {value} of a reduction of {wide} does not fit a receive buffer of {narrow}"
        );
    }
    receive.unpack(0, &stored);
    Ok(())
}

/// The value of a little-endian integer.
fn read(integer: Primitive, bytes: &[u8]) -> i128 {
    use Primitive::{I8, I16, I32, I64};
    let negative = matches!(integer, I8 | I16 | I32 | I64) && bytes[bytes.len() - 1] >= 0x80;
    let mut extended = [if negative { 0xFF } else { 0 }; 16];
    extended[..bytes.len()].copy_from_slice(bytes);
    i128::from_le_bytes(extended)
}
