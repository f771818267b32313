//! Embedding the passages that lack a vector, newest first, on low-priority threads.

use std::{cmp::Reverse, future::ready, sync::Arc, time::Duration};

use dossier_proto::Result;
use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt, stream};
use rten::ThreadPool;
use thread_priority::{ThreadPriority, set_current_thread_priority};

use super::{Slot, TextKey, Vector, VectorIndex, model::Model};
use crate::{
    blocking, cores, hash,
    index::{Index, Snapshot},
    store::Store,
};

/// Passages in one transaction.
const BATCH: usize = 16;
/// Vectors that nothing uses are dropped after this long without a change, so that text which
/// moves between files, or comes back with a branch, is not embedded again.
const QUIET_BEFORE_SWEEP: Duration = Duration::from_secs(5 * 60);
/// Out of 100. The lowest priority would starve whenever the machine is busy.
const PRIORITY: u8 = 25;

/// A segment, and a piece of it.
type Pending = (usize, usize);

pub struct Backlog {
    model: Arc<Model>,
    store: Store,
    index: Arc<Index>,
    vectors: Arc<VectorIndex>,
    /// One thread each: a text a core is faster than all cores on each text.
    threads: Vec<Arc<ThreadPool>>,
    /// How far the feed of stored vectors has been read.
    position: i64,
}

impl Backlog {
    pub fn new(
        model: Arc<Model>,
        store: Store,
        index: Arc<Index>,
        vectors: Arc<VectorIndex>,
    ) -> Self {
        let threads = (0..cores()).map(|_| background_thread()).collect();
        Self { model, store, index, vectors, threads, position: 0 }
    }

    /// Takes in the vectors that any process has stored since the last call.
    pub async fn load_stored(&mut self) -> Result<()> {
        loop {
            let stored = self.store.vectors_after(&self.model.id, self.position).await?;
            let Some(&(position, ..)) = stored.last() else { return Ok(()) };
            self.vectors.insert(stored.into_iter().map(|(_, key, vector)| (key, vector)));
            self.position = position;
        }
    }

    /// Embeds until the index changes or nothing is left. With nothing to do, waits for a change.
    pub async fn work(&mut self) -> Result<()> {
        self.load_stored().await?;
        let (snapshot, vectors) = (self.index.snapshot(), self.vectors.clone());
        let position = snapshot.position;
        let (pending, snapshot) =
            blocking(move || Ok((pending(&snapshot, &vectors), snapshot))).await?;
        if !pending.is_empty() {
            return self.embed(&snapshot, &pending).await;
        }
        // Holding it would keep merged segments on disk.
        drop(snapshot);
        let change = self.index.moved_on_from(position);
        if tokio::time::timeout(QUIET_BEFORE_SWEEP, change).await.is_err() {
            self.sweep().await?;
            self.index.moved_on_from(position).await;
        }
        Ok(())
    }

    async fn embed(&self, snapshot: &Arc<Snapshot>, pending: &[Pending]) -> Result<()> {
        // Two batches a thread, so that none waits while its last batch is stored.
        let at_once = 2 * self.threads.len();
        let size = BATCH.min(pending.len().div_ceil(self.threads.len()));
        let mut batches = stream::iter(0..pending.len().div_ceil(size))
            .take_while(|&at| {
                ready(at < at_once || self.index.snapshot().position == snapshot.position)
            })
            .map(|at| {
                let batch = pending[at * size..pending.len().min((at + 1) * size)].to_vec();
                let thread = self.threads[at % self.threads.len()].clone();
                let (model, snapshot) = (self.model.clone(), snapshot.clone());
                blocking(move || thread.run(|| embed_batch(&model, &snapshot, &batch, &thread)))
            })
            .buffered(at_once);
        while let Some(vectors) = batches.try_next().await? {
            self.store.put_vectors(&self.model.id, &vectors).await?;
            self.vectors.insert(vectors.into_iter());
        }
        Ok(())
    }

    async fn sweep(&self) -> Result<()> {
        let snapshot = self.index.snapshot();
        if snapshot.position < self.store.head().await?.position {
            return Ok(());
        }
        let used: HashSet<Slot> = passages(&snapshot).map(|(slot, ..)| slot).collect();
        let unused: Vec<TextKey> = (self.vectors.read().keys())
            .filter_map(|(key, slot)| (!used.contains(&slot)).then_some(key))
            .collect();
        self.store.delete_vectors(&self.model.id, &unused).await?;
        self.vectors.forget(&unused);
        Ok(())
    }
}

fn background_thread() -> Arc<ThreadPool> {
    let thread = ThreadPool::with_num_threads(1);
    let priority = PRIORITY.try_into().map_or(ThreadPriority::Min, ThreadPriority::Crossplatform);
    if let Err(error) = thread.run(|| set_current_thread_priority(priority)) {
        tracing::debug!("embedding keeps its priority: {error}");
    }
    thread.into()
}

/// Every current passage, with the time of its document.
fn passages(snapshot: &Snapshot) -> impl Iterator<Item = (Slot, Option<i64>, Pending)> {
    snapshot.segments.iter().enumerate().flat_map(|(index, segment)| {
        segment.docs(&segment.alive).flat_map(move |(_, doc)| {
            doc.passages()
                .map(move |piece| (segment.catalog.slots[piece], doc.time, (index, piece)))
        })
    })
}

fn pending(snapshot: &Snapshot, vectors: &VectorIndex) -> Vec<Pending> {
    let vectors = vectors.read();
    let mut pending: Vec<_> = passages(snapshot).filter(|it| vectors.is_pending(it.0)).collect();
    drop(vectors);
    pending.sort_by_key(|&(_, time, _)| Reverse(time));
    let mut seen = HashSet::default();
    pending.into_iter().filter(|(slot, ..)| seen.insert(*slot)).map(|(.., piece)| piece).collect()
}

fn embed_batch(
    model: &Model,
    snapshot: &Snapshot,
    batch: &[Pending],
    thread: &Arc<ThreadPool>,
) -> Result<Vec<(TextKey, Vector)>> {
    let embed = |&(segment, piece): &Pending| {
        let text = snapshot.segments[segment].piece(piece)?.text_to_embed();
        Ok((hash(text.as_bytes()), model.embed_passage(&text, thread)?))
    };
    batch.iter().map(embed).collect()
}
