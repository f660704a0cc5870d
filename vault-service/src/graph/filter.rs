//! Copies what may be seen of a graph. It is an allow-list: a field that is not named here is dropped, since even
//! an open node's `community_name` can be a denied note's title.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
struct Graph {
    #[serde(default)]
    directed: bool,
    #[serde(default)]
    multigraph: bool,
    #[serde(skip_deserializing)]
    graph: BTreeMap<String, ()>,
    nodes: Vec<Node>,
    #[serde(default, alias = "edges")]
    links: Vec<Link>,
}

#[derive(Serialize, Deserialize)]
struct Node {
    id: Value,
    #[serde(flatten)]
    source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    node_kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    community: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct Link {
    #[serde(rename = "source")]
    from: Value,
    target: Value,
    #[serde(flatten)]
    source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    relation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Source {
    source_file: Option<String>,
    source_location: Option<Value>,
}

/// Each file that a graph names, and whether it is open.
type Verdicts = Vec<(String, bool)>;

pub fn filter(original: &[u8], is_open: impl Fn(&str) -> bool) -> serde_json::Result<(Vec<u8>, Verdicts)> {
    let mut graph: Graph = serde_json::from_slice(original.strip_prefix("\u{feff}".as_bytes()).unwrap_or(original))?;
    let mut verdicts = BTreeMap::new();
    // What has no file of its own may come from a denied one.
    let mut keeps = |source: &Source| {
        source.source_file.as_ref().is_some_and(|file| *verdicts.entry(file.clone()).or_insert_with(|| is_open(file)))
    };
    graph.nodes.retain(|node| keeps(&node.source));
    let kept: HashSet<&Value> = graph.nodes.iter().map(|node| &node.id).collect();
    graph.links.retain(|link| keeps(&link.source) && kept.contains(&link.from) && kept.contains(&link.target));
    Ok((serde_json::to_vec(&graph)?, verdicts.into_iter().collect()))
}
