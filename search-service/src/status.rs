//! `GetStatus`: what is indexed, and what is still to do.

use std::collections::BTreeMap;

use dossier_proto::{
    Caller,
    search::{GetStatusResponse, ModelState, SourceStatus},
};

use crate::{Search, embed::Slot, roots::root_key};

impl Search {
    pub(crate) fn status(&self, caller: &Caller) -> GetStatusResponse {
        // Read first: a model that is ready has its stored vectors in the index.
        let model = self.embedder.status();
        let (snapshot, vectors) = (self.index.snapshot(), self.vectors.read());
        let mut sources = BTreeMap::<&str, SourceStatus>::new();
        let mut roots = BTreeMap::<&str, SourceStatus>::new();
        for segment in &snapshot.segments {
            let catalog = &segment.catalog;
            for (_, doc) in segment.docs(&segment.alive) {
                let slots = &catalog.slots[doc.passages()];
                let passages = slots.iter().filter(|&&slot| slot != Slot::NONE).count() as i32;
                let backlog = slots.iter().filter(|&&slot| vectors.is_pending(slot)).count() as i32;
                let source = sources.entry(&catalog.sources[doc.source as usize]).or_default();
                for counts in [source, roots.entry(&catalog.roots[doc.root as usize]).or_default()]
                {
                    counts.documents += 1;
                    counts.passages += passages;
                    counts.backlog += backlog;
                    counts.embeddable_documents += i32::from(passages > 0);
                    counts.embedded_documents += i32::from(passages > 0 && backlog == 0);
                }
            }
        }
        let mut root_statuses = self.roots.statuses();
        root_statuses.retain(|root| caller.may_see(&root.source));
        for root in &mut root_statuses {
            let counts =
                roots.remove(root_key(&root.source, &root.name).as_str()).unwrap_or_default();
            (root.documents, root.backlog) = (counts.documents, counts.backlog);
        }
        let sources = sources.into_iter().filter(|(name, _)| caller.may_see(name));
        GetStatusResponse {
            sources: sources.map(|(name, counts)| (name.to_owned(), counts)).collect(),
            roots: root_statuses,
            model: Some(model),
            position: snapshot.position,
            scan: self.roots.progress(),
            database: self.settings.database.to_string(),
            qdrant: None,
        }
    }

    /// Whether there is background work that can be done now.
    pub fn is_busy(&self) -> bool {
        let status = self.status(&Caller::default());
        let can_embed = status.model.is_some_and(|model| model.state() != ModelState::Unavailable);
        let has_backlog = status.sources.values().any(|source| source.backlog > 0);
        status.scan.is_some() || status.position < self.index.head() || (has_backlog && can_embed)
    }
}
