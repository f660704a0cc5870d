//! The accounts themselves.

use anyhow::{Result, ensure};
use rusqlite::{Row, params};
use unicode_normalization::UnicodeNormalization;

use super::{Accounts, PasswordHash, Revocation};

const MAX_NAME_CHARS: usize = 64;

#[derive(Clone)]
pub struct User {
    pub name: String,
    pub password: PasswordHash,
    pub read_only: bool,
}

impl User {
    pub(super) fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            name: row.get("name")?,
            password: PasswordHash(row.get("password")?),
            read_only: row.get("read_only")?,
        })
    }
}

/// The one spelling of a name. Phones like to add a capital or a space.
pub fn user_name(typed: &str) -> String {
    typed.trim().to_lowercase().nfc().collect()
}

impl Accounts {
    pub fn add_user(&self, name: &str, password: &PasswordHash, read_only: bool) -> Result<String> {
        let name = user_name(name);
        let is_word =
            name.chars().all(|c| !c.is_whitespace() && !c.is_control()) && name.starts_with(char::is_alphanumeric);
        ensure!(
            is_word && name.chars().count() <= MAX_NAME_CHARS,
            "A name starts with a letter or a digit, has no spaces, and is at most {MAX_NAME_CHARS} characters long."
        );
        let added = self.run("INSERT OR IGNORE INTO users VALUES (?, ?, ?)", params![name, password.0, read_only])?;
        ensure!(added == 1, "There is a user {name} already. `vaultgate user passwd` changes a password.");
        Ok(name)
    }

    pub fn user(&self, name: &str) -> Result<Option<User>> {
        self.one("SELECT * FROM users WHERE name = ?", [user_name(name)], User::read)
    }

    /// For the operator, who may know which users there are.
    pub fn known_user(&self, name: &str) -> Result<User> {
        self.user(name)?.ok_or_else(|| anyhow::anyhow!("There is no user {name}. `vaultgate user list` shows them."))
    }

    pub fn users(&self) -> Result<Vec<User>> {
        self.all("SELECT * FROM users ORDER BY name", [], User::read)
    }

    /// Whoever knew the old password may have signed in with it, so that all ends. Returns how many grants did.
    pub fn set_password(&self, user: &User, password: &PasswordHash) -> Result<usize> {
        self.run("UPDATE users SET password = ? WHERE name = ?", [&password.0, &user.name])?;
        self.revoke(Revocation::User(&user.name))
    }

    pub fn remove_user(&self, user: &User) -> Result<()> {
        self.run("DELETE FROM users WHERE name = ?", [&user.name]).map(drop)
    }
}
