//! Real OTLP, to a collector of the test's own.

use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::json;
use tonic::{Request, Response, Status};

use crate::support::{App, Home, eventually, free_port};

#[derive(Clone, Default)]
struct Collector {
    /// Each with its resource, as text.
    spans: Arc<Mutex<Vec<(String, Span)>>>,
    metrics: Arc<Mutex<String>>,
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for batch in request.into_inner().resource_spans {
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            self.spans.lock().unwrap().extend(spans.map(|span| (format!("{:?}", batch.resource), span)));
        }
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Collector {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        *self.metrics.lock().unwrap() += &format!("{:?}", request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

fn exporting_to(home: Home, endpoint: String) -> App {
    let often = home
        .with_variable("OTEL_BSP_SCHEDULE_DELAY", "50".into())
        .with_variable("OTEL_METRIC_EXPORT_INTERVAL", "100".into());
    often.configure(json!({})).with_variable("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint).up()
}

#[test]
fn one_trace_runs_from_the_client_to_the_commit() {
    let (home, collector) = (Home::new(&[]), Collector::default());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(async { tokio::net::UnixListener::bind(home.path("otlp")).unwrap() });
    let incoming = tonic::codegen::tokio_stream::wrappers::UnixListenerStream::new(listener);
    let server = tonic::transport::Server::builder()
        .add_service(TraceServiceServer::new(collector.clone()))
        .add_service(MetricsServiceServer::new(collector.clone()));
    std::thread::spawn(move || runtime.block_on(server.serve_with_incoming(incoming)));
    let endpoint = format!("unix://{}", home.path("otlp").display());
    let app = exporting_to(home, endpoint);

    let (trace, parent) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    let create = json!({"name": "create-note", "arguments": {"filename": "qqname", "content": "qqtext"}});
    app.client
        .post("tools/call", create)
        .header("traceparent", format!("00-{trace}-{parent}-01"))
        .send()
        .unwrap()
        .text()
        .unwrap();
    app.ok("search-notes", json!({"query": "qqtext"}));
    app.refused("read-note", json!({"filename": "qqmissing"}));
    app.refused("qqtool", json!({}));

    eventually(|| collector.spans.lock().unwrap().len() == 7);
    let (spans, mut parent) = (collector.spans.lock().unwrap().clone(), hex::decode(parent).unwrap());
    for (service, name) in
        [("vaultgate-gateway", "create-note"), ("vaultgate-vault", "write"), ("vaultgate-vault", "commit")]
    {
        let (resource, span) = spans.iter().find(|(_, span)| span.parent_span_id == parent).unwrap();
        assert!(
            resource.contains(service) && span.name == name && hex::encode(&span.trace_id) == trace,
            "{resource} {span:?}"
        );
        parent.clone_from(&span.span_id);
    }
    for name in ["tool.calls", "tool.errors", "tool.duration", "sessions", "index.files", "index.lag"] {
        eventually(|| collector.metrics.lock().unwrap().contains(&format!("\"vaultgate.{name}\"")));
    }
    assert!(!format!("{spans:?}{}", collector.metrics.lock().unwrap()).contains("qq"));
}

#[test]
fn a_dead_collector_fails_no_call_and_no_shutdown() {
    let mut app = exporting_to(Home::new(&[]), format!("http://127.0.0.1:{}", free_port()));
    (0..100).for_each(|number| drop(app.ok("create-note", json!({"filename": number.to_string()}))));
    app.process.signal(rustix::process::Signal::TERM);
    assert!(app.process.wait().success() && !app.process.output().contains("ERROR"), "{}", app.process.output());
}
