//! The ranked index: tantivy on disk, and small in-memory indexes for what is not committed yet.
//!
//! A document is one version of a note. The catalog says which versions are current, so an outdated document does
//! no harm while it waits to be deleted.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tantivy::directory::RamDirectory;
use tantivy::indexer::IndexWriterOptions;
use tantivy::{Index, IndexBuilder, IndexSettings, IndexWriter, ReloadPolicy, Searcher, Term};

use super::schema::{Document, KEY, KEY_NAME, Keys, analyzers, schema};

const WRITER_BYTES: usize = 48 << 20;
const MAX_WRITER_THREADS: usize = 4;
/// The writers, the merger and the in-memory writer, each with a compressor, and the one that tracks segments.
pub const THREADS: usize = 2 * (MAX_WRITER_THREADS + 2) + 1;
/// Beyond this much uncommitted text, committing is cheaper than indexing it twice.
const BACKLOG_BYTES: usize = 1 << 20;
/// Each in-memory index adds to every search. Beyond this many, the latest are built again as one.
const MAX_RECENT_PARTS: usize = 12;

pub struct Ranked {
    writer: Mutex<IndexWriter<Document>>,
    state: Mutex<State>,
}

struct State {
    committed: Arc<Part>,
    recent: Vec<Recent>,
    /// By key: the last thing that happened to it since the commit.
    pending: HashMap<u64, Pending>,
    clock: u64,
    /// What was pending up to this time is in `recent`.
    recent_until: u64,
}

/// An index in memory.
struct Recent {
    part: Arc<Part>,
    /// It has the documents from after this time, up to the next one's.
    since: u64,
    bytes: usize,
}

#[derive(Clone)]
struct Pending {
    time: u64,
    /// `None` deletes.
    document: Option<Document>,
}

/// One tantivy index as it was at one moment.
pub struct Part {
    pub searcher: Searcher,
    /// The key of each document, segment by segment.
    pub keys: Vec<Vec<u64>>,
}

impl Ranked {
    pub fn create(folder: &Path) -> Result<Self> {
        Self::new(&builder(Keys::Indexed).create_in_dir(folder)?)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let mut index = Index::open_in_dir(folder)?;
        ensure!(
            index.schema() == schema(Keys::Indexed) && index.validate_checksum()?.is_empty(),
            "a checksum is wrong"
        );
        index.set_tokenizers(analyzers());
        Self::new(&index)
    }

    fn new(index: &Index) -> Result<Self> {
        let options = IndexWriterOptions::builder()
            .num_worker_threads(rayon::current_num_threads().min(MAX_WRITER_THREADS))
            .num_merge_threads(1)
            .memory_budget_per_thread(WRITER_BYTES);
        let committed = Part::of(index)?;
        let state = State { committed, recent: Vec::new(), pending: HashMap::default(), clock: 0, recent_until: 0 };
        Ok(Self { writer: index.writer_with_options(options.build())?.into(), state: state.into() })
    }

    /// The keys of the committed documents.
    pub fn keys(&self) -> HashSet<u64> {
        let part = self.state.lock().committed.clone();
        let segments = part.searcher.segment_readers().iter().zip(&part.keys);
        segments.flat_map(|(segment, keys)| segment.doc_ids_alive().map(|id| keys[id as usize])).collect()
    }

    /// Call it before the catalog names this version.
    pub fn add(&self, document: Document) {
        self.state.lock().record(document.key, Some(document));
    }

    /// Call it once the catalog no longer names these versions.
    pub fn retire(&self, keys: impl Iterator<Item = u64>) {
        let mut state = self.state.lock();
        keys.for_each(|key| state.record(key, None));
    }

    pub fn is_backed_up(&self) -> bool {
        self.state.lock().bytes_after(0) > BACKLOG_BYTES
    }

