//! Runs a [`Query`] over the ranked index, and orders the notes by BM25.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use tantivy::query::{
    AllQuery, Bm25StatisticsProvider, BooleanQuery, BoostQuery, EnableScoring, FuzzyTermQuery, Occur, PhraseQuery,
    TermQuery,
};
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{DocSet, Score, Term};
use vaultgate_runtime::fold::fold;

use super::query::{Clause, Query, Test};
use super::ranked::Part;
use super::schema::{BOOSTS, TEXT, TITLE, TITLE_BOOST, title_term};
use super::words::term;
use crate::catalog::{Catalog, Entry, Index};
use crate::policy::split;

const MAX_SPELLINGS: usize = 24;

type Boxed = Box<dyn tantivy::query::Query>;

/// Best first, then by path. The bits of a score that is not negative sort as the score does.
type Best = BTreeSet<(Reverse<u32>, Arc<Entry>)>;

pub struct Ranking {
    pub notes: Vec<Arc<Entry>>,
    /// The query that found them, if the one that was asked found nothing.
    pub tolerant: Option<Query>,
}

/// The best `wanted` of the notes that `admits` accepts.
pub fn rank(index: &Index, query: &Query, admits: &dyn Fn(&Entry) -> bool, wanted: usize) -> Result<Ranking> {
    // The first call does any slow work outside the lock. The second sees every version that the catalog names.
    index.ranked.parts()?;
    let catalog = index.catalog();
    let search = Search { parts: index.ranked.parts()?, catalog: &catalog, admits, wanted };
    let notes = search.run(query)?;
    if !notes.is_empty() {
        return Ok(Ranking { notes, tolerant: None });
    }
    let tolerant = search.tolerant(query)?;
    Ok(Ranking { notes: search.run(&tolerant)?, tolerant: Some(tolerant) })
}

struct Search<'a> {
    parts: Vec<Arc<Part>>,
    catalog: &'a Catalog,
    admits: &'a dyn Fn(&Entry) -> bool,
    wanted: usize,
}

impl Search<'_> {
    fn run(&self, query: &Query) -> Result<Vec<Arc<Entry>>> {
        let mut best = Best::new();
        for clauses in &query.0 {
            best.append(&mut self.best_of(clauses)?);
        }
        let mut seen = BTreeSet::new();
        Ok(best.into_iter().map(|(_, note)| note).filter(|note| seen.insert(note.clone())).take(self.wanted).collect())
    }

    fn best_of(&self, clauses: &[Clause]) -> Result<Best> {
        let (mut best, mut threshold) = (Best::new(), 0);
        let Some(first) = self.parts.first() else { return Ok(best) };
        let weigh = |query: Boxed| query.weight(EnableScoring::enabled_from_statistics_provider(self, &first.searcher));
        let weight = weigh(compile(clauses))?;
        // Not `Occur::MustNot`: tantivy 0.27 seeks an excluded phrase backwards, against its own precondition.
        let negated = clauses.iter().filter(|clause| clause.negated).filter_map(text_query);
        let negated = negated.map(weigh).collect::<tantivy::Result<Vec<_>>>()?;

        for part in &self.parts {
            for (segment, keys) in part.searcher.segment_readers().iter().zip(&part.keys) {
                let excluded = negated.iter().map(|weight| weight.scorer(segment, 1.0));
                let mut excluded = excluded.collect::<tantivy::Result<Vec<_>>>()?;
                weight.for_each(segment, &mut |id, score: Score| {
                    let score = score.max(0.0).to_bits();
                    if score >= threshold
                        && !excluded.iter_mut().any(|notes| notes.doc() <= id && notes.seek(id) == id)
                        && let Some(note) = self.catalog.document(keys[id as usize])
                        && self.passes(note, clauses)
                        && best.insert((Reverse(score), note.clone()))
                        && best.len() > self.wanted
                    {
                        best.pop_last();
                        threshold = best.last().map_or(0, |(Reverse(lowest), _)| *lowest);
                    }
                })?;
            }
        }
        Ok(best)
    }

    fn passes(&self, note: &Arc<Entry>, clauses: &[Clause]) -> bool {
        let passes = |clause: &Clause| match &clause.test {
            Test::Tag(tag) => self.catalog.tagged(tag).contains(note) != clause.negated,
            Test::Path(part) => fold(&note.path).contains(part) != clause.negated,
            Test::File(part) => fold(split(&note.path).1).contains(part) != clause.negated,
            Test::Terms { .. } | Test::Spellings(_) => true,
        };
        (self.admits)(note) && clauses.iter().all(passes)
    }

    /// Lets each unquoted word be misspelt, and each run of characters be spread out.
    fn tolerant(&self, query: &Query) -> Result<Query> {
        let loosen = |clause: &Clause| -> Result<Vec<Clause>> {
            let tests = match &clause.test {
                Test::Terms { terms, quoted: false } if !clause.negated => match &terms[..] {
                    [word] => vec![Test::Spellings(self.spellings(word)?)],
                    run => run.iter().map(|term| Test::Spellings(vec![term.clone()])).collect(),
                },
                other => vec![other.clone()],
            };
            Ok(tests.into_iter().map(|test| Clause { test, negated: clause.negated }).collect())
        };
        let loosen_all = |clauses: &Vec<Clause>| Ok(clauses.iter().map(loosen).collect::<Result<Vec<_>>>()?.concat());
        query.0.iter().map(loosen_all).collect::<Result<_>>().map(Query)
    }

    /// The word itself if a note has it; otherwise the indexed words that are fewest slips away.
    fn spellings(&self, word: &str) -> Result<Vec<String>> {
        let slips = match word.chars().count() {
            _ if word.contains(|c: char| c.is_numeric()) => 0,
            0..4 => 0,
            4..7 => 1,
            _ => 2,
        };
        let mut found = BTreeSet::new();
        if self.best_of(&[Clause { negated: false, test: Test::Spellings(vec![word.to_owned()]) }])?.is_empty() {
            for distance in 1..=slips {
                let near = FuzzyTermQuery::new(Term::from_field_text(TEXT, word), distance, true).automaton()?;
                for segment in self.parts.iter().flat_map(|part| part.searcher.segment_readers()) {
                    let terms = segment.inverted_index(TEXT)?;
                    let mut stream = terms.terms().search(&near).into_stream()?;
                    while found.len() < MAX_SPELLINGS && stream.advance() {
                        found.insert(String::from_utf8_lossy(stream.key()).into_owned());
                    }
                }
                for term in mended_endings(word).filter(|_| distance == 1) {
                    found.extend((self.doc_freq(&Term::from_field_text(TEXT, &term))? > 0).then_some(term));
                }
                found.remove(word);
                if !found.is_empty() {
                    return Ok(found.into_iter().collect());
                }
            }
        }
        Ok(vec![word.to_owned()])
    }

    fn total(&self, count: impl Fn(&dyn Bm25StatisticsProvider) -> tantivy::Result<u64>) -> tantivy::Result<u64> {
        self.parts.iter().map(|part| count(&part.searcher)).sum()
    }
}

