//! The record of every change with its actor and both images: SQLite in the state folder.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use jiff::Timestamp;
use lz4_flex::frame::{FrameDecoder, FrameEncoder};
use rusqlite::{Connection, OptionalExtension, Row, params};
use tempfile::NamedTempFile;
use vaultgate_proto::{Error, Result};

use super::commit::overtaken;
use super::image::{Hash, each_piece, hash_while};
use super::step::Step;
use super::{Image, Trashed};
use crate::policy::{CheckedPath, is_in_trash};
use crate::store::{Birth, Store};

const FORMATS: [&str; 1] = [include_str!("journal.sql")];

/// A larger image is streamed to a file of its own.
const MAX_INLINE_BYTES: u64 = 1 << 20;

pub struct Actor<'a> {
    pub user: &'a str,
    pub client: &'a str,
    pub tool: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Pending,
    Done,
    RollingBack,
    Failed,
}

pub struct Journal {
    database: Connection,
    images: PathBuf,
    pub trashed: Trashed,
}

impl Journal {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let (path, images) = (folder.join("journal.sqlite"), folder.join("images"));
        vaultgate_runtime::state::create_private(&images)?;
        let database = connect(&path).with_context(|| format!("cannot open the journal {}", path.display()))?;
        let trashed = Trashed::default();
        for row in database
            .prepare("SELECT path, origin FROM trash")?
            .query_map([], |row| <(String, String)>::try_from(row))?
        {
            trashed.0.write().extend([row?]);
        }
        Ok(Self { database, images, trashed })
    }

    /// Records a change durably, before any file is touched.
    pub(super) fn begin(&mut self, actor: &Actor<'_>, steps: &[Step], store: &Store) -> Result<i64> {
        self.write(true, |journal| {
            let change = "INSERT INTO changes (time, user, client, tool, state) VALUES (?, ?, ?, ?, ?)";
            let now = Timestamp::now().as_millisecond();
            let values = params![now, actor.user, actor.client, actor.tool, State::Pending.name()];
            let id = journal.database.prepare_cached(change)?.insert(values)?;

            let mut insert = journal.database.prepare_cached("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)")?;
            for (position, step) in (0i64..).zip(steps) {
                let (kind, path, destination, images, keep) = match step {
                    Step::Folder { path } => ("folder", path, None, [None, None], false),
                    Step::Move { from, to, image, keep } => ("move", from, Some(&**to), [Some(image); 2], *keep),
                    Step::Put { path, before, after, trash } => {
                        ("put", path, trash.as_deref(), [before.as_ref(), after.as_ref()], true)
                    }
                    Step::Prune { path } => ("prune", path, None, [None, None], false),
                };
                let [before, after] = images.map(|image| image.map(|image| image.hash));
                insert.execute(params![id, position, kind, &**path, destination, before, after])?;
                for image in images.into_iter().flatten().filter(|_| keep) {
                    journal.keep(image, store, path)?;
                }
                if let Some(place) = destination.filter(|place| is_in_trash(place)) {
                    journal
                        .database
                        .prepare_cached("INSERT OR REPLACE INTO trash VALUES (?, ?)")?
                        .execute([place, path])?;
                    journal.trashed.0.write().insert(place.to_owned(), path.to_string());
                }
            }
            Ok(id)
        })
    }

    /// Needs no sync: if the mark is lost, recovery finds the change applied and marks it again.
    pub(super) fn finish(&mut self, id: i64, successions: &[(Birth, Birth)]) -> Result<()> {
        self.write(false, |journal| {
            let mut forget = journal
                .database
                .prepare_cached("DELETE FROM births WHERE inode = ? AND time = ? RETURNING first_time")?;
            let mut record = journal.database.prepare_cached("INSERT OR REPLACE INTO births VALUES (?, ?, ?)")?;
            for (old, new) in successions {
                let first = forget.query_row([old.inode.cast_signed(), old.time], |row| row.get(0)).optional()?;
                record.execute([new.inode.cast_signed(), new.time, first.unwrap_or(old.time)])?;
            }
            let left_trash = "DELETE FROM trash WHERE path IN (SELECT path FROM steps WHERE change = ?) RETURNING path";
            for path in journal.database.prepare_cached(left_trash)?.query_map([id], |row| row.get::<_, String>(0))? {
                journal.trashed.0.write().remove(&path?);
            }
            journal.set_state(id, State::Done)
        })
    }

    pub(super) fn mark(&mut self, id: i64, state: State) -> Result<()> {
        self.write(true, |journal| journal.set_state(id, state))
    }

    fn set_state(&self, id: i64, state: State) -> anyhow::Result<()> {
        self.database
            .prepare_cached("UPDATE changes SET state = ? WHERE id = ?")?
            .execute(params![state.name(), id])?;
        Ok(())
    }

    /// The changes that are neither done nor failed, oldest first.
    pub(super) fn unsettled(&self) -> Result<Vec<(i64, State, Vec<Step>)>> {
        let read = || {
            let open =
                "SELECT id, state = 'pending' FROM changes WHERE state IN ('pending', 'rolling-back') ORDER BY id";
            let mut changes = self.database.prepare(open)?;
            let mut steps = self.database.prepare("SELECT * FROM steps WHERE change = ? ORDER BY position")?;
            let changes = changes.query_and_then([], |row| {
                let (id, state) = (row.get(0)?, if row.get(1)? { State::Pending } else { State::RollingBack });
                Ok((id, state, steps.query_and_then([id], read_step)?.collect::<anyhow::Result<_>>()?))
            });
            changes?.collect::<anyhow::Result<_>>()
        };
        read().map_err(unusable)
    }

    /// For each file that we wrote in place of another, when the note was first created.
    pub fn first_births(&self) -> Result<HashMap<Birth, i64>> {
        let read = || {
            let mut births = self.database.prepare_cached("SELECT inode, time, first_time FROM births")?;
            let births = births.query_map([], |row| {
                Ok((Birth { inode: row.get::<_, i64>(0)?.cast_unsigned(), time: row.get(1)? }, row.get(2)?))
            });
            Ok(births?.collect::<rusqlite::Result<_>>()?)
        };
        read().map_err(unusable)
    }

    pub(super) fn content(&self, image: &Image) -> Result<impl Read> {
        let open = || {
            let inline: Option<Vec<u8>> =
                self.database.query_row("SELECT content FROM images WHERE hash = ?", [image.hash], |row| row.get(0))?;
            let frame: Box<dyn Read> = match inline {
                Some(frame) => Box::new(Cursor::new(frame)),
                None => Box::new(File::open(self.image_file(&image.hash))?),
            };
            Ok(FrameDecoder::new(frame))
        };
        open().map_err(unusable)
    }

    /// Stores an image once. If its bytes are not in memory, they are at `path`.
    fn keep(&self, image: &Image, store: &Store, path: &CheckedPath) -> anyhow::Result<()> {
        if self.database.prepare_cached("SELECT 1 FROM images WHERE hash = ?")?.exists([image.hash])? {
            return Ok(());
        }
        let (size, content, may_have_changed) = match image.open()? {
            Some((size, content)) => (size, content, false),
            None => store.open(path).map(|file| (file.stamp.size, Box::new(file.file) as _, true))?,
        };
        let compress = |into: &mut dyn Write| -> anyhow::Result<()> {
            let mut frame = FrameEncoder::new(into);
            if !may_have_changed {
                each_piece(content, |piece| frame.write_all(piece))?;
            } else if hash_while(content, |piece| frame.write_all(piece))? != image.hash {
                bail!(overtaken(path));
            }
            Ok(frame.try_finish()?)
        };
        let mut inline = (size <= MAX_INLINE_BYTES).then(Vec::new);
        match &mut inline {
            Some(frame) => compress(frame)?,
            None => self.write_image_file(&image.hash, compress)?,
        }
        self.database.prepare_cached("INSERT INTO images VALUES (?, ?)")?.execute(params![image.hash, inline])?;
        Ok(())
    }

    fn write_image_file(
        &self,
        hash: &Hash,
        fill: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut file = NamedTempFile::new_in(&self.images).map_err(|error| io::Error::from(error.kind()))?;
        fill(file.as_file_mut())?;
        file.as_file().sync_all()?;
        file.persist(self.image_file(hash))?;
        Ok(File::open(&self.images)?.sync_all()?)
    }

    fn image_file(&self, hash: &Hash) -> PathBuf {
        self.images.join(hex::encode(hash))
    }

    fn write<T>(&mut self, durable: bool, act: impl FnOnce(&Self) -> anyhow::Result<T>) -> Result<T> {
        let transact = || {
            self.database.execute_batch(if durable {
                "PRAGMA synchronous = FULL"
            } else {
                "PRAGMA synchronous = NORMAL"
            })?;
            let transaction = self.database.unchecked_transaction()?;
            let value = act(self)?;
            transaction.commit()?;
            Ok(value)
        };
        transact().map_err(unusable)
    }
}

