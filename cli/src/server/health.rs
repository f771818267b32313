//! What a server says of itself: whether it is ready, and which services it has.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{Router, routing::get};
use dossier_proto::{DESCRIPTORS, Result};
use dossier_search::Search;
use http::StatusCode;
use tonic::service::Routes;
use tonic_health::{
    ServingStatus,
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};

use super::Role;

pub struct Health {
    services: Vec<String>,
    reporter: HealthReporter,
    is_ready: AtomicBool,
    is_catching_up: AtomicBool,
}

impl Health {
    /// Not ready until it is told so.
    pub async fn new(roles: &[Role], is_catching_up: bool) -> Arc<Self> {
        let packages = [(Role::Report, "dossier.report.v1"), (Role::Search, "dossier.search.v1")];
        let is_served =
            |package: &str| packages.iter().any(|it| it.1 == package && roles.contains(&it.0));
        let services =
            dossier_proto::json::pool().services().filter(|it| is_served(it.package_name()));
        let health = Self {
            services: services.map(|service| service.full_name().to_owned()).collect(),
            reporter: HealthReporter::new(),
            is_ready: false.into(),
            is_catching_up: is_catching_up.into(),
        };
        health.set_ready(false).await;
        health.into()
    }

    /// Whether searches are better sent to another replica.
    pub fn is_catching_up(&self) -> bool {
        self.is_catching_up.load(Ordering::Relaxed)
    }

    pub async fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Ordering::Relaxed);
        let status = if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing };
        for name in self.services.iter().map(String::as_str).chain([""]) {
            self.reporter.set_service_status(name, status).await;
        }
    }

    /// Turns ready once this replica answers as the others do.
    pub async fn await_replica(self: Arc<Self>, search: Search) {
        search.indexed().await;
        self.is_catching_up.store(false, Ordering::Relaxed);
        search.model_decided().await;
        self.set_ready(true).await;
    }

    /// Liveness depends on nothing, so that an outage of the database restarts no process.
    pub fn http_routes(self: Arc<Self>) -> Router {
        let readiness = async move || match self.is_ready.load(Ordering::Relaxed) {
            true => (StatusCode::OK, "ok"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "not ready"),
        };
        Router::new().route("/healthz", get("ok")).route("/readyz", get(readiness))
    }

    /// Adds health checks and reflection.
    pub fn describe(&self, routes: Routes) -> Result<Routes> {
        let reflection = || {
            let builder = tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
                .with_service_name("grpc.health.v1.Health");
            self.services.iter().fold(builder, |builder, name| builder.with_service_name(name))
        };
        Ok(routes
            .add_service(HealthServer::new(HealthService::from_health_reporter(
                self.reporter.clone(),
            )))
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?))
    }
}
