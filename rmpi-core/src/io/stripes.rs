//! Lists of places in a file, in which a regular pattern of any length is one entry.

use std::ops::Range;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::datatype::{gather_evenly, scatter_evenly};

/// `count` runs of `len` bytes, which start `stride` apart. Neither is 0, and the stride exceeds the length.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Stripe {
    pub(super) at: usize,
    pub(super) len: usize,
    pub(super) count: usize,
    pub(super) stride: usize,
}

impl Stripe {
    pub(super) fn run(at: usize, len: usize) -> Self {
        Self { at, len, count: 1, stride: len + 1 }
    }

    pub(super) fn bytes(self) -> usize {
        self.len * self.count
    }

    pub(super) fn end(self) -> usize {
        self.at + (self.count - 1) * self.stride + self.len
    }

    pub(super) fn starts(self) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |index| self.at + index * self.stride)
    }
}

/// Appends a stripe, as part of the last one if it continues that.
pub(super) fn push(stripes: &mut Vec<Stripe>, new: Stripe) {
    match stripes.last_mut().filter(|_| new.count == 1) {
        Some(last) if last.count == 1 && last.end() == new.at => {
            *last = Stripe::run(last.at, last.len + new.len)
        }
        Some(last) if last.len == new.len && last.count == 1 && last.end() < new.at => {
            (last.count, last.stride) = (2, new.at - last.at);
        }
        Some(last) if last.len == new.len && last.at + last.count * last.stride == new.at => last.count += 1,
        _ => stripes.push(new),
    }
}

/// The smallest range that holds some stripes.
pub(super) fn span(stripes: &[Stripe]) -> Range<usize> {
    let start = stripes.iter().map(|stripe| stripe.at).min().unwrap_or(0);
    start..stripes.iter().map(|stripe| stripe.end()).max().unwrap_or(0)
}

pub(super) fn bytes(stripes: &[Stripe]) -> usize {
    stripes.iter().map(|stripe| stripe.bytes()).sum()
}

/// Copies `packed` to its places in `image`, which stands for the file from byte `origin` on.
pub(super) fn scatter(stripes: &[Stripe], mut packed: &[u8], image: &mut [u8], origin: usize) {
    for stripe in stripes {
        let part;
        (part, packed) = packed.split_at(stripe.bytes());
        scatter_evenly(&mut image[stripe.at - origin..], stripe.len, stripe.stride, part);
    }
}

/// The reverse of [`scatter`]. It stops at the first byte that `image` lacks, and returns how many came before.
pub(super) fn gather(stripes: &[Stripe], packed: &mut [u8], image: &[u8], origin: usize) -> usize {
    let mut done = 0;
    for &Stripe { at, len, count, stride } in stripes {
        let image = image.get(at - origin..).unwrap_or_default();
        let whole = image.len().checked_sub(len).map_or(0, |spare| count.min(spare / stride + 1));
        gather_evenly(image, len, stride, &mut packed[done..][..whole * len]);
        done += whole * len;
        if whole < count {
            let cut = image.get(whole * stride..).unwrap_or_default();
            packed[done..][..cut.len()].copy_from_slice(cut);
            return done + cut.len();
        }
    }
    done
}
