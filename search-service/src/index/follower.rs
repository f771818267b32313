//! The task that follows the change log into the index, and the handle that searches use.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::{Duration, Instant},
};

use dossier_proto::{Error, ErrorKind, Result};
use tokio::sync::{Notify, watch};

use super::{Snapshot, writer::Writer};
use crate::{blocking, embed::VectorIndex, store::Store};

/// Commits are costly, so changes that nobody waits for are grouped for this long.
const COMMIT_DELAY: Duration = Duration::from_secs(3);
/// Merges finish some time after a commit. They are looked for at doubling intervals up to this.
const LAST_MERGE_CHECK: Duration = Duration::from_secs(64);
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct State {
    snapshot: Arc<Snapshot>,
    /// The log position that the follower is working towards.
    head: i64,
    failure: Option<Error>,
}

pub struct Index {
    state: watch::Sender<State>,
    /// The highest position that someone waits for.
    wanted: AtomicI64,
    wake: Notify,
}

pub struct Follower {
    index: Arc<Index>,
    store: Store,
    vectors: Arc<VectorIndex>,
    folder: PathBuf,
    /// How often to look for the writes of other processes, if there can be any.
    poll: Option<Duration>,
    writer: Option<Writer>,
}

impl Index {
    pub async fn open(
        folder: PathBuf,
        store: Store,
        vectors: Arc<VectorIndex>,
        poll: Option<Duration>,
    ) -> Result<(Arc<Self>, Follower)> {
        let state = State { snapshot: Arc::default(), head: 0, failure: None };
        let index = Arc::new(Self {
            state: watch::Sender::new(state),
            wanted: 0.into(),
            wake: Notify::new(),
        });
        let mut follower =
            Follower { index: index.clone(), store, vectors, folder, poll, writer: None };
        follower.writer = Some(follower.open().await?);
        Ok((index, follower))
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.state.borrow().snapshot.clone()
    }

    /// The store's position when the follower last looked.
    pub fn head(&self) -> i64 {
        self.state.borrow().head
    }

    /// Says that the log has grown.
    pub fn nudge(&self) {
        self.wake.notify_one();
    }

    /// Returns once searches see the log up to `position`.
    pub async fn reach(&self, position: i64) -> Result<()> {
        let mut states = self.state.subscribe();
        if states.borrow_and_update().snapshot.position >= position {
            return Ok(());
        }
        self.wanted.fetch_max(position, Ordering::Relaxed);
        self.nudge();
        loop {
            states.changed().await?;
            let state = states.borrow_and_update();
            if state.snapshot.position >= position {
                return Ok(());
            }
            if let Some(failure) = &state.failure {
                return Err(Error::new(ErrorKind::Execution, "The index cannot be updated")
                    .hint(format!("The cause: {failure}"))
                    .hint("Nothing stored is lost; the index catches up once that is put right"));
            }
        }
    }

    /// Returns once there is a newer snapshot than `seen`.
    pub async fn moved_on_from(&self, seen: i64) {
        let _ = self.state.subscribe().wait_for(|state| state.snapshot.position != seen).await;
    }
}

impl Follower {
    /// After any failure it reopens the index at its last commit, which is also how it starts.
    pub async fn run(mut self) {
        loop {
            let Err(error) = self.follow().await;
            tracing::error!("cannot update the keyword index: {error}");
            self.index.state.send_modify(|state| state.failure = Some(error));
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    async fn open(&self) -> Result<Writer> {
        let head = self.store.head().await?;
        let (folder, vectors, position) =
            (self.folder.clone(), self.vectors.clone(), head.position);
        let (writer, snapshot) = blocking(move || Writer::open(&folder, &head, &vectors)).await?;
        self.index.wanted.store(position, Ordering::Relaxed);
        self.index.state.send_replace(State {
            snapshot: snapshot.into(),
            head: position,
            failure: None,
        });
        Ok(writer)
    }

    async fn follow(&mut self) -> Result<std::convert::Infallible> {
        let mut writer = match self.writer.take() {
            Some(writer) => writer,
            None => self.open().await?,
        };
        let mut commit_by = None;
        let mut merge_check = None::<Duration>;
        loop {
            let before = writer.position();
            writer = self.apply_next(writer).await?;
            let has_moved = writer.position() > before;
            if has_moved {
                commit_by.get_or_insert_with(|| Instant::now() + COMMIT_DELAY);
            }
            let wanted = self.index.wanted.load(Ordering::Relaxed);
            let is_awaited = wanted > self.index.snapshot().position
                && (writer.position() >= wanted || !has_moved);
            if commit_by.is_some_and(|due| is_awaited || due <= Instant::now()) {
                writer = self.publish(writer, true).await?;
                (commit_by, merge_check) = (None, Some(RETRY_DELAY));
            }
            if has_moved {
                continue;
            }
            let until_commit = commit_by.map(|due| due.saturating_duration_since(Instant::now()));
            let pause = [until_commit, merge_check, self.poll].into_iter().flatten().min();
            let woken =
                tokio::time::timeout(pause.unwrap_or(Duration::MAX), self.index.wake.notified());
            if woken.await.is_err() && commit_by.is_none() && merge_check.is_some() {
                writer = self.publish(writer, false).await?;
                merge_check = merge_check.filter(|&last| last < LAST_MERGE_CHECK).map(|it| it * 2);
            }
        }
    }

    async fn apply_next(&self, mut writer: Writer) -> Result<Writer> {
        let head = self.store.head().await?;
        if !writer.fits(&head) {
            return Err(Error::failed(
                "the store was restored or trimmed, so the index is rebuilt",
            ));
        }
        if head.position == writer.position() {
            return Ok(writer);
        }
        self.index.state.send_modify(|state| state.head = head.position);
        let changes = self.store.changes_after(writer.position()).await?;
        let position = changes.last().map_or(head.position, |change| change.position);
        blocking(move || writer.apply(changes, position).map(|()| writer)).await
    }

    async fn publish(&self, mut writer: Writer, commit: bool) -> Result<Writer> {
        let (previous, vectors) = (self.index.snapshot(), self.vectors.clone());
        let (writer, snapshot) = blocking(move || {
            if commit {
                writer.commit()?;
            }
            let snapshot = writer.snapshot(&previous, &vectors)?;
            Ok((writer, snapshot))
        })
        .await?;
        self.index.state.send_modify(|state| state.snapshot = snapshot.into());
        Ok(writer)
    }
}
