//! The clients that have registered. Anyone may, so those that nobody has approved are few and do not last.

use anyhow::Result;
use rusqlite::params;

use super::{Accounts, DAY};
use crate::auth::Seconds;

const MAX_UNAPPROVED: u32 = 1000;
const UNAPPROVED_FOR: Seconds = DAY;
/// From its last use. Some clients keep a registration for as long as they are installed.
const APPROVED_FOR: Seconds = 730 * DAY;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Client {
    pub id: String,
    pub name: String,
    pub redirect_uris: Vec<String>,
}

impl Accounts {
    /// When there is no room, the network with the most registrations loses its oldest. So a flood pushes out only itself.
    pub fn add_client(&self, client: &Client, network: &str, now: Seconds) -> Result<()> {
        self.run(
            "DELETE FROM clients WHERE (SELECT count(network) FROM clients) >= ? AND rowid = (
                 SELECT min(rowid) FROM clients WHERE network NOT NULL GROUP BY network ORDER BY count(*) DESC, 1 LIMIT 1)",
            [MAX_UNAPPROVED],
        )?;
        let values = params![client.id, client.name, client.redirect_uris.join("\n"), network, now + UNAPPROVED_FOR];
        self.run("INSERT INTO clients VALUES (?, ?, ?, ?, ?)", values).map(drop)
    }

    pub fn client(&self, id: &str, now: Seconds) -> Result<Option<Client>> {
        self.one("SELECT * FROM clients WHERE id = ? AND expires > ?", params![id, now], |row| {
            let redirect_uris = row.get::<_, String>("redirect_uris")?.lines().map(str::to_owned).collect();
            Ok(Client { id: row.get("id")?, name: row.get("name")?, redirect_uris })
        })
    }

    pub fn keep_client(&self, id: &str, now: Seconds) -> Result<()> {
        self.run("UPDATE clients SET network = NULL, expires = ? WHERE id = ?", params![now + APPROVED_FOR, id])
            .map(drop)
    }
}
