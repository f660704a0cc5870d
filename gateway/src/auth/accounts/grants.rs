//! What users have allowed, and the tokens that stand for it.

use anyhow::Result;
use rusqlite::{Row, params};
use vaultgate_proto::Role;

use super::{Accounts, User};
use crate::auth::{Seconds, secret};

/// Of one grant and kind. A client that refreshes in a loop loses its oldest.
const MAX_TOKENS: u32 = 200;
/// Of one user: codes that no client has come for.
const MAX_UNREDEEMED: u32 = 100;

/// No grant can do more than its user.
const GRANTS: &str = "SELECT id, user, grants.name, may_write AND NOT read_only, may_fetch, created, used, client, \
                      resource, redirect_uri, challenge, family NOT NULL, grants.expires";
const JOINED: &str = "grants JOIN users ON users.name = user";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Permissions {
    pub write: bool,
    pub fetch: bool,
}

impl Permissions {
    pub fn role(self) -> Role {
        if self.write { Role::Full } else { Role::ReadOnly }
    }

    pub fn describe(self) -> &'static str {
        match (self.write, self.fetch) {
            (true, true) => "read, write, fetch",
            (true, false) => "read, write",
            (false, _) => "read",
        }
    }
}

pub struct Grant {
    pub id: String,
    pub user: String,
    /// The client's, or the personal token's.
    pub name: String,
    pub permissions: Permissions,
    pub created: Seconds,
    pub used: Option<Seconds>,
    /// `None` for a personal token.
    pub approval: Option<Approval>,
    pub is_redeemed: bool,
    pub expires: Option<Seconds>,
}

/// The OAuth request that a user approved.
#[derive(Debug, Clone)]
pub struct Approval {
    pub client: String,
    pub resource: String,
    pub redirect_uri: String,
    pub challenge: String,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Access,
    Refresh,
}

#[derive(Clone, Copy)]
pub enum Revocation<'a> {
    Grant(&'a str),
    /// This and `All` sign browsers out too.
    User(&'a str),
    All,
}

impl Grant {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let approval = |client| -> rusqlite::Result<Approval> {
            Ok(Approval { client, resource: row.get(8)?, redirect_uri: row.get(9)?, challenge: row.get(10)? })
        };
        Ok(Self {
            id: row.get(0)?,
            user: row.get(1)?,
            name: row.get(2)?,
            permissions: Permissions { write: row.get(3)?, fetch: row.get(4)? },
            created: row.get(5)?,
            used: row.get(6)?,
            approval: row.get::<_, Option<String>>(7)?.map(approval).transpose()?,
            is_redeemed: row.get(11)?,
            expires: row.get(12)?,
        })
    }
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Access => "access",
            Self::Refresh => "refresh",
        }
    }
}

impl Accounts {
    /// Returns its id.
    pub fn add_grant(&self, user: &User, name: &str, permissions: Permissions, now: Seconds) -> Result<String> {
        let id = secret::id()?;
        self.run(
            "INSERT INTO grants (id, user, name, may_write, may_fetch, created) VALUES (?, ?, ?, ?, ?, ?)",
            params![id, user.name, name, permissions.write, permissions.fetch, now],
        )?;
        Ok(id)
    }

    /// Returns the token. It lasts until it is revoked.
    pub fn add_personal_token(
        &self,
        user: &User,
        name: &str,
        permissions: Permissions,
        now: Seconds,
    ) -> Result<String> {
        let token = format!("vgp_{}", secret::random()?);
        self.add_token(&self.add_grant(user, name, permissions, now)?, Kind::Access, &token, None)?;
        Ok(token)
    }

