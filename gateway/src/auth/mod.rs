//! Who is calling. Every mode ends in one [`Identity`].

pub mod open;
pub mod token;

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use vaultgate_proto::Role;
use vaultgate_runtime::config::{AuthMode, Config};

use crate::http::header;
use crate::{App, audit};

/// The one user of mode `token`.
const OWNER: &str = "owner";

#[derive(Clone)]
pub struct Identity {
    /// Empty in mode `open`.
    pub user: String,
    pub role: Role,
}

pub struct Auth {
    token: Option<token::Token>,
    /// The most that anyone may do.
    role: Role,
}

enum Refusal {
    NoToken,
    BadToken,
}

impl Auth {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let token = match config.gateway.auth {
            AuthMode::Token => Some(token::Token::load_or_create(config)?),
            AuthMode::Open => {
                tracing::warn!(
                    "auth.mode is open: anyone who can reach this port can use every vault. Keep it private"
                );
                None
            }
        };
        Ok(Self { token, role: if config.read_only { Role::ReadOnly } else { Role::Full } })
    }

    pub fn is_on(&self) -> bool {
        self.token.is_some()
    }

    fn identify(&self, headers: &HeaderMap) -> Result<Identity, Refusal> {
        let Some(token) = &self.token else { return Ok(Identity { user: String::new(), role: self.role }) };
        let credentials = header(headers, AUTHORIZATION).and_then(|value| value.split_once(' '));
        match credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            Some((_, sent)) if token.matches(sent.trim()) => Ok(Identity { user: OWNER.into(), role: self.role }),
            Some(_) => Err(Refusal::BadToken),
            None => Err(Refusal::NoToken),
        }
    }
}

/// Lets a request through only with its [`Identity`].
pub async fn authenticate(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Response {
    let (reason, challenge) = match app.auth.identify(request.headers()) {
        Ok(identity) => {
            request.extensions_mut().insert(identity);
            return next.run(request).await;
        }
        Err(Refusal::NoToken) => ("no token", r#"Bearer realm="vaultgate""#),
        Err(Refusal::BadToken) => ("unknown token", r#"Bearer realm="vaultgate", error="invalid_token""#),
    };
    audit::login_refused(&request.extensions_mut().remove().unwrap_or_default(), reason);
    let advice = "Send the header `Authorization: Bearer <token>`, with the token that `vaultgate up` prints";
    let body = json!({"error": "unauthorized", "reason": reason, "error_description": advice});
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, challenge)], Json(body)).into_response()
}
