//! Where settings come from: one JSON file, and `VAULTGATE_*` variables on top of it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use anyhow::{Context, Result, anyhow};
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::section::{PREFIX, Section};
use super::{Config, Exposed};

/// Tried in order, under the home folder. The second lets a user of obsidian-mcp-brain keep their file.
const DEFAULT_FILES: [&str; 2] = [".config/vaultgate.json", ".config/obsidian-mcp.json"];

#[derive(Default)]
pub struct Source {
    pub file: Option<PathBuf>,
    /// An empty one counts as unset.
    pub variables: BTreeMap<String, String>,
}

impl Source {
    /// The file that `--config` names, else `$CONFIG_PATH`, else a default file that exists.
    pub fn find(flag: Option<&Path>) -> Result<Self> {
        let named = flag.map(Path::to_owned).or_else(|| env::var_os("CONFIG_PATH").map(PathBuf::from));
        let default = || {
            let home = env::home_dir()?;
            DEFAULT_FILES.iter().map(|file| home.join(file)).find(|path| path.symlink_metadata().is_ok())
        };
        let mut variables = BTreeMap::new();
        for (name, value) in env::vars_os() {
            if let Some(name) = name.to_str().filter(|name| name.starts_with(PREFIX)) {
                let value = value.into_string().map_err(|_| anyhow!("{name}: must be UTF-8 text"))?;
                variables.insert(name.to_owned(), value);
            }
        }
        Ok(Self { file: named.filter(|path| !path.as_os_str().is_empty()).or_else(default), variables })
    }

    /// Chooses the built-in sign-in if the config has no `auth` and could not do without.
    pub fn load_with_sign_in(&mut self) -> Result<Config> {
        match self.load() {
            Err(error) if error.is::<Exposed>() => {
                self.variables.insert("VAULTGATE_AUTH_MODE".into(), "builtin".into());
                self.load()
            }
            loaded => loaded,
        }
    }

    pub fn load(&self) -> Result<Config> {
        let keys = match &self.file {
            Some(path) => read(path).with_context(|| format!("cannot use the config file {}", path.display()))?,
            None => Map::new(),
        };
        let set = self.variables.clone().into_iter().filter(|(_, text)| !text.is_empty());
        Config::read(Section::root(keys, set.collect()))
    }
}

fn read(path: &Path) -> Result<Map<String, Value>> {
    parse(&fs::read_to_string(path)?)
}

pub(super) fn parse(text: &str) -> Result<Map<String, Value>> {
    let text = text.trim_start_matches('\u{feff}');
    let advice = "it must be one JSON object, with no comments or trailing commas";
    let keys = serde_json::from_str(text).context(advice)?;
    serde_json::from_str::<UniqueKeys>(text)?;
    Ok(keys)
}

/// Refuses a key that is given twice: the second `denyPaths` would silently cancel the first.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((key, value)) = map.next_entry::<String, &serde_json::value::RawValue>()? {
            if value.get().starts_with('{') {
                serde_json::from_str::<Self>(value.get())
                    .map_err(|error| de::Error::custom(format!("{key}.{error}")))?;
            }
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("{key}: given twice. Merge the two")));
            }
        }
        Ok(self)
    }
}