    /// Every document added so far. A write pays nothing for the index: the next search does, here.
    pub fn parts(&self) -> Result<Vec<Arc<Part>>> {
        let mut state = self.state.lock();
        let (mut since, mut bytes) = (state.recent_until, state.bytes_after(state.recent_until));
        if state.documents_after(since).next().is_some() {
            // A large one is left alone until those after it come near its size.
            let is_full = state.recent.len() >= MAX_RECENT_PARTS;
            let mut kept = state.recent.len();
            while let Some(last) = state.recent[..kept].last()
                && is_full
                && (kept > MAX_RECENT_PARTS - 2 || last.bytes <= 4 * bytes)
            {
                (since, bytes, kept) = (last.since, bytes + last.bytes, kept - 1);
            }
            let part = in_memory(state.documents_after(since))?;
            state.recent.splice(kept.., [Recent { part, since, bytes }]);
        }
        state.recent_until = state.clock;
        Ok([&state.committed].into_iter().chain(state.recent.iter().map(|recent| &recent.part)).cloned().collect())
    }

    /// Commits what is pending. Searches and writes go on meanwhile.
    pub fn flush(&self) -> Result<()> {
        let mut writer = self.writer.lock();
        let (pending, until, is_empty) = {
            let state = self.state.lock();
            (state.pending.clone(), state.clock, state.committed.keys.is_empty())
        };
        if pending.is_empty() {
            return Ok(());
        }
        let commit = || {
            // A note that returns to an earlier text returns to its key, which must not be there twice.
            for key in pending.keys().filter(|_| !is_empty) {
                writer.delete_term(Term::from_field_u64(KEY, *key));
            }
            for document in pending.into_values().filter_map(|pending| pending.document) {
                writer.add_document(document)?;
            }
            writer.commit()
        };
        if let Err(error) = commit() {
            writer.rollback()?;
            return Err(error.into());
        }
        let committed = Part::of(writer.index())?;

        let mut state = self.state.lock();
        state.pending.retain(|_, pending| pending.time > until);
        state.pending.shrink_to_fit();
        (state.committed, state.recent, state.recent_until) = (committed, Vec::new(), until);
        Ok(())
    }

    /// A deleted document's words stay on disk until its segment is written anew. This does that now.
    pub fn drop_deleted(&self) -> Result<()> {
        let mut writer = self.writer.lock();
        for segment in writer.index().searchable_segment_metas()?.into_iter().filter(|it| it.has_deletes()) {
            writer.merge(&[segment.id()]).wait()?;
        }
        self.state.lock().committed = Part::of(writer.index())?;
        Ok(writer.garbage_collect_files().wait().map(drop)?)
    }
}

impl State {
    fn record(&mut self, key: u64, document: Option<Document>) {
        self.clock += 1;
        self.pending.insert(key, Pending { time: self.clock, document });
    }

    fn bytes_after(&self, time: u64) -> usize {
        self.documents_after(time).map(|document| document.size).sum()
    }

    fn documents_after(&self, time: u64) -> impl Iterator<Item = &Document> {
        // Most searches come when nothing is new, and thousands may be pending.
        let pending = (time < self.clock).then(|| self.pending.values()).into_iter().flatten();
        pending.filter(move |pending| pending.time > time).filter_map(|pending| pending.document.as_ref())
    }
}

impl Part {
    fn of(index: &Index) -> Result<Arc<Self>> {
        let searcher = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?.searcher();
        let keys = searcher.segment_readers().iter().map(|segment| {
            let column = segment.fast_fields().u64(KEY_NAME)?;
            Ok((0..segment.max_doc()).map(|id| column.first(id).unwrap_or(0)).collect())
        });
        Ok(Arc::new(Self { keys: keys.collect::<Result<_>>()?, searcher }))
    }
}

fn builder(keys: Keys) -> IndexBuilder {
    // Nothing is stored, so the thread that compresses stored fields would only be overhead.
    let settings = IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
    Index::builder().schema(schema(keys)).tokenizers(analyzers()).settings(settings)
}

fn in_memory<'a>(documents: impl Iterator<Item = &'a Document>) -> Result<Arc<Part>> {
    // This only sizes the first hash table.
    const BUDGET_BYTES: usize = 100_000;
    let mut writer = builder(Keys::Unindexed).single_segment_index_writer(RamDirectory::create(), BUDGET_BYTES)?;
    for document in documents {
        writer.add_document(document.clone())?;
    }
    Part::of(&writer.finalize()?)
}
