//! The errors of RFC 6749, 7591 and 8707.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    InvalidRequest,
    InvalidClient,
    InvalidGrant,
    InvalidTarget,
    InvalidRedirectUri,
    InvalidClientMetadata,
    UnsupportedGrantType,
    UnsupportedResponseType,
    AccessDenied,
    ServerError,
}

/// The description never repeats what the client sent.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Error {
    #[serde(rename = "error", serialize_with = "by_name")]
    pub code: Code,
    #[serde(rename = "error_description")]
    pub description: String,
}

impl Code {
    pub fn because(self, description: impl Into<String>) -> Error {
        Error { code: self, description: description.into() }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidRequest => "invalid_request",
            Self::InvalidClient => "invalid_client",
            Self::InvalidGrant => "invalid_grant",
            Self::InvalidTarget => "invalid_target",
            Self::InvalidRedirectUri => "invalid_redirect_uri",
            Self::InvalidClientMetadata => "invalid_client_metadata",
            Self::UnsupportedGrantType => "unsupported_grant_type",
            Self::UnsupportedResponseType => "unsupported_response_type",
            Self::AccessDenied => "access_denied",
            Self::ServerError => "server_error",
        }
    }
}

fn by_name<S: serde::Serializer>(code: &Code, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(code.name())
}

/// The store failed. The client must not take that for a dead token.
impl From<anyhow::Error> for Error {
    fn from(cause: anyhow::Error) -> Self {
        tracing::error!("the accounts cannot be used: {cause:#}");
        Code::ServerError.because("the server cannot use its accounts; its log has the cause")
    }
}
