//! What a tool's declaration holds.

use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt};
use rmcp::model::{ContentBlock, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tonic::{Request, Status};
use vaultgate_proto::{Caller, Error, ErrorCode, Result, Role};
use vaultgate_runtime::config::GatewayConfig;

use super::arguments::Arguments;
use crate::audit;
use crate::auth::Identity;
use crate::transfer::Fetcher;
use crate::vault_client::{Rpc, VaultClient, explain};

/// What a tool does to the vault. It decides who may call it, and its annotations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// Only adds, and a repeat changes nothing.
    Adds,
    /// Only adds, and a repeat may do so again.
    Appends,
    /// Replaces or removes something, and a repeat changes nothing.
    Alters,
    /// Replaces or removes something, and a repeat may do so again.
    Edits,
}

/// What every call may use.
pub struct Shared {
    pub vaults: Arc<VaultClient>,
    pub fetcher: Fetcher,
    pub config: GatewayConfig,
}

pub struct Call {
    pub shared: Arc<Shared>,
    pub caller: Caller,
    pub audit: audit::Context,
}

impl Call {
    pub async fn rpc(&self) -> Result<Rpc> {
        self.shared.vaults.rpc(&self.caller).await
    }
}

type Run = dyn Fn(Call, Map<String, Value>) -> Result<BoxFuture<'static, Result<Vec<ContentBlock>>>> + Send + Sync;

pub struct Tool {
    pub name: &'static str,
    pub title: String,
    pub description: &'static str,
    pub effect: Effect,
    pub arguments: Arguments,
    open_world: bool,
    run: Box<Run>,
}

/// The unary RPC of this name, as [`Tool::new`] wants it.
macro_rules! rpc {
    ($method:ident) => {
        |mut vault: $crate::vault_client::Rpc, request| async move { Ok(vault.$method(request).await?.into_inner()) }
    };
}
pub(super) use rpc;

impl Tool {
    /// A tool that is one RPC. The request message `Q` is its arguments, and `render` puts the reply into words.
    pub fn new<Q, R, Reply>(
        name: &'static str,
        effect: Effect,
        description: &'static str,
        rpc: fn(Rpc, Request<Q>) -> Reply,
        render: fn(&Q, R) -> Vec<ContentBlock>,
    ) -> Self
    where
        Q: DeserializeOwned + JsonSchema + Clone + Send + 'static,
        R: 'static,
        Reply: Future<Output = std::result::Result<R, Status>> + Send + 'static,
    {
        Self::custom(name, effect, description, move |call, request: Q| async move {
            let reply = rpc(call.rpc().await?, call.caller.request(request.clone()));
            let reply = reply.await.map_err(|status| explain(&status, effect != Effect::Reads))?;
            Ok(render(&request, reply))
        })
    }

    /// A tool with work of its own to do in the gateway.
    pub fn custom<Q, Work>(
        name: &'static str,
        effect: Effect,
        description: &'static str,
        work: impl Fn(Call, Q) -> Work + Send + Sync + 'static,
    ) -> Self
    where
        Q: DeserializeOwned + JsonSchema,
        Work: Future<Output = Result<Vec<ContentBlock>>> + Send + 'static,
    {
        let run = move |call: Call, arguments: Map<String, Value>| {
            let request =
                serde_json::from_value(arguments.into()).map_err(|error| Error::invalid(error.to_string()))?;
            Ok(work(call, request).boxed())
        };
        let title = name[..1].to_uppercase() + &name[1..].replace('-', " ");
        Self {
            name,
            title,
            description,
            effect,
            arguments: Arguments::of::<Q>(),
            open_world: false,
            run: Box::new(run),
        }
    }

    pub fn reaching_outside(self) -> Self {
        Self { open_world: true, ..self }
    }

    pub fn titled(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
    }

    pub fn without_vault(self) -> Self {
        Self { arguments: self.arguments.without_vault(), ..self }
    }

    /// For a tool that shows text, and so leaves quarantined notes out unless it is asked.
    pub fn showing_text(self) -> Self {
        Self { arguments: self.arguments.with_quarantine(), ..self }
    }

    /// Fails a call with an argument that the tool lacks, where ignoring it would give a wrong answer.
    pub fn refusing(self, argument: &'static str, advice: &'static str) -> Self {
        Self { arguments: self.arguments.refusing(argument, advice), ..self }
    }

    pub fn permit(&self, identity: &Identity) -> Result<()> {
        if self.effect != Effect::Reads && identity.role != Role::Full {
            Err(Error::read_only())
        } else if self.open_world && !identity.may_fetch {
            let advice = "To allow that, the user connects this client again and ticks the box for downloads.";
            Err(Error::new(
                ErrorCode::Denied,
                format!("Access denied: this connection may not download files. {advice}"),
            ))
        } else {
            Ok(())
        }
    }

    pub async fn run(&self, call: Call, arguments: Map<String, Value>) -> Result<Vec<ContentBlock>> {
        (self.run)(call, arguments)?.await
    }

    pub fn listing(&self) -> rmcp::model::Tool {
        let annotations = ToolAnnotations::with_title(&self.title)
            .read_only(self.effect == Effect::Reads)
            .destructive(matches!(self.effect, Effect::Alters | Effect::Edits))
            .idempotent(!matches!(self.effect, Effect::Appends | Effect::Edits))
            .open_world(self.open_world);
        rmcp::model::Tool::new(self.name, self.description, self.arguments.schema())
            .with_title(&self.title)
            .with_annotations(annotations)
    }
}
