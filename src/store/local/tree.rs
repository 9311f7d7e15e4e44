//! The latest value of each key, in sled.

use std::borrow::Cow;
use std::fs::File;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use super::blocks::{self, Block};
use super::files::{create_private_folder, remove_if_present, sync_parent};
use super::frames::Frames;
use super::inspection::Contents;
use super::journal::{FIRST_COMMIT, Header, Position, RawChange, changes_in};
use super::pieces::PieceKey;
use crate::record::ImageNumber;
use crate::store::schema::{self, DescriptorId};
use crate::store::{Key, KeyRange, Reader, Result, StoreError, Visitor, decode, encode};

/// Lies just past [`KeyRange::everything`].
const POSITION: &[u8] = b"~";
const CACHE_BYTES: u64 = 16 << 20;
/// sled's own threads hold its lock for a moment after it is dropped.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

pub struct Tree {
    db: sled::Db,
    /// sled's own flush does not reach the disk on Linux; syncing its file does.
    file: File,
    /// How far it has followed the journal. Held while writing, so that a reader never sees half a commit.
    position: RwLock<Position>,
}

impl Tree {
    pub fn open(path: &Path) -> Result<Self> {
        create_private_folder(path)?;
        let db = open_sled(path)?;
        let position = guarded(|| db.get(POSITION)?.map_or(Ok(Position::default()), |bytes| decode(&bytes)))?;
        for entry in path.read_dir()? {
            File::open(entry?.path())?.sync_all()?;
        }
        sync_parent(&path.join("db"))?;
        sync_parent(path)?;
        Ok(Self { db, file: File::open(path.join("db"))?, position: RwLock::new(position) })
    }

    /// Applies the readable commits after its position, which must be one in this journal.
    pub fn follow(&self, header: Header, frames: &Frames) -> Result<()> {
        if self.position().offset == frames.end {
            return Ok(());
        }
        frames.read_from(self.position().offset.max(FIRST_COMMIT), |frame| {
            let position = Position { header, offset: frame.span.end, checksum: frame.checksum };
            self.apply(changes_in(&frame)?, position).map(drop)
        })?;
        self.sync()
    }

    pub fn position(&self) -> Position {
        *self.position.read()
    }

    /// Returns by how many bytes its contents grew.
    ///
    /// The position is written last: sled recovers a prefix of its writes, and applying a change again is harmless.
    pub fn apply(&self, mut changes: Vec<RawChange>, reached: Position) -> Result<i64> {
        changes.sort_by_key(|&(key, _)| key);
        let mut position = self.position.write();
        guarded(|| {
            let mut growth = 0;
            for changes in changes.chunk_by(|a, b| blocks::is_packed(a.0) && blocks::holder(a.0) == blocks::holder(b.0))
            {
                growth += self.write(changes)?;
            }
            self.db.insert(POSITION, encode(&reached))?;
            *position = reached;
            Ok(growth)
        })
    }

    pub fn sync(&self) -> Result<()> {
        guarded(|| Ok(self.db.flush()?))?;
        Ok(self.file.sync_data()?)
    }

    pub fn dump(&self, visit: Visitor) -> Result<()> {
        self.scan(&KeyRange::everything(), usize::MAX, visit)
    }

    pub fn contents(&self) -> Result<Contents> {
        let sum = |range: KeyRange| {
            let mut contents = Contents::default();
            let add: Visitor = &mut |key, value| {
                contents.add(key, value);
                Ok(())
            };
            self.scan(&range, usize::MAX, add).map(|()| contents)
        };
        // About half of a library lies on either side.
        let middle = schema::vector(DescriptorId(1), ImageNumber(0)).key;
        let (low, high) = rayon::join(
            || sum(KeyRange::everything().before(middle.clone())),
            || sum(KeyRange::everything().from(middle.clone())),
        );
        Ok(low?.join(high?))
    }

    pub fn last_keys(&self, range: &KeyRange, limit: usize) -> Result<Vec<Key>> {
        let _no_writes = self.position.read();
        guarded(|| {
            let mut keys = Vec::new();
            let mut pieces = self.pieces_in(range).rev();
            while keys.len() < limit
                && let Some((sled_key, piece)) = pieces.next().transpose()?
            {
                let Some(place) = PieceKey::first_of(&sled_key) else { continue };
                if blocks::is_packed(place.key) {
                    let bytes = place.join(&self.db, &piece)?;
                    keys.extend(Block::decode(place.key, Some(&bytes))?.keys().rev().filter(|key| range.contains(key)));
                } else {
                    keys.push(Key::from_bytes(place.key));
                }
            }
            keys.truncate(limit);
            Ok(keys)
        })
    }

