//! A tool's arguments: their schema, and what an agent is told when a call does not fit it.

use schemars::JsonSchema;
use serde_json::{Map, Value, json};
use vaultgate_proto::{Error, Result};

/// Every tool that works on a vault takes this. It travels in the call's metadata, not in the request message.
pub const VAULT: &str = "vault";

const MAX_UNRECOGNISED: usize = 5;
/// It travels in an HTTP/2 header.
const MAX_VAULT_NAME_BYTES: usize = 1000;

pub struct Arguments {
    pub all: Vec<Argument>,
    refused: Option<(&'static str, &'static str)>,
}

pub struct Argument {
    pub name: String,
    pub required: bool,
    /// Flat, with one `type`: Claude's and Gemini's APIs reject `$ref`, `anyOf` and lists of types.
    pub schema: Value,
}

/// How a call's argument names compare with the declared ones.
pub struct Sent<'a> {
    missing: Vec<&'a str>,
    unrecognised: Vec<String>,
    pub lacks_vault: bool,
}

impl Sent<'_> {
    pub fn is_complete(&self) -> bool {
        self.missing.is_empty()
    }
}

impl Arguments {
    pub fn of<Q: JsonSchema>() -> Self {
        let derived = schemars::schema_for!(Q).to_value();
        let description = "The vault's name, from list-vaults. Leave it out if there is only one.";
        let vault = Argument {
            name: VAULT.into(),
            required: false,
            schema: json!({"type": "string", "description": description}),
        };
        let fields = derived["properties"].as_object().into_iter().flatten().map(|(name, schema)| Argument {
            name: name.clone(),
            required: derived["required"].as_array().is_some_and(|required| required.contains(&name.as_str().into())),
            schema: flatten(schema),
        });
        Self { all: [vault].into_iter().chain(fields).collect(), refused: None }
    }

    pub fn without_vault(mut self) -> Self {
        self.all.retain(|argument| argument.name != VAULT);
        self
    }

    pub fn refusing(self, name: &'static str, advice: &'static str) -> Self {
        Self { refused: Some((name, advice)), ..self }
    }

    pub fn schema(&self) -> Map<String, Value> {
        let properties = self.all.iter().map(|argument| (argument.name.clone(), argument.schema.clone()));
        let required = self.all.iter().filter(|argument| argument.required).map(|argument| argument.name.as_str());
        let members =
            [("type", "object".into()), ("properties", properties.collect()), ("required", required.collect())];
        members.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    fn declares(&self, name: &str) -> bool {
        self.all.iter().any(|argument| argument.name == name)
    }

    pub fn survey(&self, sent: &Map<String, Value>) -> Sent<'_> {
        let missing = self.all.iter().filter(|argument| argument.required && !sent.contains_key(&argument.name));
        Sent {
            missing: missing.map(|argument| argument.name.as_str()).collect(),
            unrecognised: sent.keys().filter(|name| !self.declares(name)).take(MAX_UNRECOGNISED).cloned().collect(),
            lacks_vault: self.declares(VAULT) && !sent.contains_key(VAULT),
        }
    }

    /// For a call that lacks arguments. `vaults` is empty unless it lacks `vault`.
    pub fn complaint(&self, tool: &str, sent: &Sent<'_>, vaults: &[&str]) -> Error {
        let lacks_vault = vaults.len() > 1 || sent.missing.is_empty();
        let mut missing: Vec<&str> =
            lacks_vault.then_some(VAULT).into_iter().chain(sent.missing.iter().copied()).collect();
        let mut message = match missing.pop() {
            Some(last) if !missing.is_empty() => format!("{} and {last} are required.", missing.join(", ")),
            last => format!("{} is required.", last.unwrap_or_default()),
        };
        let starred = |argument: &Argument| {
            argument.name.clone() + if argument.required || argument.name == VAULT { "*" } else { "" }
        };
        message +=
            &format!(" {tool} takes: {} (* required).", self.all.iter().map(starred).collect::<Vec<_>>().join(", "));
        if !sent.unrecognised.is_empty() {
            message += &format!(" Unrecognised arguments: {}.", sent.unrecognised.join(", "));
        }
        if !vaults.is_empty() {
            message += &format!(" Available vaults: {}.", vaults.join(", "));
        }
        Error::invalid(message)
    }

    /// Checks the type of each argument, so that the error can name it.
    pub fn check(&self, tool: &str, sent: &mut Map<String, Value>) -> Result<()> {
        if let Some((name, advice)) = self.refused.filter(|(name, _)| sent.contains_key(*name)) {
            return Err(Error::invalid(format!("{tool} takes no {name}. {advice}")));
        }
        if sent.get(VAULT).and_then(Value::as_str).is_some_and(|name| name.len() > MAX_VAULT_NAME_BYTES) {
            return Err(Error::invalid("Unknown vault: the name is too long. Take one from list-vaults."));
        }
        self.all
            .iter()
            .try_for_each(|argument| sent.get_mut(&argument.name).map_or(Ok(()), |value| argument.check(value)))
    }
}

impl Argument {
    pub fn choices(&self) -> Vec<&str> {
        self.schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }

    fn check(&self, value: &mut Value) -> Result<()> {
        let (name, choices) = (&self.name, self.choices());
        let wanted = match (self.schema["type"].as_str(), &*value) {
            (Some("string"), Value::String(text)) if choices.is_empty() || choices.contains(&text.as_str()) => {
                return Ok(());
            }
            (Some("string"), Value::String(text)) => {
                return Err(Error::invalid(format!(
                    "Invalid {name}: {text:.100}\nUse one of: {}.",
                    choices.join(", ")
                )));
            }
            (Some("string"), _) => "a string",
            (Some("boolean"), Value::Bool(_)) => return Ok(()),
            (Some("boolean"), _) => "true or false",
            // To JSON Schema, 3.0 is an integer. No limit of ours is beyond 32 bits, so a larger number is as good.
            (Some("integer"), _) if value.as_f64().is_some_and(|number| number >= 0.0 && number.fract() == 0.0) => {
                *value = (value.as_f64().unwrap_or_default() as u32).into();
                return Ok(());
            }
            (Some("integer"), _) => "a whole number that is not negative",
            (Some("array"), Value::Array(items)) if items.iter().all(Value::is_string) => return Ok(()),
            (Some("array"), _) => {
                return Err(Error::invalid(format!(r#"{name} array is required: send strings, as in ["a", "b"]"#)));
            }
            (Some("object"), Value::Object(members)) if members.values().all(Value::is_string) => return Ok(()),
            (Some("object"), _) => "an object whose values are strings",
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("Invalid {name} {:.100}: send {wanted}", value.to_string())))
    }
}

fn flatten(derived: &Value) -> Value {
    let kind = derived["type"].as_array().and_then(|kinds| kinds.first()).unwrap_or(&derived["type"]);
    let mut flat = Map::new();
    for key in ["type", "enum", "items", "additionalProperties", "description"] {
        let value = if key == "type" { kind } else { &derived[key] };
        flat.extend((!value.is_null()).then(|| (key.to_owned(), value.clone())));
    }
    flat.into()
}
