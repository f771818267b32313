//! What `/metrics` shows Prometheus.

use std::{sync::Arc, time::Duration};

use axum::{Router, routing::get};
use dossier_search::Search;
use http::{StatusCode, header::CONTENT_TYPE};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

const FORMAT: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Metrics {
    calls: Family<[(&'static str, String); 2], Counter>,
    seconds: Family<[(&'static str, String); 1], Histogram>,
    pub connections: Counter,
    pub under_way: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            calls: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 2.0, 17))
            }),
            connections: Counter::default(),
            under_way: Gauge::default(),
        }
    }
}

impl Metrics {
    /// Both names must come from a fixed set, never from the caller.
    pub fn record(&self, method: &str, code: &str, took: Duration) {
        let method = ("method", method.to_owned());
        self.calls.get_or_create(&[method.clone(), ("code", code.to_owned())]).inc();
        self.seconds.get_or_create(&[method]).observe(took.as_secs_f64());
    }

    pub fn routes(self: Arc<Self>, search: Option<Search>) -> Router {
        let scrape = async move || {
            // Counting the backlog passes over every document.
            let text = tokio::task::spawn_blocking(move || self.text(search.as_ref())).await;
            let text = text.ok().flatten().ok_or(StatusCode::INTERNAL_SERVER_ERROR)?;
            Ok::<_, StatusCode>(([(CONTENT_TYPE, FORMAT)], text))
        };
        Router::new().route("/metrics", get(scrape))
    }

    fn text(&self, search: Option<&Search>) -> Option<String> {
        let mut registry = Registry::with_prefix("dossier");
        registry.register("calls", "Calls that have been answered", self.calls.clone());
        registry.register("call_seconds", "The time until a call's answer", self.seconds.clone());
        registry.register("calls_under_way", "Calls not yet answered", self.under_way.clone());
        registry.register(
            "grpc_connections",
            "gRPC connections accepted",
            self.connections.clone(),
        );
        if let Some(load) = search.map(Search::load) {
            let gauges = [
                ("log_lag", "Writes that this replica's searches do not see yet", load.log_lag),
                ("backlog_passages", "Passages that have no vector yet", load.backlog),
                (
                    "qdrant_lag",
                    "Changes and vectors that Qdrant has yet to receive",
                    load.qdrant_lag,
                ),
            ];
            for (name, help, value) in gauges {
                registry.register(name, help, ConstGauge::new(value));
            }
            let help = "Passages that this replica has embedded";
            registry.register("embedded_passages", help, ConstCounter::new(load.embedded));
        }
        let mut text = String::new();
        encode(&mut text, &registry).ok().map(|()| text)
    }
}
