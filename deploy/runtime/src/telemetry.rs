//! Traces and metrics over OTLP, if the `OTEL_*` variables ask for them. Names and values are ours, or a vault's name
//! from the config: nothing that a caller sent goes in.

use std::collections::HashMap;
use std::env;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use opentelemetry::metrics::{Counter, Histogram, Meter};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use tonic::transport::ClientTlsConfig;

pub const TRACEPARENT: &str = "traceparent";
/// One for each kind of export.
pub const THREADS: usize = 2;
const FLUSH_TIME: Duration = Duration::from_millis(500);
const SECONDS: [f64; 12] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];

static TRACES: OnceLock<(SdkTracer, SdkTracerProvider)> = OnceLock::new();
static METRICS: OnceLock<SdkMeterProvider> = OnceLock::new();

/// A fault here never stops the service.
pub fn start(service: &'static str) {
    if let Err(error) = try_start(service) {
        tracing::error!("telemetry is off: {error:#}");
    }
}

fn try_start(service: &'static str) -> Result<()> {
    let mut resource = Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    if variable("OTEL_SERVICE_NAME").is_none()
        && !variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|it| it.contains("service.name="))
    {
        resource = resource.with_service_name(service);
    }
    let resource = resource.build();
    if let Some(endpoint) = endpoint("TRACES")? {
        let exporter = secured(SpanExporter::builder().with_tonic(), &endpoint).build()?;
        let provider =
            SdkTracerProvider::builder().with_resource(resource.clone()).with_batch_exporter(exporter).build();
        TRACES.get_or_init(|| (provider.tracer("vaultgate"), provider));
    }
    if let Some(endpoint) = endpoint("METRICS")? {
        let exporter = secured(MetricExporter::builder().with_tonic(), &endpoint).build()?;
        let provider = SdkMeterProvider::builder().with_resource(resource).with_periodic_exporter(exporter).build();
        global::set_meter_provider(METRICS.get_or_init(|| provider).clone());
    }
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// `None` if this signal is off.
fn endpoint(signal: &str) -> Result<Option<String>> {
    let setting = |key: &str| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{key}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{key}")))
    };
    let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|it| it == "true")
        || variable(&format!("OTEL_{signal}_EXPORTER")).is_some_and(|it| it != "otlp");
    let endpoint = setting("ENDPOINT").filter(|_| !is_off);
    ensure!(
        endpoint.is_none() || setting("PROTOCOL").is_none_or(|protocol| protocol == "grpc"),
        "OTEL_EXPORTER_OTLP_PROTOCOL must be grpc. A collector takes that on port 4317"
    );
    Ok(endpoint)
}

fn secured<Builder: WithTonicConfig>(builder: Builder, endpoint: &str) -> Builder {
    if endpoint.starts_with("https:") {
        builder.with_tls_config(ClientTlsConfig::new().with_native_roots())
    } else {
        builder
    }
}

/// Sends what is left, without waiting long for a collector that is down.
pub async fn stop() {
    if TRACES.get().is_some() || METRICS.get().is_some() {
        let flush =
            || (TRACES.get().map(|(_, provider)| provider.shutdown()), METRICS.get().map(SdkMeterProvider::shutdown));
        let _ = tokio::time::timeout(FLUSH_TIME, tokio::task::spawn_blocking(flush)).await;
    }
}

/// It ends when it is dropped. With traces off, it is empty and costs nothing.
pub struct Span(Option<Context>);

impl Span {
    /// For a call that has come in. `parent` is a W3C `traceparent`, or empty.
    pub fn server(name: &'static str, parent: &str) -> Self {
        Self::start(name, parent, SpanKind::Server)
    }

    pub fn internal(name: &'static str, parent: &str) -> Self {
        Self::start(name, parent, SpanKind::Internal)
    }

    fn start(name: &'static str, parent: &str, kind: SpanKind) -> Self {
        Self(TRACES.get().map(|(tracer, _)| {
            let parent =
                TraceContextPropagator::new().extract(&HashMap::from([(TRACEPARENT.to_owned(), parent.to_owned())]));
            parent.with_span(tracer.span_builder(name).with_kind(kind).start_with_context(tracer, &parent))
        }))
    }

    /// What its children take as their parent.
    pub fn traceparent(&self) -> String {
        let mut headers: HashMap<String, String> = HashMap::new();
        self.0.iter().for_each(|context| TraceContextPropagator::new().inject_context(context, &mut headers));
        headers.remove(TRACEPARENT).unwrap_or_default()
    }

    /// Only a code: an error's message may quote a note.
    pub fn end(self, error: Option<&'static str>) {
        self.0.iter().zip(error).for_each(|(context, code)| context.span().set_status(Status::error(code)));
    }
}

fn meter() -> Meter {
    global::meter("vaultgate")
}

pub fn count_call(tool: &'static str, started: Instant, error: Option<&'static str>) {
    static CALLS: LazyLock<Counter<u64>> = LazyLock::new(|| meter().u64_counter("vaultgate.tool.calls").build());
    static ERRORS: LazyLock<Counter<u64>> = LazyLock::new(|| meter().u64_counter("vaultgate.tool.errors").build());
    static DURATION: LazyLock<Histogram<f64>> = LazyLock::new(|| {
        meter().f64_histogram("vaultgate.tool.duration").with_unit("s").with_boundaries(SECONDS.into()).build()
    });
    let tool = [KeyValue::new("tool", tool)];
    CALLS.add(1, &tool);
    DURATION.record(started.elapsed().as_secs_f64(), &tool);
    error.into_iter().for_each(|code| ERRORS.add(1, &[tool[0].clone(), KeyValue::new("error.type", code)]));
}

pub fn count_refused_login() {
    static REFUSED: LazyLock<Counter<u64>> = LazyLock::new(|| meter().u64_counter("vaultgate.logins.refused").build());
    REFUSED.add(1, &[]);
}

/// `read` is called at each export.
pub fn gauge(
    name: &'static str,
    unit: &'static str,
    vault: Option<&str>,
    read: impl Fn() -> u64 + Send + Sync + 'static,
) {
    let labels: Vec<KeyValue> = vault.map(|vault| KeyValue::new("vault", vault.to_owned())).into_iter().collect();
    meter()
        .u64_observable_gauge(name)
        .with_unit(unit)
        .with_callback(move |observer| observer.observe(read(), &labels))
        .build();
}