    /// Makes a grant wait for its client to come with `code`.
    pub fn await_code(&self, grant: &str, code: &str, approval: &Approval, expires: Seconds) -> Result<()> {
        let Approval { client, resource, redirect_uri, challenge } = approval;
        self.run(
            "UPDATE grants SET code = ?, client = ?, resource = ?, redirect_uri = ?, challenge = ?, expires = ? WHERE id = ?",
            params![secret::hash(code), client, resource, redirect_uri, challenge, expires, grant],
        )?;
        self.run(
            "DELETE FROM grants WHERE rowid IN (SELECT rowid FROM grants WHERE code NOT NULL AND family IS NULL
                 AND user = (SELECT user FROM grants WHERE id = ?) ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            params![grant, MAX_UNREDEEMED],
        )
        .map(drop)
    }

    /// Marks a grant as redeemed, and makes it last.
    pub fn extend_grant(&self, grant: &str, family: &str, expires: Seconds) -> Result<()> {
        self.run(
            "UPDATE grants SET family = ?, expires = ? WHERE id = ?",
            params![secret::hash(family), expires, grant],
        )
        .map(drop)
    }

    pub fn note_use(&self, grant: &str, now: Seconds) -> Result<()> {
        self.run("UPDATE grants SET used = ? WHERE id = ?", params![now, grant]).map(drop)
    }

    pub fn add_token(&self, grant: &str, kind: Kind, token: &str, expires: Option<Seconds>) -> Result<()> {
        self.run("INSERT INTO tokens VALUES (?, ?, ?, ?)", params![secret::hash(token), grant, kind.name(), expires])?;
        self.run(
            "DELETE FROM tokens WHERE rowid IN (SELECT rowid FROM tokens WHERE grant_id = ? AND kind = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            params![grant, kind.name(), MAX_TOKENS],
        )
        .map(drop)
    }

    /// It never makes a token last longer.
    pub fn shorten_token(&self, token: &str, expires: Seconds) -> Result<()> {
        self.run("UPDATE tokens SET expires = min(expires, ?) WHERE hash = ?", params![expires, secret::hash(token)])
            .map(drop)
    }

    /// With the time at which the token expires, which may have passed.
    pub fn grant_of_token(&self, kind: Kind, token: &str) -> Result<Option<(Grant, Option<Seconds>)>> {
        let sql =
            format!("{GRANTS}, tokens.expires FROM {JOINED} JOIN tokens ON grant_id = id WHERE hash = ? AND kind = ?");
        self.one(&sql, params![secret::hash(token), kind.name()], |row| Ok((Grant::read(row)?, row.get(13)?)))
    }

    pub fn grant_of_code(&self, code: &str) -> Result<Option<Grant>> {
        self.one(&format!("{GRANTS} FROM {JOINED} WHERE code = ?"), [secret::hash(code)], Grant::read)
    }

    pub fn grant_of_family(&self, family: &str) -> Result<Option<Grant>> {
        self.one(&format!("{GRANTS} FROM {JOINED} WHERE family = ?"), [secret::hash(family)], Grant::read)
    }

    pub fn grant(&self, id: &str) -> Result<Option<Grant>> {
        self.one(&format!("{GRANTS} FROM {JOINED} WHERE id = ?"), [id], Grant::read)
    }

    /// Those that are in force, oldest first.
    pub fn grants(&self, now: Seconds) -> Result<Vec<Grant>> {
        let in_force = "client IS NULL OR (family NOT NULL AND grants.expires > ?)";
        self.all(&format!("{GRANTS} FROM {JOINED} WHERE {in_force} ORDER BY grants.rowid"), [now], Grant::read)
    }

    /// Returns how many grants ended.
    pub fn revoke(&self, revocation: Revocation<'_>) -> Result<usize> {
        let user = match revocation {
            Revocation::Grant(id) => return self.run("DELETE FROM grants WHERE id = ?", [id]),
            Revocation::User(user) => Some(user),
            Revocation::All => None,
        };
        self.run("UPDATE browsers SET signed_in_until = 0 WHERE user = coalesce(?, user)", [user])?;
        self.run("DELETE FROM grants WHERE user = coalesce(?, user)", [user])
    }
}
