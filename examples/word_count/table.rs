//! A hash table from words to counts, of which every rank holds a part and changes all.
//!
//! A slot is a key and a count. A word may have any length, so the key only refers to it: each rank publishes its
//! words in a second window, each after its length. The first rank to insert a word claims a slot for its own copy
//! with a compare-and-swap. Others fetch that copy, find that it is their word, and add to its count.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rmpi_async::prelude::*;

use crate::share::Counts;

/// The key of a free slot.
const FREE: u64 = 0;
const LENGTH_BYTES: usize = size_of::<usize>();

/// A word and how often it occurs.
pub(crate) struct Entry {
    pub(crate) count: u64,
    pub(crate) word: Vec<u8>,
    key: u64,
}

/// The words that the ranks have published.
struct Words {
    window: AsyncWindow<u8>,
    epoch: AsyncEpoch<u8>,
    ranks: u64,
}

impl Words {
    /// Publishes this rank's words, and gives their keys. Collective.
    async fn publish(world: &AsyncComm, counts: &Counts) -> Result<(Self, Vec<u64>)> {
        let (mut text, mut keys, ranks) = (Vec::new(), Vec::new(), world.size() as u64);
        for word in counts.keys() {
            keys.push(1 + text.len() as u64 * ranks + world.rank() as u64);
            text.extend(word.len().to_ne_bytes());
            text.extend(word);
        }
        let window = AsyncWindow::from_vec(world, text).await?;
        Ok((Self { epoch: window.lock_all().await?, window, ranks }, keys))
    }

    async fn fetch(&self, key: u64) -> Result<Vec<u8>> {
        let (rank, at) = (((key - 1) % self.ranks) as Rank, ((key - 1) / self.ranks) as usize);
        let len = usize::from_ne_bytes(self.epoch.rget(rank, at, [0; LENGTH_BYTES]).await?);
        Ok(self.epoch.rget(rank, at + LENGTH_BYTES, vec![0; len]).await?)
    }

    /// The `limit` most frequent words of some slots, in order.
    async fn rank(&self, slots: &[u64], limit: usize) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for &[key, count] in slots.as_chunks().0.iter().filter(|[key, _]| *key != FREE) {
            entries.push(Entry { count, word: self.fetch(key).await?, key });
        }
        entries.sort_unstable_by(|a, b| (Reverse(a.count), &a.word).cmp(&(Reverse(b.count), &b.word)));
        entries.truncate(limit);
        Ok(entries)
    }
}

pub(crate) struct Table {
    slots: AsyncWindow<u64>,
    words: Words,
}

impl Table {
    /// The table of all ranks' counts. Collective.
    pub(crate) async fn of(world: &AsyncComm, counts: &Counts) -> Result<Self> {
        // Even if no two ranks share a word, the table is at most half full.
        let most_words = world.all_reduce(counts.len(), SystemOperation::sum()).await?;
        let slots_per_rank = (2 * most_words).div_ceil(world.size() as usize);
        let slots = AsyncWindow::allocate(world, 2 * slots_per_rank).await?;
        let (words, keys) = Words::publish(world, counts).await?;
        let table = Self { slots, words };

        let epoch = table.slots.lock_all().await?;
        for ((word, &count), key) in counts.iter().zip(keys) {
            let (rank, at) = table.slot_of(&epoch, word, key).await?;
            epoch.raccumulate(rank, at + 1, [count], Op::Sum).await?;
        }
        epoch.close().await?;
        world.barrier().await?;
        Ok(table)
    }

    /// Finds the slot of a word, or claims a free one with `key`.
    async fn slot_of(&self, epoch: &AsyncEpoch<u64>, word: &[u8], key: u64) -> Result<(Rank, usize)> {
        let slots_per_rank = self.slots.len() / 2;
        // Every process must hash alike, which rules out a random seed.
        let mut slot = BuildHasherDefault::<DefaultHasher>::new().hash_one(word) as usize;
        loop {
            slot %= slots_per_rank * self.words.ranks as usize;
            let (rank, at) = ((slot / slots_per_rank) as Rank, 2 * (slot % slots_per_rank));
            let found = epoch.compare_and_swap(rank, at, FREE, key).await?;
            if found == FREE || self.words.fetch(found).await? == word {
                return Ok((rank, at));
            }
            slot += 1;
        }
    }

    /// The `limit` most frequent words on rank 0, and none elsewhere. Collective.
    pub(crate) async fn into_ranking(self, world: &AsyncComm, limit: usize) -> Result<Vec<Entry>> {
        let Self { slots, words } = self;
        let best = words.rank(&slots.into_vec().await?, limit).await?;
        let best: Vec<u64> = best.into_iter().flat_map(|entry| [entry.key, entry.count]).collect();
        let candidates = world.gather_vec(0, best).await?.unwrap_or_default();
        let ranking = words.rank(&candidates, limit).await?;
        words.epoch.close().await?;
        words.window.free().await?;
        Ok(ranking)
    }
}
