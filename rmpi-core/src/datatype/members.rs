//! A type's signature, the sequence of its primitives, read from its constructors without flattening it.

use super::signature::{Digest, Signature};
use super::{Contents, Layout, Primitive};

/// What is asked of a signature often enough to be worked out once.
pub(super) struct Summary {
    /// How many primitives there are.
    pub(super) elements: usize,
    pub(super) primitive: Option<Primitive>,
    pair: Option<(Primitive, Primitive)>,
    pub(super) digest: Digest,
    /// What any number of elements carry, or `Signature::MIXED` if that depends on the number.
    pub(super) signature: Signature,
}

/// The signature of a derived type of `size` bytes, as repetitions of non-empty older types.
pub(super) fn members(contents: &Contents, size: usize) -> impl Iterator<Item = (usize, &Layout)> + Clone {
    let sole = contents.sole_old_type().map(|old| (size.checked_div(old.size()).unwrap_or(0), &**old));
    let fields = contents.fields().iter().map(|field| (field.length, &*field.datatype));
    sole.into_iter().chain(fields).filter(|&(count, member)| count > 0 && member.size() > 0)
}

/// The value that all items have, if there are any.
fn unanimous<T: PartialEq>(mut items: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = items.next()?;
    if items.all(|item| item == first) { first } else { None }
}

impl Summary {
    pub(super) const fn of(primitive: Primitive) -> Self {
        let (digest, signature) = (Digest::of(primitive), Signature::of(primitive));
        Self { elements: 1, primitive: Some(primitive), pair: None, digest, signature }
    }

    pub(super) fn derive(contents: &Contents, size: usize) -> Self {
        let members = members(contents, size).map(|(count, member)| (count, &member.summary));
        let elements: usize = members.clone().map(|(count, member)| count * member.elements).sum();
        let primitive = unanimous(members.clone().map(|(_, member)| member.primitive));
        let mut singles = members.clone().map(|(_, member)| member.primitive);
        let pair = match (primitive, singles.next(), singles.next()) {
            (Some(primitive), ..) => elements.is_multiple_of(2).then_some((primitive, primitive)),
            (None, Some(value), Some(index)) if elements == 2 => value.zip(index),
            _ => unanimous(members.clone().map(|(_, member)| member.pair)),
        };
        let digest = members.fold(Digest::EMPTY, |sum, (count, member)| sum.then(member.digest.times(count)));
        Self { elements, primitive, pair, digest, signature: digest.uniform() }
    }
}

impl Layout {
    /// The types of value and index, if this consists of such pairs, as minloc and maxloc need.
    pub fn pair(&self) -> Option<(Primitive, Primitive)> {
        self.summary.pair
    }

    /// How many whole elements `packed_len` bytes are, or `None` if they end inside one.
    #[doc(alias = "MPI_Get_count")]
    #[inline]
    pub fn count_in(&self, packed_len: usize) -> Option<usize> {
        packed_len.is_multiple_of(self.size()).then(|| packed_len.checked_div(self.size()).unwrap_or(0))
    }

    /// How many primitives `packed_len` bytes of such elements hold, or `None` if they end inside one.
    #[doc(alias = "MPI_Get_elements")]
    pub fn primitives_in(&self, packed_len: usize) -> Option<usize> {
        let mut primitives = 0;
        let rest = self.walk_prefix(packed_len, |count, whole| primitives += count * whole.summary.elements);
        rest.is_none().then_some(primitives)
    }

    /// The packed length of the first `primitives` of an endless row of these elements, if it has a length.
    pub fn len_of_primitives(&self, mut primitives: usize) -> Option<usize> {
        let (mut layout, mut len) = (self, 0usize);
        while primitives > 0 {
            let whole = primitives.checked_div(layout.summary.elements)?;
            len = len.checked_add(whole.checked_mul(layout.size())?)?;
            primitives -= whole * layout.summary.elements;
            for (count, member) in members(layout.contents(), layout.size()) {
                if count * member.summary.elements > primitives {
                    layout = member;
                    break;
                }
                len = len.checked_add(count * member.size())?;
                primitives -= count * member.summary.elements;
            }
        }
        Some(len)
    }

    /// Presents the first `len` packed bytes of an endless row of these elements as repetitions of whole
    /// types. If they end inside a primitive or an empty type, returns that type and the bytes left.
    pub(super) fn walk_prefix(
        &self,
        mut len: usize,
        mut visit: impl FnMut(usize, &Layout),
    ) -> Option<(&Layout, usize)> {
        let mut layout = self;
        loop {
            let whole = len.checked_div(layout.size()).unwrap_or(0);
            visit(whole, layout);
            len -= whole * layout.size();
            if len == 0 {
                return None;
            }
            let cut = members(layout.contents(), layout.size()).find(|&(count, member)| {
                let passed = count * member.size() <= len;
                if passed {
                    visit(count, member);
                    len -= count * member.size();
                }
                !passed
            });
            match cut {
                Some((_, member)) => layout = member,
                None => return Some((layout, len)),
            }
        }
    }
}
