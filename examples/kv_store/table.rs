//! A hash table of which every rank holds a part, and which any rank uses without the others' help.
//!
//! A key's hash chooses its *home* rank. A put appends a record of the key and the value to that rank's log, and then
//! points the key's slot to it with one atomic operation. A record never changes, and a slot never changes its key.
//! So nothing is locked, and a rank that stops in the middle of a put holds nobody up.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rmpi_async::prelude::*;

/// Where in a rank's index the number of used bytes of its log is. The slots follow.
const USED: usize = 0;
/// A free slot. Any other holds a record's length in its low half, and its offset in the high one.
const FREE: u64 = 0;
/// What a record has between its key and its value. No key has it.
const SEPARATOR: u8 = b' ';

/// Why a put has failed.
pub(crate) enum Full {
    Slots,
    Log,
}

impl fmt::Display for Full {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Slots => "no slot for another key",
            Self::Log => "no room for this value",
        })
    }
}

/// Clones are the same table.
#[derive(Clone)]
pub(crate) struct Table {
    index: AsyncEpoch<u64>,
    log: AsyncEpoch<u8>,
    ranks: usize,
    slots: usize,
    log_bytes: usize,
}

/// Every process must hash alike, which rules out a random seed.
fn hash(key: &[u8]) -> usize {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(key) as usize
}

impl Table {
    /// An empty table with this much room on each rank. A log has less than 4 GiB. Collective.
    pub(crate) async fn new(world: &AsyncComm, slots: usize, log_bytes: usize) -> Result<Self> {
        let index = AsyncWindow::allocate(world, 1 + slots).await?.lock_all().await?;
        let log = AsyncWindow::allocate(world, log_bytes).await?.lock_all().await?;
        Ok(Self { index, log, ranks: world.size() as usize, slots, log_bytes })
    }

    pub(crate) fn home(&self, key: &[u8]) -> Rank {
        (hash(key) % self.ranks) as Rank
    }

    /// The offsets of the home's slots, in the order in which the key tries them.
    fn probes(&self, key: &[u8]) -> impl Iterator<Item = usize> + use<> {
        let (first, slots) = (hash(key) / self.ranks % self.slots, self.slots);
        (0..slots).map(move |step| 1 + (first + step) % slots)
    }

    /// The value of the record that a slot points to, if that has this key.
    async fn value_at(&self, home: Rank, pointer: u64, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let record = self.log.rget(home, (pointer >> 32) as usize, vec![0; pointer as u32 as usize]).await?;
        Ok(record.strip_prefix(key).and_then(|rest| rest.strip_prefix(&[SEPARATOR])).map(<[u8]>::to_vec))
    }

    pub(crate) async fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let home = self.home(key);
        for slot in self.probes(key) {
            let pointer = self.index.fetch(home, slot).await?;
            if pointer == FREE {
                break;
            }
            if let Some(value) = self.value_at(home, pointer, key).await? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    pub(crate) async fn put(&self, key: &[u8], value: &[u8]) -> Result<Result<(), Full>> {
        let home = self.home(key);
        let Some(pointer) = self.append(home, [key, &[SEPARATOR], value].concat()).await? else {
            return Ok(Err(Full::Log));
        };
        for slot in self.probes(key) {
            let found = self.index.compare_and_swap(home, slot, FREE, pointer).await?;
            if found != FREE {
                if self.value_at(home, found, key).await?.is_none() {
                    continue;
                }
                self.index.fetch_and_op(home, slot, pointer, Op::Replace).await?;
            }
            return Ok(Ok(()));
        }
        Ok(Err(Full::Slots))
    }

    /// Adds a record to a rank's log if there is room, and gives the pointer to it.
    async fn append(&self, home: Rank, record: Vec<u8>) -> Result<Option<u64>> {
        let (len, mut start) = (record.len() as u64, self.index.fetch(home, USED).await?);
        loop {
            if start + len > self.log_bytes as u64 {
                return Ok(None);
            }
            match self.index.compare_and_swap(home, USED, start, start + len).await? {
                found if found == start => break,
                found => start = found,
            }
        }
        self.log.rput(home, start as usize, record).await?;
        // Whoever finds the pointer must find the record.
        self.log.flush(home).await?;
        Ok(Some(start << 32 | len))
    }
}
