//! The one place where roles are wired: services, listeners, and the layers around them.

mod layers;
mod lifetime;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, routing::get, serve::ListenerExt};
use clap::ValueEnum;
use dossier_mcp::Options;
use dossier_proto::{
    DESCRIPTORS, Error, MAX_MESSAGE_BYTES, Result,
    report::report_service_server::ReportServiceServer,
    search::{
        navigation_service_server::NavigationServiceServer,
        search_service_server::SearchServiceServer,
    },
    server::daemon_service_server::DaemonServiceServer,
};
use dossier_reports::Reports;
use dossier_search::{Search, Settings};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tonic::{service::Routes, transport::server::TcpIncoming};
use tonic_health::ServingStatus;

use self::{layers::Gate, lifetime::StopSwitch};
use crate::{
    client::Client,
    config::Config,
    daemon::{self, Record, Tenure},
};

const DEFAULT_GRPC_ADDR: &str = "127.0.0.1:7410";
const DEFAULT_HTTP_ADDR: &str = "127.0.0.1:7411";
/// How long calls under way may take to finish once the server is told to stop.
const DRAIN: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Role {
    Report,
    Search,
    Bridge,
}

pub struct Server {
    pub grpc_addr: Option<SocketAddr>,
    pub http_addr: Option<SocketAddr>,
    /// Reaches the services that run here through this server's own port.
    pub client: Client,
    search: Option<Search>,
    gate: Arc<Gate>,
    tenure: Option<Tenure>,
    is_daemon: bool,
    listeners: JoinSet<Result<()>>,
    stop: CancellationToken,
}

impl Server {
    /// Returns once calls are being accepted.
    pub async fn start(client: &Client, roles: &[Role], is_daemon: bool) -> Result<Self> {
        let (config, data_dir) = (&client.config, &client.data_dir);
        let has = |role| roles.contains(&role);
        let stop = CancellationToken::new();
        lifetime::stop_on_signals(&stop)?;
        if has(Role::Report) || has(Role::Search) {
            data_dir.create()?;
        }
        let mut tenure = match is_daemon {
            true => Some(Tenure::take(data_dir).await?),
            false if has(Role::Report) && has(Role::Search) => {
                Some(Tenure::take_over(data_dir).await?)
            }
            false => None,
        };
        let needs_grpc = has(Role::Report) || has(Role::Search);
        let grpc =
            listen(config.grpc_addr, needs_grpc.then_some(DEFAULT_GRPC_ADDR), "grpc", config)
                .await?;
        let http = listen(
            config.http_addr,
            has(Role::Bridge).then_some(DEFAULT_HTTP_ADDR),
            "http",
            config,
        )
        .await?;
        let [grpc_addr, http_addr] =
            [&grpc, &http].map(|it| it.as_ref().and_then(|it| it.local_addr().ok()));

        let mut own = Config::clone(config);
        let own_url = grpc_addr.map(|address| reachable(address).to_string());
        let mut routes = Routes::builder();
        let mut search = None;
        if has(Role::Report) {
            let reports = Reports::open(&client.database()?).await?;
            routes.add_service(
                ReportServiceServer::new(reports).max_decoding_message_size(MAX_MESSAGE_BYTES),
            );
            own.report_url = own_url.clone();
        }
        if has(Role::Search) {
            let service = search.insert(Search::open(search_settings(client)?).await?);
            routes.add_service(
                SearchServiceServer::new(service.clone())
                    .max_decoding_message_size(MAX_MESSAGE_BYTES),
            );
            routes.add_service(
                NavigationServiceServer::new(service.clone())
                    .max_decoding_message_size(MAX_MESSAGE_BYTES),
            );
            own.search_url = own_url;
        }
        if tenure.is_some() {
            routes.add_service(DaemonServiceServer::new(StopSwitch(stop.clone())));
        }

        let client = Client::with_config(data_dir.clone(), own, client.terminal);
        let (token, mut listeners) = (client.token()?, JoinSet::new());
        let gate = Arc::new(Gate::new(&token));
        if let Some(listener) = grpc {
            let routes =
                layers::wrap(describe(routes.routes(), roles).await?.into_axum_router(), &gate);
            listeners.spawn(serve_grpc(listener, routes, stop.clone()));
        }
        if let Some(listener) = http {
            let mut routes = Router::new().route("/healthz", get("ok")).route("/readyz", get("ok"));
            if has(Role::Bridge) {
                let is_loopback = listener.local_addr()?.ip().is_loopback();
                routes = routes.merge(client.bridge(Options::default()).router(is_loopback));
            }
            listeners.spawn(serve_http(listener, layers::wrap(routes, &gate), stop.clone()));
        }
        if let Some((tenure, grpc_addr)) = tenure.as_mut().zip(grpc_addr) {
            tenure.publish(&Record {
                pid: std::process::id(),
                grpc_addr: reachable(grpc_addr),
                http_addr: http_addr.map(reachable),
                token,
                version: daemon::version(),
                is_foreground: !is_daemon,
                model: config.model().to_owned(),
                database: client.database()?.to_string(),
            })?;
        }
        Ok(Self { grpc_addr, http_addr, client, search, gate, tenure, is_daemon, listeners, stop })
    }

