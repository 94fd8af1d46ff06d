//! Giving a method the texts that it may ask about: the task's, unrelated ones, or ones that are made up.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::Path;

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand::seq::{IndexedRandom, SliceRandom};

use super::encoder::most_held;
use super::planner::{Draft, Planner};
use crate::data::{self, Inputs, Table};
use crate::error::refuse;
use crate::method::{Held, Knowledge, KnowledgeLevel, TableKnowledge};
use crate::model::features::encoder::Modality;
use crate::settings::ProxySpec;
use crate::support::rng::{self, Rng};
use crate::{Error, Result};

/// A copier that holds nothing makes texts of so many words, from the encoder's commonest.
const WORDS: RangeInclusive<usize> = 4..=12;
const COMMON_WORDS: usize = 10_000;
const MADE_UP_FOR_A_QUERY: usize = 3;

/// For a `pool` with free text. The method already has its encoder.
pub fn provide(planner: &mut Planner, draft: &mut Draft, pool: &Table) -> Result<()> {
    let budget = draft.task.budget;
    let pool = pool.pick(0..pool.len().min(most_held(budget))).detached();
    let proxy = draft.options.files.proxy();
    let level = match draft.options.copier.knowledge {
        // Only made-up rows take other texts.
        KnowledgeLevel::Rows if proxy.is_some() => KnowledgeLevel::Marginals,
        level => level,
    };
    let mut knowledge = TableKnowledge::new(level, pool.clone());
    let mut fingerprint = blake3::Hasher::new();
    // All seeds get the same texts, so that each is embedded once.
    let rng = &mut rng::seeded(0, "texts");
    for column in pool.schema().text_columns() {
        let texts = if let Some(path) = proxy {
            let mut texts = read_proxy(planner, path, &pool, column)?;
            fingerprint.update(serde_json::json!(texts).to_string().as_bytes());
            texts.shuffle(rng);
            texts.truncate(most_held(budget));
            texts
        } else if level == KnowledgeLevel::Ranges {
            of_common_words(draft, MADE_UP_FOR_A_QUERY * budget, rng)?
        } else {
            Vec::new()
        };
        // Beside other columns, a text that comes again still makes a new row.
        let held = if texts.is_empty() { pool.texts(column) } else { texts.clone() };
        let missing = if pool.width() == 1 { budget.saturating_sub(held.len()) } else { 0 };
        if missing > 0 {
            planner.warn(format!(
                "the budget is {missing} more than the texts at hand; the rest are spliced from those"
            ));
        }
        let real = if level == KnowledgeLevel::Rows { Vec::new() } else { held.clone() };
        let others = [real, spliced(&held, missing, rng)].concat();
        if !others.is_empty() {
            knowledge.make_up_with(column, others);
        }
    }
    if proxy.is_some() {
        draft.task.held = Held::Unrelated;
    }
    draft.spec.proxy = Some(ProxySpec { fingerprint: proxy.map(|_| fingerprint.finalize().to_string()) });
    draft.task.knowledge = Knowledge::Table(knowledge);
    Ok(())
}

/// Each text once, without those that score the copies.
fn read_proxy(planner: &Planner, path: &Path, pool: &Table, column: usize) -> Result<Vec<String>> {
    let Inputs::Table(scoring) = &planner.data.scoring.inputs else { unreachable!("the pool is a table") };
    let mut seen: HashSet<String> = scoring.texts(column).into_iter().collect();
    let mut texts = data::load_texts(path, &planner.config.data, pool.columns()[column])?;
    texts.retain(|text| seen.insert(text.clone()));
    if texts.is_empty() {
        return Err(Error::in_file(
            path,
            "it has no texts but those that score the copies; give others as --proxy",
        ));
    }
    Ok(texts)
}

fn of_common_words(draft: &Draft, count: usize, rng: &mut Rng) -> Result<Vec<String>> {
    let words = match &draft.task.encoder {
        Some(encoder) => encoder.common_words(COMMON_WORDS),
        // In a dry run, the encoder may be yet to come.
        None if draft.options.files.encoder(Modality::Texts).is_some() => vec!["word".into()],
        None => Vec::new(),
    };
    if words.is_empty() {
        refuse!(
            "a copier without texts takes its words from the encoder, and it has none; give texts as --proxy"
        );
    }
    // As in real text, a word's chance falls with its rank.
    let ranks =
        WeightedIndex::new((0..words.len()).map(|rank| 1.0 / (rank + 10) as f64)).expect("there are words");
    let mut text = || {
        let length = rng.random_range(WORDS);
        Vec::from_iter((0..length).map(|_| words[rng.sample(&ranks)].as_str())).join(" ")
    };
    Ok((0..count).map(|_| text()).collect())
}

/// Each is the start of one of `texts` and the end of another.
fn spliced(texts: &[String], count: usize, rng: &mut Rng) -> Vec<String> {
    let mut halves = || {
        let words: Vec<&str> = texts.choose(rng).expect("there are some").split(' ').collect();
        let (start, end) = words.split_at(rng.random_range(1..=words.len().div_ceil(2)));
        (start.join(" "), if end.is_empty() { start } else { end }.join(" "))
    };
    (0..count).map(|_| format!("{} {}", halves().0, halves().1)).collect()
}