/// Scores are comparable across parts because they share these figures.
impl Bm25StatisticsProvider for Search<'_> {
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        let tokens = self.total(|part| part.total_num_tokens(field))?;
        // Few notes have aliases or a summary. Averaged over all notes, each of those would look very long.
        Ok(tokens.max(self.total_num_docs()? * 2))
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        self.total(|part| part.total_num_docs()).map(|count| count.max(1))
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        self.total(|part| part.doc_freq(term))
    }
}

/// A slip in an ending stops it from being stemmed: `bakng` is one from `baking`, but two from the indexed `bake`.
fn mended_endings(word: &str) -> impl Iterator<Item = String> {
    const ENDINGS: [&str; 9] = ["ing", "ed", "es", "ly", "ation", "ment", "ness", "ies", "ity"];
    let cuts = (word.len().saturating_sub(6).max(2)..word.len()).filter_map(|at| word.split_at_checked(at));
    cuts.flat_map(|(stem, typed)| {
        let near = ENDINGS.into_iter().filter(move |ending| strsim::osa_distance(typed, ending) == 1);
        near.map(move |ending| term(&[stem, ending].concat()))
    })
}

fn word(field: Field, term: &str) -> Boxed {
    Box::new(TermQuery::new(Term::from_field_text(field, term), IndexRecordOption::WithFreqs))
}

/// `None` for the tests that the catalog answers.
fn text_query(clause: &Clause) -> Option<Boxed> {
    Some(match &clause.test {
        Test::Terms { terms, .. } | Test::Spellings(terms) if terms.len() == 1 => word(TEXT, &terms[0]),
        Test::Terms { terms, .. } => {
            Box::new(PhraseQuery::new(terms.iter().map(|term| Term::from_field_text(TEXT, term)).collect()))
        }
        Test::Spellings(terms) => Box::new(BooleanQuery::union(terms.iter().map(|term| word(TEXT, term)).collect())),
        Test::Tag(_) | Test::Path(_) | Test::File(_) => return None,
    })
}

/// Matches and scores by the clauses that are not negated.
fn compile(clauses: &[Clause]) -> Boxed {
    let mut required: Vec<Boxed> = clauses.iter().filter(|clause| !clause.negated).filter_map(text_query).collect();
    if required.is_empty() {
        required.push(Box::new(AllQuery));
    }
    let terms = || clauses.iter().flat_map(Clause::wanted_terms);
    let boosted = |query: Boxed, boost: Score| -> Boxed { Box::new(BoostQuery::new(query, boost)) };
    let in_fields = terms().flat_map(|term| BOOSTS.map(|(field, boost)| boosted(word(field, term), boost)));
    let optional = in_fields.chain([boosted(word(TITLE, &title_term(terms())), TITLE_BOOST)]);
    let required = required.into_iter().map(|query| (Occur::Must, query));
    Box::new(BooleanQuery::new(required.chain(optional.map(|query| (Occur::Should, query))).collect()))
}
