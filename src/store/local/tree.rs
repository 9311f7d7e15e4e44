//! The latest value of each key, in sled.
//!
//! sled never syncs the files that large values spill into, so values are stored in small pieces. sled's key is ours
//! and the piece's number; a piece's first byte says whether more follow.

use std::fs::File;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use smallvec::SmallVec;

use super::files::{create_private_folder, sync_parent};
use super::frames::Frames;
use super::inspection::Contents;
use super::journal::{FIRST_COMMIT, Header, Position, RawChange, changes_in};
use crate::store::{Key, KeyRange, Part, Reader, Result, StoreError, Visitor, decode, encode};

/// Lies just past [`KeyRange::everything`].
const POSITION: &[u8] = b"~";
const PIECE_BYTES: usize = 3800;
const PIECE_NUMBER_BYTES: usize = 2;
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
    pub fn apply<'a>(&self, changes: impl IntoIterator<Item = RawChange<'a>>, reached: Position) -> Result<i64> {
        let mut position = self.position.write();
        guarded(|| {
            let mut growth = 0;
            for (key, value) in changes {
                growth += self.write(key, value)?;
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
        let middle = Key::new(Part::Vector, &[&1_u64.to_be_bytes()]);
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
            for piece_key in self.db.range(range.start.bytes()..range.end.bytes()).keys().rev() {
                if keys.len() == limit {
                    break;
                }
                if let (key, 0) = split(&piece_key?) {
                    keys.push(Key::from_bytes(key));
                }
            }
            Ok(keys)
        })
    }

    fn write(&self, key: &[u8], value: Option<&[u8]>) -> Result<i64> {
        let bytes = value.unwrap_or_default();
        let pieces = value.map_or(0, |_| bytes.len().div_ceil(PIECE_BYTES).max(1));
        let mut growth = value.map_or(0, |_| key.len() + bytes.len()) as i64;
        for piece in 0.. {
            let replaced = if piece < pieces {
                let part = &bytes[piece * PIECE_BYTES..bytes.len().min((piece + 1) * PIECE_BYTES)];
                self.db.insert(piece_key(key, piece), [&[u8::from(piece + 1 < pieces)], part].concat())?
            } else {
                self.db.remove(piece_key(key, piece))?
            };
            if let Some(replaced) = &replaced {
                growth -= (replaced.len() + if piece == 0 { key.len() } else { 0 }) as i64 - 1;
            }
            if piece + 1 >= pieces && !replaced.is_some_and(|replaced| has_more(&replaced)) {
                break;
            }
        }
        Ok(growth)
    }

    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(first) = self.db.get(piece_key(key, 0))? else { return Ok(None) };
        self.join(key, &first).map(Some)
    }

    fn join(&self, key: &[u8], first: &[u8]) -> Result<Vec<u8>> {
        let mut value = body(first).to_vec();
        let mut is_whole = !has_more(first);
        for piece in 1.. {
            if is_whole {
                break;
            }
            let next = self.db.get(piece_key(key, piece))?;
            let next = next.ok_or_else(|| StoreError::damaged("a record in sled lacks its end"))?;
            value.extend_from_slice(body(&next));
            is_whole = !has_more(&next);
        }
        Ok(value)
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
            let mut pieces = self.db.range(range.start.bytes()..range.end.bytes());
            while limit > 0
                && let Some((piece_key, piece)) = pieces.next().transpose()?
            {
                // A crash can leave later pieces behind, so they are reached only through a first one.
                let (key, 0) = split(&piece_key) else { continue };
                limit -= 1;
                if has_more(&piece) { visit(key, &self.join(key, &piece)?)? } else { visit(key, body(&piece))? }
            }
            Ok(())
        })
    }
}

fn piece_key(key: &[u8], piece: usize) -> SmallVec<[u8; 24]> {
    let mut bytes = SmallVec::from_slice(key);
    bytes.extend_from_slice(&(piece as u16).to_be_bytes());
    bytes
}

/// Our key, and the piece's number.
fn split(piece_key: &[u8]) -> (&[u8], u16) {
    let halves = piece_key.split_last_chunk::<PIECE_NUMBER_BYTES>();
    halves.map_or((piece_key, u16::MAX), |(key, &piece)| (key, u16::from_be_bytes(piece)))
}

fn has_more(piece: &[u8]) -> bool {
    piece.first() == Some(&1)
}

fn body(piece: &[u8]) -> &[u8] {
    piece.get(1..).unwrap_or_default()
}

/// Every commit flushes, so sled gets no thread of its own for that.
pub fn open_sled(path: &Path) -> Result<sled::Db> {
    let config = || sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None);
    let is_locked = |error: &std::io::Error| error.kind() == ErrorKind::Other && error.to_string().contains("lock");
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
