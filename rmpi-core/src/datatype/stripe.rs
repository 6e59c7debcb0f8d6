//! Runs of one length at even distances, and what a file's view must know of a datatype's runs.
#![expect(unsafe_code)]

use super::Layout;
use super::Primitive;
use super::members::members;
use super::plan::{Plan, Shape};
use super::runs::{Address, Evenly, Runs};

/// Fills `packed` from the runs of `len` bytes that start `stride` apart in `memory`.
///
/// # Panics
/// If `packed` is no whole number of runs, or `memory` lacks one of them.
pub(crate) fn gather_evenly(memory: &[u8], len: usize, stride: usize, packed: &mut [u8]) {
    let runs = evenly(memory.as_ptr(), memory.len(), len, stride, packed.as_mut_ptr(), packed.len());
    // SAFETY: the runs lie within the two slices, of which the written one is exclusive (*runs*).
    unsafe { runs.copy::<false>(false) }
}

/// The reverse of [`gather_evenly`].
pub(crate) fn scatter_evenly(memory: &mut [u8], len: usize, stride: usize, packed: &[u8]) {
    let (room, from) = (memory.len(), packed.as_ptr().cast_mut());
    let runs = evenly(memory.as_mut_ptr(), room, len, stride, from, packed.len());
    // SAFETY: the runs lie within the two slices, of which the written one is exclusive (*runs*).
    unsafe { runs.copy::<true>(false) }
}

fn evenly(
    first: *const u8,
    room: usize,
    len: usize,
    stride: usize,
    packed: *mut u8,
    total: usize,
) -> Runs<Evenly> {
    let count = total / len;
    let end = count.checked_sub(1).map_or(0, |last| last as u128 * stride as u128 + len as u128);
    assert!(count * len == total && end <= room as u128, "the runs lie outside their buffers");
    let memory = Evenly { first: Address::of(first), stride: stride.cast_signed(), count };
    Runs { memory, packed, packed_stride: len, len }
}

impl Layout {
    /// About how many runs one element has. Runs that happen to touch may count as two.
    pub(crate) fn run_count(&self) -> usize {
        run_count(&self.geometry.plan)
    }

    /// Whether each packed byte of any number of elements lies after the one before.
    pub(crate) fn ascends(&self) -> bool {
        ascending_reach(&self.geometry.plan).is_some_and(|reach| reach <= self.extent())
    }

    /// The shortest known type of which this one's primitives are repetitions.
    pub(crate) fn repeating_unit(&self) -> &Layout {
        match (self.primitive(), self.contents().sole_old_type()) {
            (Some(primitive), _) => primitive.layout(),
            (None, Some(old)) => old.repeating_unit(),
            (None, None) => self,
        }
    }

    /// Calls `visit(primitive, count)` for each row of like primitives in one element.
    pub(crate) fn for_each_primitive(&self, visit: &mut dyn FnMut(Primitive, usize)) {
        if let Some(primitive) = self.primitive() {
            return visit(primitive, self.summary.elements);
        }
        for (count, member) in members(self.contents(), self.size()) {
            match member.primitive() {
                Some(primitive) => visit(primitive, count * member.summary.elements),
                None => (0..count).for_each(|_| member.for_each_primitive(visit)),
            }
        }
    }
}

fn run_count(plan: &Plan) -> usize {
    match &plan.shape {
        _ if plan.gapless => 1,
        Shape::Run => 1,
        Shape::Strided { body, .. } => plan.size / body.size * run_count(body),
        Shape::Scattered { offsets, .. } => offsets.len(),
        Shape::Sequence(parts) => parts.iter().map(|part| run_count(&part.plan)).sum(),
    }
}

/// From a plan's first byte to the end of its last, if they ascend.
fn ascending_reach(plan: &Plan) -> Option<isize> {
    match &plan.shape {
        Shape::Run => Some(plan.size.cast_signed()),
        Shape::Strided { stride, body } => {
            let reach = ascending_reach(body).filter(|reach| reach <= stride)?;
            Some((plan.size / body.size - 1).cast_signed() * stride + reach)
        }
        Shape::Scattered { len, offsets } => {
            offsets.iter().try_fold(0, |end, &offset| (offset >= end).then(|| offset + len.cast_signed()))
        }
        Shape::Sequence(parts) => parts.iter().try_fold(0, |end, part| {
            Some(ascending_reach(&part.plan).filter(|_| part.plan.offset >= end)? + part.plan.offset)
        }),
    }
}
