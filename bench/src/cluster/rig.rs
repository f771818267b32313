//! The processes of a cluster, each with its own folder and ports, which it keeps over a restart.

use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use dossier_proto::{
    Connection,
    search::{GetStatusRequest, GetStatusResponse, search_service_client::SearchServiceClient},
};
use serde_json::{Value, json};
use sqlx::{Connection as _, PgConnection};
use tempfile::TempDir;

use crate::instance::Process;

const TOKEN: &str = "a-token-for-the-benchmark";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Rig {
    binary: PathBuf,
    pub postgres: Node,
    pub qdrant: Option<Node>,
    folder: TempDir,
}

pub struct Node {
    pub folder: PathBuf,
    pub address: Address,
    command: Command,
    child: Option<Child>,
    /// The signal that ends it with no warning to its clients.
    fatal_signal: &'static str,
}

#[derive(Clone, Copy)]
pub struct Address {
    /// gRPC, or PostgreSQL's own.
    pub main: u16,
    http: u16,
}

impl Rig {
    pub async fn start(binary: &Path, qdrant: Option<&Path>) -> Result<Self> {
        let folder = TempDir::new()?;
        let postgres = postgres(folder.path())?;
        let qdrant = qdrant.map(|binary| self::qdrant(binary, folder.path())).transpose()?;
        let mut rig = Self { binary: binary.to_owned(), postgres, qdrant, folder };
        for node in rig.qdrant.iter_mut().chain([&mut rig.postgres]) {
            node.start()?;
            let port = node.address.main;
            until("a server's start", async || TcpStream::connect(("127.0.0.1", port)).is_ok())
                .await?;
        }
        until("PostgreSQL's start", async || rig.sql().await.is_ok()).await?;
        Ok(rig)
    }

    pub async fn sql(&self) -> Result<PgConnection> {
        Ok(PgConnection::connect(&self.database_url()).await?)
    }

    fn database_url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.postgres.address.main)
    }

    /// Processes of one role, not yet started.
    pub fn nodes(&self, role: &str, count: usize) -> Result<Vec<Node>> {
        let node = |_| {
            let address = Address::free()?;
            let folder = self.folder.path().join(format!("{role}-{}", address.main));
            let mut command = Command::new(&self.binary);
            command.args(["serve", "--roles", role, "--log-format", "json", "--token", TOKEN]);
            command.args(["--grpc-addr", &format!("127.0.0.1:{}", address.main)]);
            command.args(["--http-addr", &format!("127.0.0.1:{}", address.http)]);
            command.args(["--database-url", &self.database_url(), "--data-dir"]).arg(&folder);
            if let Some(qdrant) = &self.qdrant {
                command
                    .args(["--qdrant-url", &format!("http://127.0.0.1:{}", qdrant.address.main)]);
            }
            Ok(Node { folder, address, command, child: None, fatal_signal: "KILL" })
        };
        (0..count).map(node).collect()
    }
}

/// Gives each of `clients` the addresses of the servers of one role.
pub fn connect(clients: &mut [Node], role: &str, servers: &[Node]) {
    let list = Vec::from_iter(servers.iter().map(|it| format!("127.0.0.1:{}", it.address.main)));
    for client in clients {
        client.command.args([format!("--{role}-url"), list.join(",")]);
    }
}

