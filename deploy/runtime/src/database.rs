//! Brings an SQLite store to its current format.

use anyhow::{Result, ensure};
use rusqlite::{Connection, Transaction, TransactionBehavior};

/// `scripts[n]` turns format `n` into `n + 1`, and format 0 is an empty file. A released script is never changed.
pub fn migrate(database: &Connection, scripts: &[&str]) -> Result<()> {
    // Another process may be opening it too.
    let transaction = Transaction::new_unchecked(database, TransactionBehavior::Immediate)?;
    let format: u32 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(format as usize <= scripts.len(), "it has format {format}, from a later vaultgate. Upgrade vaultgate");
    for (next, script) in (1..).zip(scripts).skip(format as usize) {
        database.execute_batch(script)?;
        database.pragma_update(None, "user_version", next)?;
    }
    Ok(transaction.commit()?)
}
