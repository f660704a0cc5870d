//! Reads typed keys from one JSON object, and refuses those that nobody asked for.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, Error, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::text::{likeness, nearest};

pub const PREFIX: &str = "VAULTGATE_";

pub const POSITIVE: RangeInclusive<u64> = 1..=u32::MAX as u64;

/// Above this likeness to a real variable, an unknown one is taken for a slip.
const MISSPELT: f64 = 0.75;

pub struct Section {
    /// The way to this object, such as `auth.`.
    prefix: String,
    /// The same for its variables, such as `VAULTGATE_AUTH_`.
    variable_prefix: String,
    keys: Map<String, Value>,
    variables: BTreeMap<String, String>,
    known: Vec<&'static str>,
    given: Vec<&'static str>,
}

impl Section {
    pub fn root(keys: Map<String, Value>, variables: BTreeMap<String, String>) -> Self {
        Self {
            prefix: String::new(),
            variable_prefix: PREFIX.to_owned(),
            keys,
            variables,
            known: Vec::new(),
            given: Vec::new(),
        }
    }

    pub fn error(&self, key: &str, fix: impl Display) -> Error {
        anyhow!("{}{key}: {fix}", self.prefix)
    }

    /// `denyPaths` of the vault `My notes` is `VAULTGATE_VAULTS_MY_NOTES_DENY_PATHS`.
    fn variable(&self, key: &str) -> String {
        let (mut name, mut after_lowercase) = (self.variable_prefix.clone(), false);
        for c in key.chars() {
            if after_lowercase && c.is_ascii_uppercase() {
                name.push('_');
            }
            name.push(if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' });
            after_lowercase = c.is_ascii_lowercase();
        }
        name
    }

    /// A variable wins over the file. Its text is a string if `convert` takes one, and otherwise JSON.
    fn take<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(key);
        self.given.extend(self.has(key).then_some(key));
        let in_file = self.keys.shift_remove(key).filter(|value| !value.is_null());
        let variable = self.variable(key);
        if let Some(text) = self.variables.remove(&variable) {
            let value = convert(&text.as_str().into()).or_else(|| convert(&serde_json::from_str(&text).ok()?));
            return value
                .map(Some)
                .ok_or_else(|| self.error(key, format!("{variable} must be {expected}, not {text}")));
        }
        let checked =
            |value| convert(&value).ok_or_else(|| self.error(key, format!("must be {expected}, not {value}")));
        in_file.map(checked).transpose()
    }

