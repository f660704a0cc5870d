//! The gRPC contract between vaultgate's gateway and its vault service. `vault.proto` is the place to start.

mod caller;
mod error;
mod json;

pub use error::{Error, Result, fault_of};

#[allow(clippy::large_enum_variant, reason = "generated code")]
mod generated {
    tonic::include_proto!("vaultgate.v1");
}
pub use generated::*;

/// The largest request: the gateway's 10 MiB body limit, with room to spare.
pub const MAX_REQUEST_BYTES: usize = 16 << 20;

/// No list that a tool returns is longer than this, in UTF-16 code units.
pub const MAX_LIST_CHARS: usize = 45_000;
