//! `/account`: what a user has connected, their personal tokens, and their password.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use serde::Deserialize;

use super::consent::Choice;
use super::login::{self, Verdict};
use super::visitor::{Submitted, Visitor};
use super::{ACCOUNT, Page, ago};
use crate::audit;
use crate::auth::accounts::{Accounts, Grant, MIN_PASSWORD_CHARS, PasswordHash, Revocation, User};
use crate::auth::now;

const MAX_NAME_CHARS: usize = 100;

#[derive(Template)]
#[template(path = "account.html")]
struct Account<'a> {
    csrf: String,
    user: &'a str,
    endpoint: &'a str,
    grants: Vec<Grant>,
    may_write: bool,
    outcome: Outcome,
}

enum Outcome {
    Nothing,
    Refused(String),
    /// It is shown this once.
    NewToken(String),
}

#[derive(Deserialize)]
pub struct Revoke {
    id: String,
}

#[derive(Deserialize)]
pub struct NewToken {
    name: String,
    #[serde(flatten)]
    choice: Choice,
}

#[derive(Deserialize)]
pub struct NewPassword {
    current: String,
    password: String,
}

fn page(visitor: &Visitor, outcome: Outcome) -> Page {
    let Some(user) = &visitor.user else { return login::ask(visitor, ACCOUNT) };
    let mut grants = visitor.builtin.reader.lock().grants(now())?;
    grants.retain(|grant| grant.user == user.name);
    let status = if matches!(outcome, Outcome::Refused(_)) { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    let (csrf, endpoint) = (visitor.csrf(), &visitor.builtin.server.resource);
    Ok(visitor.show(status, &Account { csrf, user: &user.name, endpoint, grants, may_write: !user.read_only, outcome }))
}

pub async fn show(visitor: Visitor) -> Page {
    page(&visitor, Outcome::Nothing)
}

pub async fn revoke(Submitted(visitor, Revoke { id }): Submitted<Revoke>) -> Page {
    let revoke_own = move |accounts: &Accounts, user: User| {
        let grant = accounts.grant(&id)?.filter(|grant| grant.user == user.name);
        grant.map(|grant| accounts.revoke(Revocation::Grant(&id)).map(|_| grant)).transpose()
    };
    if let Some(Some(grant)) = visitor.as_user(revoke_own).await? {
        audit::grant_ended(&grant, "revoked by its user");
    }
    Ok(Redirect::to(ACCOUNT).into_response())
}

pub async fn create_token(Submitted(visitor, NewToken { name, choice }): Submitted<NewToken>) -> Page {
    let name = name.trim().to_owned();
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
        return page(
            &visitor,
            Outcome::Refused(format!("Give the token a name of at most {MAX_NAME_CHARS} characters.")),
        );
    }
    let permissions = choice.permissions(visitor.user.as_ref().is_some_and(|user| !user.read_only));
    let label = name.clone();
    let create = move |accounts: &Accounts, user: User| accounts.add_personal_token(&user, &name, permissions, now());
    let Some(token) = visitor.as_user(create).await? else { return login::ask(&visitor, ACCOUNT) };
    audit::granted(&visitor.audit, &label, "a personal token", permissions);
    page(&visitor, Outcome::NewToken(token))
}

pub async fn change_password(Submitted(visitor, NewPassword { current, password }): Submitted<NewPassword>) -> Page {
    let Some(user) = &visitor.user else { return login::ask(&visitor, ACCOUNT) };
    let password = match login::check_password(&visitor, &user.name, current).await? {
        Verdict::Right(_) => {
            visitor.builtin.hash(move || PasswordHash::new(&password)).await?.map_err(|error| error.to_string())
        }
        Verdict::Wrong => Err("That is not your current password.".into()),
        Verdict::Wait(seconds) => Err(login::wait_for(seconds)),
    };
    let password = match password {
        Ok(password) => password,
        Err(reason) => return page(&visitor, Outcome::Refused(reason)),
    };
    let set =
        |accounts: &Accounts, user: User| accounts.set_password(&user, &password).map(|_| User { password, ..user });
    let Some(user) = visitor.as_user(set).await? else { return login::ask(&visitor, ACCOUNT) };
    audit::account("password-changed", &visitor.audit);
    visitor.sign_in(user, ACCOUNT).await
}