    pub fn text(&mut self, key: &'static str) -> Result<Option<String>> {
        self.take(key, "a string that is not blank", |value| {
            value.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned)
        })
    }

    pub fn path(&mut self, key: &'static str) -> Result<Option<PathBuf>> {
        Ok(self.text(key)?.map(PathBuf::from).map(in_home))
    }

    pub fn absolute_path(&mut self, key: &'static str) -> Result<Option<PathBuf>> {
        match self.path(key)? {
            Some(path) if path.is_relative() => Err(self.error(key, "must be an absolute path, starting with / or ~")),
            path => Ok(path),
        }
    }

    pub fn flag(&mut self, key: &'static str, default: bool) -> Result<bool> {
        Ok(self.take(key, "true or false", Value::as_bool)?.unwrap_or(default))
    }

    /// Also takes a numeric string, and drops a fraction.
    pub fn integer(&mut self, key: &'static str, default: u64, range: RangeInclusive<u64>) -> Result<u64> {
        let expected = format!("a number from {} to {}", range.start(), range.end());
        let number = self.take(key, &expected, |value| {
            let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
            Some(number as u64).filter(|whole| number >= 0.0 && range.contains(whole))
        });
        Ok(number?.unwrap_or(default))
    }

    /// A list of strings, each of which `parse` must accept. Its error says what an entry should be.
    pub fn list<T>(&mut self, key: &'static str, parse: impl Fn(&str) -> Result<T, &'static str>) -> Result<Vec<T>> {
        Ok(self.optional_list(key, parse)?.unwrap_or_default())
    }

    /// For a list that means something else when it is empty than when it is absent.
    pub fn optional_list<T>(
        &mut self,
        key: &'static str,
        parse: impl Fn(&str) -> Result<T, &'static str>,
    ) -> Result<Option<Vec<T>>> {
        let entries = self.shaped::<Vec<String>>(key, r#"a list of strings, such as ["a", "b"]"#)?;
        let parse = |entry: &String| parse(entry.trim()).map_err(|fix| self.error(key, format!("{entry:?} {fix}")));
        entries.map(|entries| entries.iter().map(parse).collect()).transpose()
    }

    /// Any value that deserialises as `T`.
    pub fn shaped<T: DeserializeOwned>(&mut self, key: &'static str, expected: &str) -> Result<Option<T>> {
        self.take(key, expected, |value| T::deserialize(value).ok())
    }

    /// The keys that have been read and were set.
    pub fn given(&self) -> &[&'static str] {
        &self.given
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.get(key).is_some_and(|value| !value.is_null()) || self.variables.contains_key(&self.variable(key))
    }

    /// A nested object, or `None` if neither the file nor a variable has any of it.
    pub fn section(&mut self, key: &'static str) -> Result<Option<Self>> {
        let keys = self.take(key, "an object", |value| value.as_object().cloned())?;
        let in_file = keys.is_some();
        let section = self.child(key, keys.unwrap_or_default());
        Ok((in_file || !section.variables.is_empty()).then_some(section))
    }

    /// A list of objects.
    pub fn sections(&mut self, key: &'static str, example: &str) -> Result<Option<Vec<Self>>> {
        let Some(list) =
            self.shaped::<Vec<Map<String, Value>>>(key, &format!("a list of objects, such as [{example}]"))?
        else {
            return Ok(None);
        };
        Ok(Some(
            list.into_iter().enumerate().map(|(index, keys)| self.child(&format!("{key}.{index}"), keys)).collect(),
        ))
    }

    fn child(&mut self, key: &str, keys: Map<String, Value>) -> Self {
        let variable_prefix = format!("{}_", self.variable(key));
        let variables = self.variables.extract_if(.., |name, _| name.starts_with(&variable_prefix)).collect();
        Self {
            prefix: format!("{}{key}.", self.prefix),
            variable_prefix,
            keys,
            variables,
            known: Vec::new(),
            given: Vec::new(),
        }
    }

    /// The members of an object whose keys are the user's own names.
    pub fn into_members(mut self, example: &str) -> Result<Vec<(String, Self)>> {
        let mut entries: Vec<_> = std::mem::take(&mut self.keys).into_iter().collect();
        // Of `work` and `work notes`, the longer must claim its variables first.
        entries.sort_by_key(|(name, _)| Reverse(name.len()));
        let member = |(name, value): (String, Value)| match value {
            Value::Object(keys) => Ok((name.clone(), self.child(&name, keys))),
            _ => Err(self.error(&name, format!("must be an object, such as {example}"))),
        };
        let members = entries.into_iter().map(member).collect::<Result<_>>()?;
        self.finish()?;
        Ok(members)
    }

    /// Fails on what is left, since a misspelt `denyPaths` would be a leak.
    pub fn finish(self) -> Result<()> {
        if let Some(key) = self.keys.keys().next() {
            let known = nearest(key, self.known.iter().copied()).context("a section has no keys")?;
            return Err(self.error(key, format!("unknown key. Did you mean {known}? If not, remove it")));
        }
        let known: Vec<String> = self.known.iter().map(|key| self.variable(key)).collect();
        for name in self.variables.keys() {
            let bare = |name: &str| name.trim_start_matches(PREFIX).to_owned();
            match nearest(name, known.iter().map(String::as_str)) {
                Some(near) if likeness(&bare(name), &bare(near)) > MISSPELT => {
                    bail!("{name}: unknown variable. Did you mean {near}? If not, unset it")
                }
                _ if !self.prefix.is_empty() => bail!("{name}: unknown variable. Unset it, or fix its name"),
                // Kubernetes sets variables with our prefix for a Service named vaultgate.
                _ => tracing::warn!("{name} is not a setting, and is ignored"),
            }
        }
        Ok(())
    }
}

/// A leading `~` is the home folder, as no shell has expanded it.
pub fn in_home(path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    }
}
