//! Copies what may be seen of a graph. It is an allow-list: a field that is not named here is dropped, since even
//! an open node's `community_name` can be a denied note's title.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use regex::bytes::Regex;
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

/// Python writes a property such as `.nan` as a word that JSON lacks. It becomes 0, and strings stay as they are.
fn as_json(written: &[u8]) -> Cow<'_, [u8]> {
    let Ok(words) = Regex::new(r#"(?s-u)("(?:[^"\\]|\\.)*")|NaN|Infinity"#) else { return written.into() };
    if ["NaN", "Infinity"].iter().all(|word| memchr::memmem::find(written, word.as_bytes()).is_none()) {
        return written.into();
    }
    words.replace_all(written, |found: &regex::bytes::Captures<'_>| {
        found.get(1).map_or(b"0".to_vec(), |text| text.as_bytes().to_vec())
    })
}

/// `open` gives a file's text if it may be seen.
pub fn filter(original: &[u8], mut open: impl FnMut(&str) -> Option<String>) -> serde_json::Result<Vec<u8>> {
    let mut graph: Graph =
        serde_json::from_slice(&as_json(original.strip_prefix("\u{feff}".as_bytes()).unwrap_or(original)))?;
    let mut by_file: BTreeMap<String, Vec<Node>> = BTreeMap::new();
    for node in graph.nodes.drain(..) {
        // What has no file of its own may come from a denied one.
        if let Some(file) = node.source.source_file.clone() {
            by_file.entry(file).or_default().push(node);
        }
    }
    let mut open_files = HashSet::new();
    for (file, nodes) in by_file {
        let Some(text) = open(&file) else { continue };
        // The name may have passed to another note since the build, and the first one be denied by now.
        let is_current = |node: &Node| {
            node.node_kind.as_deref() != Some("heading")
                || node.label.as_ref().is_some_and(|label| text.contains(label))
        };
        graph.nodes.extend(nodes.into_iter().filter(is_current));
        open_files.insert(file);
    }
    let keeps = |source: &Source| source.source_file.as_ref().is_some_and(|file| open_files.contains(file));
    let kept: HashSet<&Value> = graph.nodes.iter().map(|node| &node.id).collect();
    graph.links.retain(|link| keeps(&link.source) && kept.contains(&link.from) && kept.contains(&link.target));
    serde_json::to_vec(&graph)
}
