//! `denyBinaryPaths`: files that can be listed and moved about, but not read.

use regex::RegexSet;
use vaultgate_runtime::fold::deny_key;

pub struct Protected(RegexSet);

impl Protected {
    pub fn new(patterns: &[String]) -> Result<Self, regex::Error> {
        RegexSet::new(patterns.iter().map(|pattern| translate(&deny_key(pattern)))).map(Self)
    }

    pub fn covers(&self, path: &str) -> bool {
        !self.0.is_empty() && self.0.is_match(&(deny_key(path) + "/"))
    }
}

/// Matches the start of a path that ends in a slash, and so all that is beneath a match too.
fn translate(pattern: &str) -> String {
    let segment = |segment: &str| match segment {
        "**" => "(?:[^/]+/)*".to_owned(),
        _ => regex::escape(segment).replace(r"\*", "[^/]*").replace(r"\?", "[^/]") + "/",
    };
    format!("^{}", pattern.split('/').map(segment).collect::<String>())
}