    /// Serves until told to stop or, for a daemon, until nobody needs it. Then drains.
    pub async fn run(mut self, meanwhile: impl Future<Output = Result<()>>) -> Result<()> {
        let meanwhile = async {
            meanwhile.await?;
            match self.search.as_ref().filter(|_| self.is_daemon) {
                Some(search) => lifetime::until_unneeded(&self.client, search, &self.gate).await,
                None => std::future::pending().await,
            }
        };
        let outcome = tokio::select! {
            () = self.stop.cancelled() => Ok(()),
            Some(ended) = self.listeners.join_next() => ended?,
            outcome = meanwhile => outcome,
        };
        self.tenure.iter().for_each(Tenure::withdraw);
        self.stop.cancel();
        let _ = tokio::time::timeout(DRAIN, self.listeners.join_all()).await;
        if let Some(search) = self.search {
            let _ = tokio::time::timeout(DRAIN, search.close()).await;
        }
        // The lock must outlast every thread that could still write, so it goes with the process.
        std::mem::forget(self.tenure);
        outcome
    }
}

fn search_settings(client: &Client) -> Result<Settings> {
    let (config, data_dir) = (&client.config, client.data_dir.clone());
    Ok(Settings {
        database: client.database()?,
        index_folder: data_dir.file("index"),
        model: config.model().to_owned(),
        recency: config.recency,
        keep_expired: config.keep_expired_transcripts,
        roots: Box::new(move || Ok(Config::read(&data_dir)?.roots)),
    })
}

/// Listens on the address that was asked for, else on the default if a role needs one.
async fn listen(
    asked: Option<SocketAddr>,
    default: Option<&str>,
    protocol: &str,
    config: &Config,
) -> Result<Option<TcpListener>> {
    let Some(address) = asked.or(default.map(str::parse).transpose()?) else { return Ok(None) };
    if !address.ip().is_loopback() && config.token.is_none() {
        return Err(Error::invalid(format!("Refusing to listen on {address} without credentials"))
            .hint("Set DOSSIER_TOKEN, or use a loopback address"));
    }
    let listener = TcpListener::bind(address).await.map_err(|error| {
        Error::failed(format!("Cannot listen on {address}: {error}")).hint(format!(
            "Choose another address with --{protocol}-addr; port 0 takes any free one"
        ))
    })?;
    Ok(Some(listener))
}

/// The address at which this machine reaches a listener.
fn reachable(address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => address,
        SocketAddr::V4(_) => (std::net::Ipv4Addr::LOCALHOST, address.port()).into(),
        SocketAddr::V6(_) => (std::net::Ipv6Addr::LOCALHOST, address.port()).into(),
    }
}

/// Adds health checks and reflection for the services of these roles.
async fn describe(routes: Routes, roles: &[Role]) -> Result<Routes> {
    let packages = [(Role::Report, "dossier.report.v1"), (Role::Search, "dossier.search.v1")];
    let is_served =
        |package: &str| packages.iter().any(|it| it.1 == package && roles.contains(&it.0));
    let services = dossier_proto::json::pool().services().filter(|it| is_served(it.package_name()));
    let names: Vec<String> = services.map(|service| service.full_name().to_owned()).collect();

    let (reporter, health) = tonic_health::server::health_reporter();
    for name in &names {
        reporter.set_service_status(name, ServingStatus::Serving).await;
    }
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .with_service_name("grpc.health.v1.Health");
        names.iter().fold(builder, |builder, name| builder.with_service_name(name))
    };
    Ok(routes
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?))
}

async fn serve_grpc(listener: TcpListener, routes: Router, stop: CancellationToken) -> Result<()> {
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    let server = tonic::transport::Server::builder().add_routes(routes.into());
    Ok(server.serve_with_incoming_shutdown(incoming, stop.cancelled_owned()).await?)
}

async fn serve_http(listener: TcpListener, routes: Router, stop: CancellationToken) -> Result<()> {
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, routes).with_graceful_shutdown(stop.cancelled_owned()).await?)
}
