//! Where a user lands after signing in on their own.

use askama::Template;
use axum::http::StatusCode;

use super::visitor::Visitor;
use super::{ACCOUNT, Page, login};

#[derive(Template)]
#[template(path = "account.html")]
struct Account<'a> {
    csrf: String,
    user: &'a str,
    endpoint: &'a str,
}

pub async fn show(visitor: Visitor) -> Page {
    let Some(user) = &visitor.user else { return login::ask(&visitor, ACCOUNT) };
    let page = Account { csrf: visitor.csrf(), user: &user.name, endpoint: &visitor.builtin.server.resource };
    Ok(visitor.show(StatusCode::OK, &page))
}
