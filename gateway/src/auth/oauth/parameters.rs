//! A query or a form, read as RFC 6749 section 3.1 asks.

use super::{Code, Error};

#[derive(Default)]
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// A parameter with no value counts as absent.
    pub fn parse(encoded: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(encoded).into_owned().filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn add(&mut self, name: &str, value: String) {
        self.0.push((name.to_owned(), value));
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Two values are refused, since a proxy or a page might go by the other one.
    pub fn optional(&self, name: &str) -> Result<Option<&str>, Error> {
        let mut values = self.all(name);
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(Code::InvalidRequest.because(format!("{name} is given twice"))),
        }
    }

    pub fn required(&self, name: &str) -> Result<&str, Error> {
        self.optional(name)?.ok_or_else(|| Code::InvalidRequest.because(format!("{name} is required")))
    }
}
