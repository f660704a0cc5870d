//! What the ranked index holds of a note.

use std::sync::Arc;

use tantivy::TantivyDocument;
use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::tokenizer::TokenizerManager;

use super::words::{Analyzer, Words, term};
use crate::markdown::Note;
use crate::policy::split;

const ANALYZER: &str = "words";

pub const KEY_NAME: &str = "key";
pub const KEY: Field = Field::from_field_id(0);
/// Name, property values and body. It alone decides whether a note matches.
pub const TEXT: Field = Field::from_field_id(1);
const NAME: Field = Field::from_field_id(2);
const ALIASES: Field = Field::from_field_id(3);
const HEADINGS: Field = Field::from_field_id(4);
const LABELS: Field = Field::from_field_id(5);
/// The name and each alias as one [`title_term`], so that a note which is called exactly what was asked comes first.
pub const TITLE: Field = Field::from_field_id(6);
pub const TITLE_BOOST: f32 = 3.0;

/// The fields that lift a note which matches, and by how much.
pub const BOOSTS: [(Field, f32); 4] = [(NAME, 3.0), (ALIASES, 2.0), (HEADINGS, 0.6), (LABELS, 1.0)];

/// Only deleting needs to find a document by its key, and each indexed field adds to the time of a small index.
#[derive(Clone, Copy)]
pub enum Keys {
    Indexed,
    Unindexed,
}

pub fn schema(keys: Keys) -> Schema {
    let words = |detail| {
        let indexing = TextFieldIndexing::default().set_tokenizer(ANALYZER).set_index_option(detail);
        TextOptions::default().set_indexing_options(indexing)
    };
    let mut schema = Schema::builder();
    match keys {
        Keys::Indexed => schema.add_u64_field(KEY_NAME, INDEXED | FAST),
        Keys::Unindexed => schema.add_u64_field(KEY_NAME, FAST),
    };
    schema.add_text_field("text", words(IndexRecordOption::WithFreqsAndPositions));
    for name in ["name", "aliases", "headings", "labels"] {
        schema.add_text_field(name, words(IndexRecordOption::WithFreqs));
    }
    schema.add_text_field(
        "title",
        TextOptions::default()
            .set_indexing_options(TextFieldIndexing::default().set_tokenizer("raw").set_fieldnorms(false)),
    );
    schema.build()
}

pub fn title_term(terms: impl Iterator<Item = impl AsRef<str>>) -> String {
    // People decorate names with emoji, and do not type them.
    let terms = terms.filter(|term| term.as_ref().contains(char::is_alphanumeric));
    terms.fold(String::new(), |title, term| title + term.as_ref() + " ")
}

pub fn analyzers() -> TokenizerManager {
    let analyzers = TokenizerManager::default();
    analyzers.register(ANALYZER, Analyzer::default());
    analyzers
}

/// One version of a note, until it is indexed. Cheap to clone.
#[derive(Clone)]
pub struct Document {
    pub key: u64,
    pub size: usize,
    fields: Arc<TantivyDocument>,
}

impl Document {
    pub fn new(key: u64, path: &str, note: &Note<'_>) -> Self {
        let name = split(path).1;
        let name = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let mut fields = TantivyDocument::with_capacity(note.text.len() + 512);
        fields.add_u64(KEY, key);
        fields.add_text(NAME, name);
        fields.add_text(TEXT, name);
        let aliases = note.frontmatter.iter().flat_map(|frontmatter| frontmatter.values("aliases"));
        for title in aliases.chain([name]) {
            fields.add_text(TITLE, title_term(Words::new(title).map(|word| term(&title[word]))));
        }
        if let Some(frontmatter) = &note.frontmatter {
            frontmatter.all_values(note.text).into_iter().for_each(|value| fields.add_text(TEXT, value));
            frontmatter.values("aliases").for_each(|alias| fields.add_text(ALIASES, alias));
            frontmatter.values("summary").for_each(|summary| fields.add_text(LABELS, summary));
        }
        fields.add_text(TEXT, &note.text[note.body..]);
        note.headings.iter().for_each(|heading| fields.add_text(HEADINGS, heading.text));
        note.tags().for_each(|tag| fields.add_text(LABELS, tag));
        Self { key, size: note.text.len(), fields: Arc::new(fields) }
    }
}

impl tantivy::Document for Document {
    type Value<'a> = <TantivyDocument as tantivy::Document>::Value<'a>;
    type FieldsValuesIter<'a> = <TantivyDocument as tantivy::Document>::FieldsValuesIter<'a>;

    fn iter_fields_and_values(&self) -> Self::FieldsValuesIter<'_> {
        self.fields.iter_fields_and_values()
    }
}
