//! Which bytes of a block some rank has written.
//!
//! Counting bytes would not do: ranks that overlap could make up for a hole, which would then be overwritten.

use std::ops::Range;

use super::stripes::Stripe;

const BITS: usize = u64::BITS as usize;

/// One bit for each byte.
#[derive(Debug, Default)]
pub(super) struct Coverage(Vec<u64>);

/// The bits from `start` up to `end`, of which there is at least one.
fn mask(start: usize, end: usize) -> u64 {
    (u64::MAX >> (BITS - (end - start))) << start
}

impl Coverage {
    /// Starts afresh, for a block of `len` bytes.
    pub(super) fn reset(&mut self, len: usize) {
        self.0.clear();
        self.0.resize(len.div_ceil(BITS), 0);
    }

    /// Adds a stripe of a block that starts at byte `origin` of the file.
    pub(super) fn add(&mut self, stripe: Stripe, origin: usize) {
        let stripe = Stripe { at: stripe.at - origin, ..stripe };
        // After this many words, which hold this many runs, the pattern of bits repeats.
        let common = stripe.stride.trailing_zeros().min(BITS.ilog2());
        let (period, runs) = (stripe.stride >> common, BITS >> common);
        if stripe.stride > BITS || stripe.count < 8 * runs {
            return stripe.starts().for_each(|start| set(&mut self.0, start..start + stripe.len));
        }
        let (first, last) = (stripe.at / BITS, (stripe.end() - 1) / BITS);
        let mut sample = [0; 2 * BITS + 3];
        let head = Stripe { at: stripe.at % BITS, count: 2 * runs + 1, ..stripe };
        head.starts().for_each(|start| set(&mut sample, start..start + stripe.len));
        let mut pattern = sample[1..=period].iter().cycle();
        self.0[first] |= sample[0];
        self.0[first + 1..last].iter_mut().zip(&mut pattern).for_each(|(word, bits)| *word |= bits);
        self.0[last] |= pattern.next().map_or(0, |bits| bits & mask(0, stripe.end() - last * BITS));
    }

    /// The covered ranges, in order.
    pub(super) fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.next(end, 0)?;
            end = self.next(start, u64::MAX).unwrap_or(self.0.len() * BITS);
            Some(start..end)
        })
    }

    /// The first bit from `from` on that differs from those of `skipped`.
    fn next(&self, from: usize, skipped: u64) -> Option<usize> {
        let index = from / BITS;
        let ahead = (self.0.get(index)? ^ skipped) >> (from % BITS);
        if ahead != 0 {
            return Some(from + ahead.trailing_zeros() as usize);
        }
        let index = index + 1 + self.0[index + 1..].iter().position(|&word| word != skipped)?;
        Some(index * BITS + (self.0[index] ^ skipped).trailing_zeros() as usize)
    }
}

#[inline]
fn set(words: &mut [u64], Range { start, end }: Range<usize>) {
    let (first, last) = (start / BITS, (end - 1) / BITS);
    if first == last {
        words[first] |= mask(start % BITS, end - last * BITS);
    } else {
        words[first] |= mask(start % BITS, BITS);
        words[first + 1..last].fill(u64::MAX);
        words[last] |= mask(0, end - last * BITS);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

        #[test]
        fn covers_what_a_flag_for_each_byte_does(
            shapes in prop::collection::vec((0..200usize, 1..70usize, 1..700usize, 1..30usize), 1..4),
        ) {
            let stripe = |&(at, len, count, gap)| Stripe { at: 1000 + at, len, count, stride: len + gap };
            let stripes: Vec<Stripe> = shapes.iter().map(stripe).collect();
            let len = crate::io::stripes::span(&stripes).end - 1000;
            let (mut coverage, mut expected, mut found) = (Coverage::default(), vec![false; len], vec![false; len]);
            coverage.reset(len);
            for stripe in stripes {
                coverage.add(stripe, 1000);
                stripe.starts().for_each(|start| expected[start - 1000..][..stripe.len].fill(true));
            }
            coverage.runs().for_each(|run| found[run].fill(true));
            prop_assert!(found == expected);
        }
    }
}
