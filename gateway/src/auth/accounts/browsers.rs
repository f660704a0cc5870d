//! The browsers in which users have signed in, each known by the hash of its cookie.

use anyhow::Result;
use rusqlite::params;

use super::{Accounts, DAY, HOUR, User};
use crate::auth::{Seconds, secret};

const SIGNED_IN_FOR: Seconds = 12 * HOUR;
pub const KNOWN_FOR: Seconds = 365 * DAY;
const MAX_PER_USER: u32 = 100;

impl Accounts {
    /// Returns the browser's new cookie, which works only if `user`'s password is still the one that was checked.
    pub fn sign_in(&self, user: &User, old_cookie: &str, now: Seconds) -> Result<String> {
        let cookie = secret::random()?;
        self.run("DELETE FROM browsers WHERE hash = ?", [secret::hash(old_cookie)])?;
        self.run(
            "INSERT INTO browsers SELECT ?, name, ?, ? FROM users WHERE name = ? AND password = ?",
            params![secret::hash(&cookie), now + SIGNED_IN_FOR, now + KNOWN_FOR, user.name, user.password.0],
        )?;
        self.run(
            "DELETE FROM browsers WHERE rowid IN (SELECT rowid FROM browsers WHERE user = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            params![user.name, MAX_PER_USER],
        )?;
        Ok(cookie)
    }

    pub fn sign_out(&self, cookie: &str) -> Result<()> {
        self.run("UPDATE browsers SET signed_in_until = 0 WHERE hash = ?", [secret::hash(cookie)]).map(drop)
    }

    pub fn signed_in(&self, cookie: &str, now: Seconds) -> Result<Option<User>> {
        let sql = "SELECT users.* FROM browsers JOIN users ON name = user WHERE hash = ? AND signed_in_until > ?";
        self.one(sql, params![secret::hash(cookie), now], User::read)
    }

    /// Whether this user has ever signed in with this browser.
    pub fn knows_browser(&self, cookie: &str, user: &str, now: Seconds) -> Result<bool> {
        let sql = "SELECT 1 FROM browsers WHERE hash = ? AND user = ? AND expires > ?";
        Ok(self.one(sql, params![secret::hash(cookie), user, now], |_| Ok(()))?.is_some())
    }
}
