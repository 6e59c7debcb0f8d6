//! A hash table of which every rank holds a part, and which any rank uses without the others' help.
//!
//! A key's hash chooses its *home* rank. A put appends a record of the key and the value to that rank's log, and points
//! the key's slot to it. The lock on the home's index guards its log too: a get shares it, and a put does not.
//!
//! A log is twice as long as the records in use may be. The put that reaches its end moves those to the front, so the
//! room of replaced values is used again, and at most one byte is moved for each that was appended.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rmpi_async::prelude::*;

/// Where in a rank's index the [`Usage`] of its log is. The slots follow.
const USAGE: usize = 0;
/// What a record has between its key and its value. No key has it.
const SEPARATOR: u8 = b' ';

/// A record's offset in the log and its length, which is 0 in a free slot.
type Slot = [u32; 2];
/// The offset of a log's end, and the bytes of the records that slots point to.
type Usage = [u32; 2];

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

/// A process can lock a rank only once at a time, so its operations take `&mut self`.
pub(crate) struct Table {
    index: AsyncWindow<Slot>,
    log: AsyncEpoch<u8>,
    ranks: usize,
    slots: usize,
    bytes: usize,
}

/// Every process must hash alike, which rules out a random seed.
fn hash(key: &[u8]) -> usize {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(key) as usize
}

impl Table {
    /// An empty table with this much room on each rank, which is less than 2 GiB. Collective.
    pub(crate) async fn new(world: &AsyncComm, slots: usize, bytes: usize) -> Result<Self> {
        let index = AsyncWindow::allocate(world, 1 + slots).await?;
        let log = AsyncWindow::allocate(world, 2 * bytes).await?.lock_all().await?;
        Ok(Self { index, log, ranks: world.size() as usize, slots, bytes })
    }

    pub(crate) fn home(&self, key: &[u8]) -> Rank {
        (hash(key) % self.ranks) as Rank
    }

    pub(crate) async fn get(&mut self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let index = self.index.lock(self.home(key), LockKind::Shared).await?;
        let found = self.find(&index, key).await?;
        index.close().await?;
        Ok(found.and_then(|(_, record)| record.get(key.len() + 1..).map(<[u8]>::to_vec)))
    }

    /// A put that finds the table full changes nothing.
    pub(crate) async fn put(&mut self, key: &[u8], value: &[u8]) -> Result<Result<(), Full>> {
        let (home, record) = (self.home(key), [key, &[SEPARATOR], value].concat());
        let index = self.index.lock(home, LockKind::Exclusive).await?;
        let Some((slot, old)) = self.find(&index, key).await? else { return Ok(Err(Full::Slots)) };
        let [mut end, in_use]: Usage = index.load(home, USAGE).await?;
        let in_use = in_use as usize - old.len() + record.len();
        if in_use > self.bytes {
            return Ok(Err(Full::Log));
        }
        if end as usize + record.len() > 2 * self.bytes {
            end = self.compact(&index, home).await?;
        }
        let len = record.len() as u32;
        self.log.rput(home, end as usize, record).await?;
        // The next holder of the lock must find the record.
        self.log.flush(home).await?;
        index.store(home, slot, [end, len]).await?;
        index.store(home, USAGE, [end + len, in_use as u32]).await?;
        index.close().await.map(Ok)
    }

    /// The offset of the key's slot and its record, or else of a free slot and no bytes.
    async fn find(&self, index: &AsyncEpoch<Slot>, key: &[u8]) -> Result<Option<(usize, Vec<u8>)>> {
        let (home, first) = (self.home(key), hash(key) / self.ranks % self.slots);
        for slot in (1 + first..=self.slots).chain(1..=first) {
            let [start, len] = index.load(home, slot).await?;
            let record = self.log.rget(home, start as usize, vec![0; len as usize]).await?;
            if len == 0 || record.split(|&byte| byte == SEPARATOR).next() == Some(key) {
                return Ok(Some((slot, record)));
            }
        }
        Ok(None)
    }

    /// Moves the records in use to the front of a rank's log, and gives their end.
    async fn compact(&self, index: &AsyncEpoch<Slot>, home: Rank) -> Result<u32> {
        let mut slots = index.rget(home, 1, vec![[0; 2]; self.slots]).await?;
        let (old, mut new) = (self.log.rget(home, 0, vec![0; 2 * self.bytes]).await?, Vec::new());
        for [start, len] in &mut slots {
            let record = &old[*start as usize..][..*len as usize];
            *start = new.len() as u32;
            new.extend_from_slice(record);
        }
        let end = new.len() as u32;
        tokio::try_join!(self.log.put(home, 0, &new), index.put(home, 1, &slots))?;
        // Puts to one place may overtake each other, and the caller is about to change a slot.
        index.flush(home).await?;
        Ok(end)
    }
}
