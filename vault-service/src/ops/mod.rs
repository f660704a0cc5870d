//! The operations behind the RPCs. A read answers from the catalog or the files. A write plans a changeset.

mod access;
pub mod agent_tasks;
pub mod checkboxes;
pub mod context;
pub mod create;
pub mod daily;
pub mod delete;
pub mod describe;
mod diff;
pub mod edit;
pub mod files;
mod guard;
pub mod history;
pub mod link_check;
pub mod links;
pub mod list;
mod locate;
pub mod moves;
mod page;
pub mod patch;
mod pick;
pub mod properties;
pub mod query;
pub mod read;
mod relink;
mod residue;
pub mod search;
mod select;
pub mod tags;
pub mod undo;
mod write;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLockReadGuard;
use vaultgate_proto::{Caller, Error, ErrorCode, Result};
use vaultgate_runtime::config::Config;

pub use self::write::WriteOperation;
use crate::catalog::Catalog;
use crate::policy::Gate;
use crate::store::Store;
use crate::vaults::Vault;

pub type ReadOperation<Request, Reply> = fn(&Call, &Request) -> Result<Reply>;

/// Never reaches a caller: see [`Call::may_take_long`].
pub const TOO_SLOW_INLINE: Error = Error { code: ErrorCode::Internal, message: String::new() };

pub struct Call {
    pub vault: Arc<Vault>,
    pub caller: Caller,
    pub limits: Limits,
    /// It runs on the async thread, where it holds up every other call.
    pub inline: bool,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub file_bytes: u64,
    pub note_chars: u64,
    pub upload_bytes: u64,
    pub fetch_bytes: u64,
    pub graph_time: Duration,
}

impl Limits {
    pub fn of(config: &Config) -> Self {
        Self {
            file_bytes: config.service.read_max_bytes,
            note_chars: config.service.read_note_max_chars,
            upload_bytes: config.gateway.upload_max_bytes,
            fetch_bytes: config.gateway.fetch_max_bytes,
            graph_time: config.service.graphify_timeout,
        }
    }
}

impl Call {
    /// A read calls this before work that grows with the vault or with a file. It then starts again off the
    /// async thread.
    fn may_take_long(&self) -> Result<()> {
        if self.inline { Err(TOO_SLOW_INLINE) } else { Ok(()) }
    }

    fn gate(&self) -> &Gate {
        &self.vault.index.gate
    }

    fn store(&self) -> &Store {
        &self.vault.index.store
    }

    fn catalog(&self) -> RwLockReadGuard<'_, Catalog> {
        self.vault.index.catalog()
    }
}

/// Refuses an argument that is absent or blank.
fn required<'a>(value: Option<&'a str>, complaint: &str) -> Result<&'a str> {
    value.filter(|value| !value.trim().is_empty()).ok_or_else(|| Error::invalid(complaint))
}

fn check_count(argument: &str, count: usize, limit: usize) -> Result<()> {
    match count <= limit {
        true => Ok(()),
        false => Err(Error::invalid(format!("{argument} has {count} entries. Send at most {limit} a call"))),
    }
}