    /// The first and the last block may reach outside the range.
    fn pieces_in(&self, range: &KeyRange) -> sled::Iter {
        let start = blocks::holder(range.start.bytes());
        self.db.range(start.bytes()..range.end.bytes())
    }

    /// Takes one change, or those of one block. Returns by how many bytes the contents grew.
    fn write(&self, changes: &[RawChange]) -> Result<i64> {
        let (key, value) = changes[0];
        let replaced = if blocks::is_packed(key) {
            let holder = blocks::holder(key);
            let bytes = PieceKey::of(holder.bytes()).read(&self.db)?;
            Block::decode(holder.bytes(), bytes.as_deref())?.write(&self.db, changes)?
        } else {
            vec![PieceKey::of(key).write(&self.db, value)?]
        };
        let size = |length: Option<usize>| length.map_or(0, |length| (key.len() + length) as i64);
        Ok(changes.iter().zip(replaced).map(|((_, new), old)| size(new.map(<[u8]>::len)) - size(old)).sum())
    }

    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let holder = blocks::holder(key);
        let bytes = PieceKey::of(holder.bytes()).read(&self.db)?;
        if !blocks::is_packed(key) {
            return Ok(bytes);
        }
        Ok(Block::decode(holder.bytes(), bytes.as_deref())?.value(&self.db, key)?.map(Cow::into_owned))
    }
}

impl Reader for Tree {
    fn get_bytes(&self, keys: &[&Key]) -> Result<Vec<Option<Vec<u8>>>> {
        let _no_writes = self.position.read();
        guarded(|| keys.iter().map(|key| self.get(key.bytes())).collect())
    }

    fn scan(&self, range: &KeyRange, mut limit: usize, visit: Visitor) -> Result<()> {
        let _no_writes = self.position.read();
        guarded(|| {
            let mut pieces = self.pieces_in(range);
            while limit > 0
                && let Some((sled_key, piece)) = pieces.next().transpose()?
            {
                let Some(place) = PieceKey::first_of(&sled_key) else { continue };
                let bytes = place.join(&self.db, &piece)?;
                if !blocks::is_packed(place.key) {
                    limit -= 1;
                    visit(place.key, &bytes)?;
                    continue;
                }
                let block = Block::decode(place.key, Some(&bytes))?;
                for key in block.keys().filter(|key| range.contains(key)).take(limit) {
                    limit -= 1;
                    visit(key.bytes(), &block.value(&self.db, key.bytes())?.unwrap_or_default())?;
                }
            }
            Ok(())
        })
    }
}

/// Every commit flushes, so sled gets no thread of its own for that.
pub fn open_sled(path: &Path) -> Result<sled::Db> {
    let config = || sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None);
    let is_locked = |error: &std::io::Error| error.kind() == ErrorKind::Other && error.to_string().contains("lock");
    remove_half_written(path)?;
    let started = Instant::now();
    guarded(|| {
        loop {
            match config().open() {
                Err(sled::Error::Io(error)) if is_locked(&error) && started.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                other => return Ok(other?),
            }
        }
    })
}

/// sled takes two files that it was writing when it was killed for damaged ones, and then refuses to open.
fn remove_half_written(path: &Path) -> Result<()> {
    // It writes its settings first, and not in one step.
    if !path.join("db").exists() {
        remove_if_present(&path.join("conf"))?;
    }
    for entry in path.read_dir().into_iter().flatten() {
        let file = entry?.path();
        if file.extension().is_some_and(|ending| ending == "generating") {
            remove_if_present(&file)?;
        }
    }
    Ok(())
}

/// sled panics on some damage; that must reach the operator as a message.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    crate::panics::quietly(|| catch_unwind(AssertUnwindSafe(work)))
        .unwrap_or_else(|_| Err(StoreError::damaged("sled cannot read its files")))
}

impl From<sled::Error> for StoreError {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) if error.kind() != ErrorKind::UnexpectedEof => error.into(),
            sled::Error::Corruption { .. } => Self::damaged("sled's files fail a checksum"),
            other => Self::damaged(format!("sled cannot read its files ({other})")),
        }
    }
}
