//! Where a type map's bytes lie, and the four operations from which every constructor is made.
//!
//! All arithmetic is checked: `None` means that a size or a bound does not fit in `isize`.

use super::Primitive;
use super::plan::{Plan, Sequence};

/// Two displacements from an origin. Those of a resized type may be in either order.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub(super) lower: isize,
    pub(super) upper: isize,
}

impl Bounds {
    #[inline]
    pub(super) fn extent(self) -> Option<isize> {
        self.upper.checked_sub(self.lower)
    }

    fn shifted(self, by: isize) -> Option<Self> {
        Some(Self { lower: self.lower.checked_add(by)?, upper: self.upper.checked_add(by)? })
    }

    fn union(self, other: Self) -> Self {
        Self { lower: self.lower.min(other.lower), upper: self.upper.max(other.upper) }
    }

    /// Around `count` copies, at least one, that lie `stride` apart.
    #[inline]
    pub(super) fn repeated(self, count: usize, stride: isize) -> Option<Self> {
        let last = isize::try_from(count - 1).ok()?.checked_mul(stride)?;
        Some(self.union(self.shifted(last)?))
    }
}

#[derive(Clone)]
pub(super) struct Geometry {
    pub(super) plan: Plan,
    /// The true bounds, unless there is no data.
    pub(super) data: Option<Bounds>,
    /// The bounds that resizing set. Once a type has some, they alone decide its extent.
    markers: Option<Bounds>,
    align: usize,
}

impl Geometry {
    const EMPTY: Self = Self { plan: Plan::run(0, false), data: None, markers: None, align: 1 };

    pub(super) const fn of(primitive: Primitive) -> Self {
        Self {
            plan: Plan::run(primitive.size(), matches!(primitive, Primitive::Bool)),
            data: Some(Bounds { lower: 0, upper: primitive.size() as isize }),
            markers: None,
            align: primitive.align(),
        }
    }

    /// MPI's lower and upper bound: the markers, or else the data padded to its strictest alignment.
    pub(super) fn bounds(&self) -> Option<Bounds> {
        let data = self.data.unwrap_or(Bounds { lower: 0, upper: 0 });
        let true_extent = data.extent()?.cast_unsigned();
        let bounds = match self.markers {
            Some(markers) => markers,
            None => {
                let padded = true_extent.checked_next_multiple_of(self.align)?;
                Bounds { lower: data.lower, upper: data.lower.checked_add_unsigned(padded)? }
            }
        };
        bounds.extent().map(|_| bounds)
    }

    /// `count` copies, `stride` bytes apart.
    pub(super) fn repeated(&self, count: usize, stride: isize) -> Option<Self> {
        if count == 0 {
            return Some(Self::EMPTY);
        }
        isize::try_from(self.plan.size.checked_mul(count)?).ok()?;
        let (data, markers) = self.map_bounds(|bounds| bounds.repeated(count, stride))?;
        Some(Self { plan: self.plan.repeated(count, stride), data, markers, align: self.align })
    }

    pub(super) fn shifted(mut self, by: isize) -> Option<Self> {
        (self.data, self.markers) = self.map_bounds(|bounds| bounds.shifted(by))?;
        if self.plan.size > 0 {
            self.plan.offset = self.plan.offset.checked_add(by)?;
        }
        Some(self)
    }

    pub(super) fn resized(self, lower: isize, extent: isize) -> Option<Self> {
        Some(Self { markers: Some(Bounds { lower, upper: lower.checked_add(extent)? }), ..self })
    }

    /// The type maps of `parts`, one after another, around one origin.
    pub(super) fn joined(parts: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        let union = |a: Option<Bounds>, b: Option<Bounds>| a.into_iter().chain(b).reduce(Bounds::union);
        let (mut whole, mut sequence, mut size) = (Self::EMPTY, Sequence::default(), 0isize);
        for part in parts {
            let part = part?;
            size = size.checked_add_unsigned(part.plan.size)?;
            whole.data = union(whole.data, part.data);
            whole.markers = union(whole.markers, part.markers);
            whole.align = whole.align.max(part.align);
            sequence.push(part.plan);
        }
        Some(Self { plan: sequence.finish(), ..whole })
    }

    /// Copies that are shifted by these multiples of `unit` bytes.
    pub(super) fn listed(&self, shifts: &[isize], unit: isize) -> Option<Self> {
        let copy = |shift: &isize| self.clone().shifted(shift.checked_mul(unit)?);
        isize::try_from(self.plan.size.checked_mul(shifts.len())?).ok()?;
        let Some(plan) = self.plan.listed(shifts, unit) else { return Self::joined(shifts.iter().map(copy)) };
        let (least, most) =
            shifts.iter().fold((isize::MAX, isize::MIN), |(least, most), &it| (least.min(it), most.max(it)));
        let (least, most) = (least.checked_mul(unit)?, most.checked_mul(unit)?);
        let (data, markers) =
            self.map_bounds(|bounds| Some(bounds.shifted(least)?.union(bounds.shifted(most)?)))?;
        Some(Self { plan, data, markers, align: self.align })
    }

    fn map_bounds(&self, map: impl Fn(Bounds) -> Option<Bounds>) -> Option<(Option<Bounds>, Option<Bounds>)> {
        let map = |bounds: Option<Bounds>| bounds.map_or(Some(None), |bounds| map(bounds).map(Some));
        Some((map(self.data)?, map(self.markers)?))
    }
}
