//! The copy plan of a datatype: its bytes as runs, with every repetition kept as a count and a stride.
//!
//! Building a plan merges whatever is adjacent and finds constant strides, so that types with the same type
//! map mostly get the same plan, however they were constructed. `Geometry` has checked the sizes; distances
//! wrap, as the addresses that they are added to do.

use std::sync::Arc;

/// A nested sequence of up to this many parts is spliced into its parent, where its ends can merge.
const SPLICE_LIMIT: usize = 8;
/// Many runs of different lengths are cut into pieces of one length, which are copied without a branch, if that
/// makes no more than this many pieces for each.
const PIECES_PER_RUN: usize = 6;

#[derive(Clone)]
pub(super) struct Plan {
    /// Packed bytes. Only a whole plan may be empty, never a part of one.
    pub(super) size: usize,
    /// Where the first packed byte lies: from the origin, or from the first byte of the enclosing plan.
    pub(super) offset: isize,
    /// Whether memory holds the packed bytes in order, with no gap.
    pub(super) gapless: bool,
    /// Whether any byte is a `bool`. In a run, all or none are.
    pub(super) bools: bool,
    pub(super) shape: Shape,
}

#[derive(Clone)]
pub(super) enum Shape {
    Run,
    /// Copies of a body, whose own offset is zero.
    Strided {
        stride: isize,
        body: Arc<Plan>,
    },
    /// Runs of `len` bytes at irregular offsets.
    Scattered {
        len: usize,
        offsets: Arc<[isize]>,
    },
    Sequence(Arc<[Part]>),
}

pub(super) struct Part {
    /// The packed bytes of the parts before this one.
    pub(super) start: usize,
    pub(super) plan: Plan,
}

impl Plan {
    pub(super) const fn run(size: usize, bools: bool) -> Self {
        Self { size, offset: 0, gapless: true, bools, shape: Shape::Run }
    }

    fn is_run(&self) -> bool {
        matches!(self.shape, Shape::Run)
    }

    /// `count` copies, at least one, `stride` bytes apart.
    pub(super) fn repeated(&self, count: usize, stride: isize) -> Self {
        if count == 1 || self.size == 0 {
            return self.clone();
        }
        let gapless = self.gapless && stride == self.size.cast_signed();
        let shape = match &self.shape {
            Shape::Run if gapless => Shape::Run,
            Shape::Strided { stride: inner, body }
                if inner.checked_mul((self.size / body.size).cast_signed()) == Some(stride) =>
            {
                self.shape.clone()
            }
            _ => Shape::Strided { stride, body: Arc::new(Self { offset: 0, ..self.clone() }) },
        };
        Self { size: self.size * count, offset: self.offset, gapless, bools: self.bools, shape }
    }

    /// Copies of a run, at two or more offsets from its own. The first offset is zero.
    fn scattered(self, offsets: Arc<[isize]>) -> Self {
        let (len, stride) = (self.size, offsets[1]);
        if offsets.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == stride) {
            return self.repeated(offsets.len(), stride);
        }
        Self { size: len * offsets.len(), gapless: false, shape: Shape::Scattered { len, offsets }, ..self }
    }

    /// What a [`Sequence`] makes of copies of a run that are shifted by multiples of `unit`, if its pieces are those
    /// copies. This way is ten times as quick.
    pub(super) fn listed(&self, shifts: &[isize], unit: isize) -> Option<Self> {
        let first = *shifts.first().filter(|_| self.is_run() && self.size > 0)?;
        let offsets: Arc<[isize]> =
            shifts.iter().map(|shift| shift.wrapping_sub(first).wrapping_mul(unit)).collect();
        let (mut runs, mut has_single, mut starts_run) = (1, false, true);
        for pair in offsets.windows(2) {
            let is_apart = pair[0].wrapping_add_unsigned(self.size) != pair[1];
            (runs, has_single, starts_run) =
                (runs + usize::from(is_apart), has_single | starts_run & is_apart, is_apart);
        }
        let suits = runs > 1 && has_single && offsets.len() <= most_pieces(runs, self.size);
        suits.then(|| {
            Self { offset: self.offset.wrapping_add(first.wrapping_mul(unit)), ..self.clone() }
                .scattered(offsets)
        })
    }
}

/// Builds the plan of several plans in turn.
#[derive(Default)]
pub(super) struct Sequence(Vec<Plan>);

impl Sequence {
    pub(super) fn push(&mut self, plan: Plan) {
        match &plan.shape {
            _ if plan.size == 0 => {}
            Shape::Sequence(parts) if parts.len() <= SPLICE_LIMIT => {
                for part in parts.iter() {
                    let offset = plan.offset.wrapping_add(part.plan.offset);
                    self.append(Plan { offset, ..part.plan.clone() });
                }
            }
            _ => self.append(plan),
        }
    }

    fn append(&mut self, plan: Plan) {
        match self.0.last_mut() {
            Some(last)
                if last.is_run()
                    && plan.is_run()
                    && last.bools == plan.bools
                    && last.offset.wrapping_add_unsigned(last.size) == plan.offset =>
            {
                last.size += plan.size;
            }
            _ => self.0.push(plan),
        }
    }

    pub(super) fn finish(self) -> Plan {
        let mut plans = self.0;
        if plans.len() < 2 {
            return plans.pop().unwrap_or(Plan::run(0, false));
        }
        let first = plans[0].clone();
        plans.iter_mut().for_each(|plan| plan.offset = plan.offset.wrapping_sub(first.offset));

        if let Some(len) = piece_length(&plans) {
            let pieces = |run: &Plan| {
                let offset = run.offset;
                (0..run.size).step_by(len).map(move |skip| offset.wrapping_add_unsigned(skip))
            };
            return Plan { size: len, ..first }.scattered(plans.iter().flat_map(pieces).collect());
        }

        let (mut size, mut gapless, mut bools) = (0usize, true, false);
        let parts = plans.into_iter().map(|plan| {
            let start = size;
            size += plan.size;
            gapless &= plan.gapless && plan.offset == start.cast_signed();
            bools |= plan.bools;
            Part { start, plan }
        });
        let shape = Shape::Sequence(parts.collect());
        Plan { size, offset: first.offset, gapless, bools, shape }
    }
}

/// The length of the equal pieces that `plans` should be cut into, if they are runs of one kind.
fn piece_length(plans: &[Plan]) -> Option<usize> {
    fn gcd(a: usize, b: usize) -> usize {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    if !plans.iter().all(|plan| plan.is_run() && plan.bools == plans[0].bools) {
        return None;
    }
    let (len, size) = plans.iter().fold((0, 0), |(len, size), run| (gcd(run.size, len), size + run.size));
    (size / len <= most_pieces(plans.len(), len)).then_some(len)
}

/// Into how many pieces of `len` bytes so many runs may be cut.
fn most_pieces(runs: usize, len: usize) -> usize {
    if runs > SPLICE_LIMIT && len <= 16 { PIECES_PER_RUN * runs } else { runs }
}
