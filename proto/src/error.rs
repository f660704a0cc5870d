//! The one error type of a call, and its form as a gRPC status.

use std::fmt;

use prost::Message;
use tonic::{Code, Status};

use crate::{ErrorCode, Failure};

pub type Result<T> = std::result::Result<T, Error>;

/// A status travels in HTTP/2 headers, percent-encoded, and peers refuse headers over 16 KiB.
const MAX_MESSAGE_BYTES: usize = 4000;

/// A failed call. An agent reads the message, so it says what to send instead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        let mut message = message.into();
        if message.len() > MAX_MESSAGE_BYTES {
            // The advice is at the end, so the middle goes.
            let start = message.floor_char_boundary(MAX_MESSAGE_BYTES / 2);
            let end = message.ceil_char_boundary(message.len() - MAX_MESSAGE_BYTES / 4);
            message.replace_range(start..end, " … ");
        }
        Self { code, message }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Invalid, message)
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(ErrorCode::Internal, format!("Internal error: {cause}"))
    }

    pub fn read_only() -> Self {
        Self::new(ErrorCode::ReadOnly, "This account is read-only")
    }

    pub fn vault_required() -> Self {
        Self::new(ErrorCode::VaultRequired, "vault is required.")
    }

    pub fn unknown_vault(name: &str, available: &[&str]) -> Self {
        let available = if available.is_empty() { "none".into() } else { available.join(", ") };
        Self::new(ErrorCode::NotFound, format!("Unknown vault: {name}. Available vaults: {available}."))
    }

    /// The error that the vault service sent, or `None` if the status comes from the link itself.
    pub fn from_status(status: &Status) -> Option<Self> {
        let code = Failure::decode(status.details()).ok()?.code?;
        Some(Self::new(code.try_into().unwrap_or_default(), status.message()))
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = match error.code {
            ErrorCode::Internal => Code::Internal,
            ErrorCode::Invalid | ErrorCode::VaultRequired => Code::InvalidArgument,
            ErrorCode::NotFound => Code::NotFound,
            ErrorCode::AlreadyExists => Code::AlreadyExists,
            ErrorCode::Conflict => Code::FailedPrecondition,
            ErrorCode::TooLarge => Code::OutOfRange,
            ErrorCode::Denied | ErrorCode::ReadOnly => Code::PermissionDenied,
            ErrorCode::Unavailable => Code::Unavailable,
        };
        Status::with_details(code, error.message, Failure { code: Some(error.code.into()) }.encode_to_vec().into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The name of an error's code, which unlike its message holds nothing of a vault.
pub fn fault_of<T>(outcome: &Result<T>) -> Option<&'static str> {
    outcome.as_ref().err().map(|error| error.code.as_str_name().trim_start_matches("ERROR_CODE_"))
}
