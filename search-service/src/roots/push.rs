//! Roots that are read on another machine, and sent here.

use dossier_proto::{
    Caller, Error, ErrorKind, Reply, Result, Scope,
    search::{push_service_server::PushService, *},
};
use foldhash::HashSet;
use tonic::{Request, Response};

use super::{
    Target,
    batch::{Batch, ReadInput, remove_inputs},
};
use crate::{Search, blocking, is_built_in};

const MAX_NAME_BYTES: usize = 255;
/// PostgreSQL cannot index much longer keys.
const MAX_KEY_BYTES: usize = 2_000;

#[tonic::async_trait]
impl PushService for Search {
    async fn begin_push(&self, request: Request<BeginPushRequest>) -> Reply<BeginPushResponse> {
        let caller = Caller::of(&request);
        let root = request.into_inner().root.unwrap_or_default();
        self.store.add_pushed_root(&self.pushable(&root)?.key, &caller.identity).await?;
        let inputs = self.store.inputs(&self.owned(&root, &caller).await?.key).await?;
        let fingerprints = inputs.into_iter().map(|(key, state)| (key, state.fingerprint));
        Ok(Response::new(BeginPushResponse { fingerprints: fingerprints.collect() }))
    }

    async fn push_files(&self, request: Request<PushFilesRequest>) -> Reply<PushFilesResponse> {
        let caller = Caller::of(&request);
        Ok(Response::new(self.store_files(request.into_inner(), &caller).await?))
    }

    async fn finish_push(&self, request: Request<FinishPushRequest>) -> Reply<FinishPushResponse> {
        let caller = Caller::of(&request);
        Ok(Response::new(self.remove_unlisted(request.into_inner(), &caller).await?))
    }
}

impl Search {
    /// A pushed root is for its owner to change, and any other for an administrator.
    pub(crate) async fn check_owner(&self, root: &str, caller: &Caller) -> Result<()> {
        match self.store.root_owner(root).await? {
            Some(owner) if owner == caller.identity || caller.may(Scope::Admin) => Ok(()),
            Some(owner) => {
                let message = format!("The root '{root}' belongs to '{owner}'");
                Err(Error::new(ErrorKind::PermissionDenied, message)
                    .hint("Use that identity's token, or push under another --name"))
            }
            None => caller.require(&[Scope::Admin]),
        }
    }

    fn pushable(&self, PushedRoot { source, name }: &PushedRoot) -> Result<Target> {
        if dossier_sources::source(source).is_none() {
            let names: Vec<&str> = dossier_sources::SOURCES.iter().map(|it| it.name).collect();
            return Err(Error::unknown("source", source, &names));
        }
        if name.len() > MAX_NAME_BYTES || name.contains(|c: char| c == '/' || c.is_control()) {
            let message = format!("A root's name has at most {MAX_NAME_BYTES} bytes, and no '/'");
            return Err(Error::invalid(message).hint("Give it another with --name"));
        }
        let target = Target::new(source, name, true);
        if self.roots.by_key.lock().contains_key(&target.key) {
            return Err(Error::invalid(format!("The server reads a root named '{name}' itself"))
                .hint("Give this one another name with --name"));
        }
        Ok(target)
    }

    async fn owned(&self, root: &PushedRoot, caller: &Caller) -> Result<Target> {
        let target = self.pushable(root)?;
        if self.store.root_owner(&target.key).await?.is_none() {
            return Err(Error::not_found(format!("No root '{}' has been pushed", target.key))
                .hint("Call BeginPush first"));
        }
        self.check_owner(&target.key, caller).await?;
        Ok(target)
    }