impl State {
    fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Done => "done",
            Self::RollingBack => "rolling-back",
            Self::Failed => "failed",
        }
    }
}

fn connect(path: &Path) -> anyhow::Result<Connection> {
    let database = Connection::open(path)?;
    // The state folder is locked already, so SQLite can skip its own locks and shared memory.
    database.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA fullfsync = ON")?;
    vaultgate_runtime::database::migrate(&database, &FORMATS)?;
    Ok(database)
}

fn read_step(row: &Row<'_>) -> anyhow::Result<Step> {
    let path = |column: &str| CheckedPath::journalled(&row.get::<_, String>(column)?).context("a path is damaged");
    let image = |column: &str| row.get::<_, Option<Hash>>(column).map(|hash| hash.map(Image::elsewhere));
    match row.get::<_, String>("kind")?.as_str() {
        "folder" => Ok(Step::Folder { path: path("path")? }),
        "move" => {
            let image = image("before")?.context("a move has no hash")?;
            Ok(Step::Move { from: path("path")?, to: path("destination")?, image, keep: false })
        }
        "put" => {
            let trash = row.get::<_, Option<String>>("destination")?.map(|_| path("destination")).transpose()?;
            Ok(Step::Put { path: path("path")?, before: image("before")?, after: image("after")?, trash })
        }
        "prune" => Ok(Step::Prune { path: path("path")? }),
        other => bail!("a step is of the unknown kind {other}"),
    }
}

fn unusable(error: anyhow::Error) -> Error {
    error.downcast().unwrap_or_else(|error| Error::internal(format!("the journal in stateDir failed: {error:#}")))
}
