//! One transfer, and its lowering to the core: to an inlined call if both ends are plain slices.

use std::ops::Range;
use std::slice;

use rmpi_core::ensure;
use rmpi_core::rma::{Action, Epoch, Handle, Origin, Shape, Transfer};

use super::Integer;
use super::operand::{Memory, Side, Spot};
use crate::datatype::{Elements, ElementsMut, Plain, bytes_of, bytes_of_mut, lower_plain, lower_plain_mut};
use crate::error::Result;
use crate::operation::Op;

/// What a transfer does, with its origin.
pub enum Operation<'a, T> {
    /// A put.
    Put(Side<'a, &'a [T]>),
    /// A get.
    Get(Side<'a, &'a mut [T]>),
    /// An accumulate, and where it leaves the old values.
    Accumulate(Op, Side<'a, &'a [T]>, Option<Side<'a, &'a mut [T]>>),
}

macro_rules! whole {
    ($slice:pat) => {
        Side { memory: Memory::Slice($slice), shape: None }
    };
}

impl<'a, T: Plain> Operation<'a, T> {
    /// The bytes that it moves, if both ends are adjacent elements.
    #[inline(always)]
    pub fn plain_len(&self, spot: Spot<'_>) -> Option<usize> {
        let len = match self {
            Self::Put(whole!(source)) | Self::Accumulate(_, whole!(source), None) => size_of_val(*source),
            Self::Get(whole!(sink)) | Self::Accumulate(_, whole!(_), Some(whole!(sink))) => {
                size_of_val(*sink)
            }
            _ => return None,
        };
        spot.shape.is_none().then_some(len)
    }

    /// Carries it out.
    #[inline(always)]
    #[track_caller]
    pub fn perform(self, epoch: &Epoch<impl Handle>, spot: Spot<'a>) -> Result<()> {
        let place = spot.place;
        match (self, spot.shape, T::PRIMITIVE) {
            (Self::Put(whole!(source)), None, _) => epoch.write(place, bytes_of(source)),
            (Self::Get(whole!(sink)), None, _) => epoch.read(place, bytes_of_mut(sink)),
            (Self::Accumulate(op, whole!(operand), None), None, Some(primitive)) if is_elementwise(op) => {
                epoch.update(place, op, primitive, bytes_of(operand), None)
            }
            (Self::Accumulate(op, whole!(operand), Some(whole!(old))), None, Some(primitive))
                if is_elementwise(op) =>
            {
                epoch.update(place, op, primitive, bytes_of(operand), Some(bytes_of_mut(old)))
            }
            (operation, ..) => epoch.transfer(operation.lower(spot)?),
        }
    }

    /// The core's general form of it.
    #[inline(always)]
    pub fn lower(self, Spot { place, shape }: Spot<'a>) -> Result<Transfer<'a>> {
        Ok(Transfer { place, shape, action: self.action()? })
    }

    #[inline(always)]
    pub(super) fn action(self) -> Result<Action<'a>> {
        Ok(match self {
            Self::Put(side) => Action::Put(source(side)?),
            Self::Get(side) => Action::Get(sink(side)?),
            Self::Accumulate(op, operand, old) => {
                Action::Accumulate { op, operand: source(operand)?, old: old.map(sink).transpose()? }
            }
        })
    }
}

#[inline(always)]
fn is_elementwise(op: Op) -> bool {
    !matches!(op, Op::MinLoc | Op::MaxLoc)
}

#[inline(always)]
fn source<'a, T: Plain>(side: Side<'a, &'a [T]>) -> Result<Origin<'a, Elements<'a>>> {
    match (side.memory, side.shape) {
        (Memory::Slice(values), None) => Ok(Origin::Buffer(lower_plain(values))),
        (Memory::Slice(values), Some(Shape { count, layout })) => {
            Elements::within(bytes_of(values), 0, count, layout).map(Origin::Buffer)
        }
        (Memory::Own(range), shape) => own::<T, _>(range, shape),
    }
}

#[inline(always)]
fn sink<'a, T: Plain>(side: Side<'a, &'a mut [T]>) -> Result<Origin<'a, ElementsMut<'a>>> {
    match (side.memory, side.shape) {
        (Memory::Slice(values), None) => Ok(Origin::Buffer(lower_plain_mut(values))),
        (Memory::Slice(values), Some(Shape { count, layout })) => {
            ElementsMut::within(bytes_of_mut(values), 0, count, layout).map(Origin::Buffer)
        }
        (Memory::Own(range), shape) => own::<T, _>(range, shape),
    }
}

#[inline(always)]
fn own<T: Plain, B>(Range { start, end }: Range<usize>, shape: Option<Shape<'_>>) -> Result<Origin<'_, B>> {
    ensure!(start <= end, Arg, "the range {start}..{end} ends before it starts");
    if let Some(Shape { count, layout }) = shape {
        layout.check_within((end - start).saturating_mul(size_of::<T>()), 0, count)?;
    }
    Ok(Origin::Own(
        start.cast_signed(),
        shape.unwrap_or(Shape { count: end - start, layout: T::plain_layout() }),
    ))
}

/// Sets `old` to the value at `spot`, and replaces that with `new` if it equals `expected`.
#[inline(always)]
#[track_caller]
pub fn compare_and_swap<T: Integer>(
    epoch: &Epoch<impl Handle>,
    spot: Spot<'_>,
    [expected, new]: [T; 2],
    old: &mut T,
) -> Result<()> {
    ensure!(spot.shape.is_none(), Type, "compare-and-swap takes no datatype");
    let primitive = const { T::PRIMITIVE.expect("an integer is a primitive") };
    let [expected, new] = [&expected, &new].map(|value| bytes_of(slice::from_ref(value)));
    epoch.compare_and_swap(spot.place, primitive, [expected, new], bytes_of_mut(slice::from_mut(old)))
}

/// The core's general form of [`compare_and_swap`].
pub fn lower_swap<'a, T: Integer>(spot: Spot<'a>, operands: &'a [T; 2], old: &'a mut T) -> Transfer<'a> {
    let primitive = const { T::PRIMITIVE.expect("an integer is a primitive") };
    let (operands, old) = (bytes_of(operands), bytes_of_mut(slice::from_mut(old)));
    Transfer {
        place: spot.place,
        shape: spot.shape,
        action: Action::CompareAndSwap { primitive, operands, old },
    }
}
