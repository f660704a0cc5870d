//! Where each file that we put in the trash came from: the journal's `trash` table, readable without its lock.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;

#[derive(Clone, Default)]
pub struct Trashed(pub(super) Arc<RwLock<BTreeMap<String, String>>>);

impl Trashed {
    pub fn origin(&self, path: &str) -> Option<String> {
        self.0.read().get(path).cloned()
    }

    /// Sorted. The owner may have removed some of them.
    pub fn paths(&self) -> Vec<String> {
        self.0.read().keys().cloned().collect()
    }
}