fn postgres(parent: &Path) -> Result<Node> {
    let found = Command::new("pg_config").arg("--bindir").output().context("no pg_config")?;
    let programs = PathBuf::from(String::from_utf8(found.stdout)?.trim());
    let (folder, address) = (parent.join("postgres"), Address::free()?);
    let is_root = parent.metadata()?.uid() == 0;
    if is_root {
        std::os::unix::fs::chown(parent, Some(NOBODY), Some(NOBODY))?;
    }
    let command = |program: &str| {
        let mut command = Command::new(programs.join(program));
        command.current_dir(parent).arg("-D").arg(&folder);
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    let made = command("initdb").args(["-U", "postgres", "-A", "trust"]).output()?;
    ensure!(made.status.success(), "initdb: {}", String::from_utf8_lossy(&made.stderr));
    let mut command = command("postgres");
    command.args(["-h", "127.0.0.1", "-k", "", "-p", &address.main.to_string()]);
    // An immediate stop: no checkpoint, so the next start recovers as after a crash.
    Ok(Node { folder, address, command, child: None, fatal_signal: "QUIT" })
}

fn qdrant(binary: &Path, parent: &Path) -> Result<Node> {
    let (folder, address) = (parent.join("qdrant"), Address::free()?);
    fs::create_dir(&folder)?;
    let mut command = Command::new(binary.canonicalize()?);
    command.current_dir(&folder).arg("--disable-telemetry");
    command.env("QDRANT__SERVICE__HOST", "127.0.0.1");
    command.env("QDRANT__SERVICE__GRPC_PORT", address.main.to_string());
    command.env("QDRANT__SERVICE__HTTP_PORT", address.http.to_string());
    Ok(Node { folder, address, command, child: None, fatal_signal: "KILL" })
}

impl Node {
    pub fn start(&mut self) -> Result<()> {
        let log =
            File::options().create(true).append(true).open(self.folder.with_extension("log"))?;
        self.child = Some(self.command.stdout(log.try_clone()?).stderr(log).spawn()?);
        Ok(())
    }

    /// Starts a Dossier process, and returns the seconds until it is ready.
    pub async fn start_ready(&mut self) -> Result<f64> {
        let (began, address) = (Instant::now(), self.address);
        self.start()?;
        let ready = until("readiness", async || address.page("readyz").await.is_ok()).await;
        ready.with_context(|| {
            fs::read_to_string(self.folder.with_extension("log")).unwrap_or_default()
        })?;
        Ok(began.elapsed().as_secs_f64())
    }

    pub fn kill(&mut self) -> Result<()> {
        self.end_by(self.fatal_signal)
    }

    pub fn end_by(&mut self, signal: &str) -> Result<()> {
        if let Some(mut child) = self.child.take() {
            Command::new("kill").args(["-s", signal, &child.id().to_string()]).status()?;
            tokio::task::block_in_place(|| child.wait())?;
        }
        Ok(())
    }

    pub fn process(&self) -> Result<Process> {
        Ok(Process(self.child.as_ref().context("it is not running")?.id()))
    }

    /// With that of its running children, which do PostgreSQL's work.
    pub fn cpu_time(&self) -> Result<Duration> {
        let Process(pid) = self.process()?;
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))?;
        let pids = children.split_whitespace().filter_map(|it| it.parse().ok()).chain([pid]);
        Ok(pids.filter_map(|pid| Process(pid).cpu_time().ok()).sum())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

impl Address {
    fn free() -> Result<Self> {
        let listeners = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        Ok(Self {
            main: listeners[0].local_addr()?.port(),
            http: listeners[1].local_addr()?.port(),
        })
    }

    pub fn search(self) -> Result<SearchServiceClient<Connection>> {
        let connection = Connection::lazy(&format!("127.0.0.1:{}", self.main), TOKEN);
        Ok(SearchServiceClient::new(connection.map_err(|error| anyhow!("{error}"))?))
    }

    /// Returns the status once search by meaning sees all that has been written.
    pub async fn settled(self) -> Result<GetStatusResponse> {
        let mut status = GetStatusResponse::default();
        let mut search = self.search()?;
        until("the end of the backlog", async || {
            let Ok(reply) = search.get_status(GetStatusRequest {}).await else { return false };
            status = reply.into_inner();
            tokio::time::sleep(Duration::from_millis(200)).await;
            status.sources.values().all(|source| source.backlog == 0)
                && status.qdrant.as_ref().is_none_or(|it| it.lag == 0 && it.error.is_empty())
        })
        .await?;
        Ok(status)
    }

    pub async fn page(self, path: &str) -> Result<String> {
        let request = http().get(format!("http://127.0.0.1:{}/{path}", self.http));
        Ok(request.bearer_auth(TOKEN).send().await?.error_for_status()?.text().await?)
    }

    /// The result of an MCP tool. The error is a `reqwest::Error` if the bridge gave no answer.
    pub async fn tool(self, name: &str, arguments: &Value) -> Result<Value> {
        let parameters = json!({"name": name, "arguments": arguments});
        let request = (http().post(format!("http://127.0.0.1:{}/mcp", self.http)))
            .bearer_auth(TOKEN)
            .header("accept", "application/json, text/event-stream")
            .json(
                &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}),
            );
        let mut reply: Value = request.send().await?.json().await?;
        let result = reply["result"]["structuredContent"].take();
        ensure!(!result.is_null(), "{name}: {reply}");
        Ok(result)
    }
}

fn http() -> &'static reqwest::Client {
    static CLIENT: std::sync::LazyLock<reqwest::Client> =
        std::sync::LazyLock::new(reqwest::Client::new);
    &CLIENT
}

async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) -> Result<()> {
    let began = Instant::now();
    while !holds().await {
        if began.elapsed() > Duration::from_secs(600) {
            bail!("gave up waiting for {what}");
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}
