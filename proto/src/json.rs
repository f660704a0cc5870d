//! Reads the arguments that have no derivable JSON form.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::scalar::Kind;
use crate::{Comparison, Operation, PropertyValue, Relation, Scalar, TaskStatus};

/// Reads the name of a variant of `E` into prost's integer field.
pub fn enumeration<'de, D, E, Field>(deserializer: D) -> Result<Field, D::Error>
where
    D: Deserializer<'de>,
    E: Deserialize<'de> + Into<i32>,
    Field: From<i32>,
{
    E::deserialize(deserializer).map(|variant| Field::from(variant.into()))
}

impl<'de> Deserialize<'de> for PropertyValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (values, list) = match Value::deserialize(deserializer)? {
            Value::Array(values) => (values, true),
            value => (vec![value], false),
        };
        let items = values.into_iter().map(|value| match value {
            Value::String(text) => Ok(Kind::Text(text)),
            Value::Number(number) => Ok(Kind::Number(number.to_string())),
            Value::Bool(flag) => Ok(Kind::Flag(flag)),
            _ => Err(D::Error::custom("value must be a string, a number, a boolean, or a list of those")),
        });
        let items = items.map(|kind| Ok(Scalar { kind: Some(kind?) })).collect::<Result<_, D::Error>>()?;
        Ok(Self { items, list })
    }
}

/// It has no `type`: some clients reject a field that has several.
impl JsonSchema for PropertyValue {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "PropertyValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({})
    }
}

macro_rules! named {
    ($($enumeration:ty: $prefix:literal),*) => {$(
        impl $enumeration {
            /// As callers write it, such as `replace-section`.
            pub fn name(self) -> String {
                self.as_str_name().trim_start_matches($prefix).to_lowercase().replace('_', "-")
            }
        }
    )*};
}
named!(Operation: "OPERATION_", Comparison: "COMPARISON_", Relation: "RELATION_", TaskStatus: "TASK_STATUS_");
