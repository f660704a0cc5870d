//! The standard gRPC health service. The server as a whole is serving while it answers, and the vault service once a
//! vault is indexed.

use futures_util::stream::Empty;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_server::Health;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};
use vaultgate_proto::vault_service_server::SERVICE_NAME;

use super::{Answer, Service};

#[tonic::async_trait]
impl Health for Service {
    async fn check(&self, request: Request<HealthCheckRequest>) -> Answer<HealthCheckResponse> {
        let status = match request.get_ref().service.as_str() {
            SERVICE_NAME if !self.vaults.any_is_ready() => ServingStatus::NotServing,
            SERVICE_NAME | "" => ServingStatus::Serving,
            _ => return Err(Status::not_found("unknown service")),
        };
        Ok(Response::new(HealthCheckResponse { status: status.into() }))
    }

    type WatchStream = Empty<Result<HealthCheckResponse, Status>>;

    /// The protocol allows this answer, and tells clients to do without.
    async fn watch(&self, _: Request<HealthCheckRequest>) -> Answer<Self::WatchStream> {
        Err(Status::unimplemented("use Check"))
    }
}
