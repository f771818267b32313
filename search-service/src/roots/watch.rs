//! Scanning a root whenever something in it changes.

use std::{
    fs::Metadata,
    path::Path,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{sync::Notify, time::sleep};

use super::{ActiveRoot, scan::ScanOptions};
use crate::{Search, blocking};

/// An editor's save is several events.
const SETTLE: Duration = Duration::from_millis(100);
/// For a root that is absent, or that the system has no watches left for.
const POLL: Duration = Duration::from_secs(1);
const MAX_REST: Duration = Duration::from_millis(700);

impl Search {
    pub(super) async fn watch(self, active: Arc<ActiveRoot>) {
        let changed = Arc::new(Notify::new());
        let (mut watcher, mut watched) = (None, None);
        loop {
            // A watch stays with the folder that it was set on, even when another takes its path.
            let identity = identity(&active.root.path);
            if watcher.is_none() || watched != identity {
                watched = identity;
                let (active, changed) = (active.clone(), changed.clone());
                watcher = blocking(move || Ok(start(&active.root.path, changed)?)).await.ok();
            }
            sleep(SETTLE).await;
            let began = Instant::now();
            match self.start_scan(active.clone(), ScanOptions::default()).await {
                Ok(Some(_)) if watcher.is_some() => {
                    // The rest keeps a root that never stops changing from taking a whole core.
                    sleep(began.elapsed().min(MAX_REST)).await;
                    changed.notified().await;
                }
                _ => sleep((began.elapsed() * 10).clamp(POLL, POLL * 60)).await,
            }
        }
    }
}

/// `None` for a file, which is watched through its parent.
fn identity(root: &Path) -> Option<Option<SystemTime>> {
    root.metadata().ok().filter(Metadata::is_dir).map(|folder| folder.created().ok())
}

fn start(root: &Path, changed: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let owned_root = root.to_owned();
    let on_event = move |event: notify::Result<Event>| {
        let matters = |path: &Path| match path.strip_prefix(&owned_root) {
            Ok(inside) => !inside.iter().any(|name| name == ".git"),
            // A database's journal stands beside it.
            Err(_) => path.to_string_lossy().starts_with(&*owned_root.to_string_lossy()),
        };
        if event.map_or(true, |event| {
            event.paths.is_empty() || event.paths.iter().any(|it| matters(it))
        }) {
            changed.notify_one();
        }
    };
    // Without reads, or each scan would cause the next.
    let config =
        Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
    let mut watcher = RecommendedWatcher::new(on_event, config)?;
    // The parent sees the root itself being replaced, which is how editors save a file.
    let parent = root.parent().map(|parent| watcher.watch(parent, RecursiveMode::NonRecursive));
    if root.is_dir() {
        watcher.watch(root, RecursiveMode::Recursive)?;
    } else {
        parent.transpose()?;
    }
    Ok(watcher)
}
