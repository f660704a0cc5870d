//! Creates the first account, for whoever can read the server's output.

use askama::Template;
use axum::extract::Query;
use axum::http::StatusCode;
use serde::Deserialize;

use super::visitor::{Submitted, Visitor};
use super::{ACCOUNT, Page, Problem};
use crate::audit;
use crate::auth::accounts::{Accounts, MIN_PASSWORD_CHARS, PasswordHash};

#[derive(Template)]
#[template(path = "setup.html")]
struct Setup<'a> {
    csrf: String,
    token: &'a str,
    name: &'a str,
    error: Option<String>,
}

#[derive(Deserialize)]
pub struct Link {
    #[serde(default)]
    token: String,
}

#[derive(Deserialize)]
pub struct Fields {
    token: String,
    username: String,
    password: String,
}

fn spent() -> Problem {
    let advice =
        "If you have made your account, sign in from your app. If not, use the newest link in vaultgate's output.";
    Problem::new(StatusCode::NOT_FOUND, "This link has been used or has expired", advice)
}

fn check(visitor: &Visitor, token: &str) -> Result<(), Problem> {
    let builtin = &visitor.builtin;
    (builtin.offer_setup()? && builtin.is_setup_link(token)).then_some(()).ok_or_else(spent)
}

/// Looking does not spend the link, as chat apps open links to preview them.
pub async fn show(visitor: Visitor, Query(Link { token }): Query<Link>) -> Page {
    check(&visitor, &token)?;
    Ok(visitor.show(StatusCode::OK, &Setup { csrf: visitor.csrf(), token: &token, name: "", error: None }))
}

pub async fn create(Submitted(visitor, Fields { token, username, password }): Submitted<Fields>) -> Page {
    check(&visitor, &token)?;
    let (builtin, name) = (&visitor.builtin, username.clone());
    let password = builtin.hash(move || PasswordHash::new(&password)).await?;
    let add_first = move |accounts: &Accounts| match accounts.users()?.is_empty() {
        true => accounts.user(&accounts.add_user(&name, &password?, false)?),
        false => Ok(None),
    };
    match builtin.change(add_first).await {
        Ok(Some(user)) => {
            builtin.spend_setup_link();
            audit::account("setup", &audit::Context { user: user.name.clone(), ..visitor.audit.clone() });
            visitor.sign_in(user, ACCOUNT).await
        }
        Ok(None) => Err(spent()),
        Err(error) => {
            let page = Setup { csrf: visitor.csrf(), token: &token, name: &username, error: Some(error.to_string()) };
            Ok(visitor.show(StatusCode::BAD_REQUEST, &page))
        }
    }
}