    async fn store_files(
        &self,
        request: PushFilesRequest,
        caller: &Caller,
    ) -> Result<PushFilesResponse> {
        let root = request.root.unwrap_or_default();
        let target = self.owned(&root, caller).await?;
        let key = target.key.clone();
        let (readings, problems) = blocking(move || {
            let (mut readings, mut problems, mut seen) = (vec![], vec![], HashSet::default());
            for mut file in request.files {
                if !seen.insert(file.key.clone()) {
                    return Err(Error::invalid(format!("The key '{}' is given twice", file.key))
                        .hint("Send each file once, with all of its documents"));
                }
                match check_file(&root, &file) {
                    Err(reason) => problems.push(Problem { path: file.key, reason }),
                    Ok(()) => {
                        file.documents.iter_mut().for_each(dossier_sources::redact);
                        readings.push(ReadInput::pushed(&key, file));
                    }
                }
            }
            Ok((readings, problems))
        })
        .await?;

        let (mut batch, mut reply) = (Batch::default(), RefreshResponse::default());
        let mut position = 0;
        for read in readings {
            if !batch.has_room_for(&read) {
                position =
                    std::mem::take(&mut batch).store(&self.store, &target, &mut reply).await?;
            }
            batch.push(read);
        }
        position = position.max(batch.store(&self.store, &target, &mut reply).await?);
        self.index.nudge();
        Ok(PushFilesResponse {
            docs_inserted: reply.docs_inserted,
            docs_deleted: reply.docs_deleted,
            problems: [problems, reply.problems].concat(),
            position,
        })
    }

    async fn remove_unlisted(
        &self,
        request: FinishPushRequest,
        caller: &Caller,
    ) -> Result<FinishPushResponse> {
        let target = self.owned(&request.root.unwrap_or_default(), caller).await?;
        if request.keys.is_empty() {
            return Err(Error::invalid("The push lists no files, so nothing is removed").hint(
                "Check the path and its mount. To empty a root, use `dossier index --remove`",
            ));
        }
        let listed: HashSet<&str> = request.keys.iter().map(String::as_str).collect();
        let known = self.store.inputs(&target.key).await?;
        let gone: Vec<&str> =
            known.keys().map(String::as_str).filter(|key| !listed.contains(key)).collect();
        let keep_documents = self.settings.keep_expired && target.keeps_expired();
        let (docs_deleted, _) =
            remove_inputs(&self.store, &target.key, &gone, keep_documents).await?;
        self.store.record_push(&target.key, listed.len()).await?;
        // Other replicas may have taken the files.
        let position = self.store.head().await?.position;
        self.index.reach(position).await?;
        Ok(FinishPushResponse { docs_deleted, position })
    }
}

/// A file's documents must be ones that this root could have yielded.
fn check_file(PushedRoot { source, name }: &PushedRoot, file: &PushedFile) -> Result<(), String> {
    let is_storable = |text: &str| text.len() <= MAX_KEY_BYTES && !text.contains('\0');
    if file.key.is_empty() || !is_storable(&file.key) || !is_storable(&file.fingerprint) {
        return Err(format!("A key and a fingerprint have 1 to {MAX_KEY_BYTES} bytes, and no NUL"));
    }
    let folder = format!("docs:{}", dossier_sources::docs::path_in(name, ""));
    for document in &file.documents {
        let (id, own) = (&document.doc_id, &document.source);
        let is_of_source = own == source || (source == "conversation" && own == "summary");
        let has_fitting_id = match source.as_str() {
            "docs" => id.starts_with(&folder),
            _ => id.split_once(':').is_none_or(|(lead, _)| lead == own || !is_built_in(lead)),
        };
        if id.is_empty() || !is_of_source || !has_fitting_id {
            return Err(format!("The document '{id}' of the source '{own}' is not of this root"));
        }
        let labels = document.labels.iter().map(|label| label.weight);
        let mut weights = labels.chain(document.parts.iter().map(|part| part.weight));
        if !weights.all(|weight| (0.0..=100.0).contains(&weight)) {
            return Err(format!("The document '{id}' has a weight outside 0 to 100"));
        }
    }
    Ok(())
}
