//! Counters and gauges in Prometheus's text format.

use std::time::Duration;

use axum::http::Method;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::library::Status;
use crate::memory::Memory;

/// Labels come from fixed sets, never from what a caller sent, so their number is bounded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Labels {
    route: String,
    method: &'static str,
    status: u16,
}

pub struct Metrics {
    requests: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        let durations =
            Family::new_with_constructor((|| Histogram::new(exponential_buckets(0.0001, 3.0, 12))) as fn() -> _);
        Self { requests: Family::default(), durations }
    }
}

impl Metrics {
    pub fn observe(&self, route: Option<&str>, method: &Method, status: u16, elapsed: Duration) {
        let method = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"].into_iter().find(|&known| method == known);
        let labels = Labels { route: route.unwrap_or("other").to_owned(), method: method.unwrap_or("other"), status };
        self.requests.get_or_create(&labels).inc();
        self.durations.get_or_create(&labels).observe(elapsed.as_secs_f64());
    }
}

/// A collection's gauges, and those of the server if they are given.
pub fn render(status: &Status, server: Option<(&Metrics, &Memory)>) -> String {
    let mut registry = Registry::with_prefix("lookalike");
    let summary = status.catalog.summary();
    let pending = ConstGauge::new(status.pending() as i64);
    registry.register("images", "Images in the library", ConstGauge::new(summary.images as i64));
    registry.register("pending", "Background work that may change rankings or copies", pending);
    registry.register("table_bytes", "Memory of the search table", ConstGauge::new(summary.bytes as i64));
    if let Some((metrics, memory)) = server {
        let lent = memory.transit.lent() + memory.requests.lent() + memory.work.lent();
        registry.register("lent_bytes", "Memory that requests and decoding hold", ConstGauge::new(lent as i64));
        registry.register("requests", "Requests answered", metrics.requests.clone());
        registry.register("request_duration_seconds", "Time until the answer began", metrics.durations.clone());
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any text");
    text
}
