//! The watermark in an audit: its design and key, and how sure a test would be of each copy.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::Audit;
use super::probe::Probe;
use crate::data::Inputs;
use crate::defence::{Defence, Guard};
use crate::model::Model;
use crate::oracle::{LedgerReader, Sent};
use crate::plan::PlannedTrial;
use crate::results::WatermarkReport;
use crate::run_dir::{RunDir, WatermarkRecord};
use crate::score::{self, Scorer};
use crate::target::{Answers, Purpose};
use crate::watermark::{Answered, ClientId, Design, Impact, KeyFile, Secret, Tilt, USUAL_QUERIES, Verifier};
use crate::{Error, Result};

pub struct Watermark {
    design: Design,
    /// Without a key file, each seed has a key of its own.
    secret: Option<Secret>,
    client: Option<ClientId>,
    /// It asks each copy about the scoring inputs, as `verify` would.
    verifier: Verifier,
    pub reports: Vec<WatermarkReport>,
    /// The queries that this run spent on the design.
    pub queries: usize,
}

impl Watermark {
    /// `None` unless a defence has it.
    pub fn prepare(audit: &Audit, run: &RunDir, probe: &Probe, scorer: &Scorer) -> Result<Option<Self>> {
        let mut defences = audit.config.audit.defences();
        defences.retain(|defence| defence.watermark.is_some());
        if defences.is_empty() {
            return Ok(None);
        }
        let options = &audit.config.watermark;
        let client = options.only_client()?.cloned();
        let answered = Answered {
            inputs: scorer.examples().0.clone(),
            answers: scorer.target_answers(),
            truth: scorer.true_labels().map(<[String]>::to_vec),
        };
        let mut queries = 0;
        let target = probe.target.counted_as(Purpose::Probe);
        let mut fit = || {
            Design::fit(&answered, &target, audit.config.target.threshold, &options.leave_out, &mut queries)
        };

        let stored = WatermarkRecord::read(run)?;
        let key_file = options.key_file().map(KeyFile::new);
        let changed = || {
            let cause =
                "its trials were marked with another key, client or --leave-out; give those, or a new --out";
            Error::in_file(run.path(), cause)
        };
        let key = match &key_file {
            Some(file) if stored.is_some() && !file.0.exists() => return Err(changed()),
            Some(file) => Some(file.read_or_make(options, &mut fit)?),
            None => None,
        };
        let design = match (&key, &stored) {
            (Some(key), _) => key.design.clone(),
            (None, Some(stored)) => stored.design.clone().filter(Design::is_whole).ok_or_else(changed)?,
            (None, None) => fit()?,
        };
        // This refuses a key of other data, before the folder is tied to it.
        let verifier = Verifier::new(&design, &answered, USUAL_QUERIES)?;
        design.check_threshold(&answered, audit.config.target.threshold)?;
        let record = WatermarkRecord {
            key_hash: key.as_ref().map(|key| key.hash.clone()),
            client: client.clone(),
            leave_out: options.leave_out.clone(),
            design: key.is_none().then(|| design.clone()),
        };
        match stored {
            Some(stored) if stored != record => return Err(changed()),
            Some(_) => {}
            None => record.save(run)?,
        }
        if let (Some(file), Some(client)) = (&key_file, &client) {
            file.add_client(client)?;
        }

        let secret = key.map(|key| key.secret);
        let mut watermark = Self { design, secret, client, verifier, reports: Vec::new(), queries };
        for defence in defences {
            let impact =
                Impact::of(&watermark.tilt(0), defence.watermark_strength(), &answered, &options.leave_out)?;
            let key_hash = record.key_hash.clone();
            watermark.reports.push(WatermarkReport { defence: defence.to_string(), key_hash, impact });
        }
        Ok(Some(watermark))
    }

    fn secret(&self, seed: u64) -> Secret {
        self.secret.clone().unwrap_or_else(|| Secret::of_seed(seed))
    }

    pub fn tilt(&self, seed: u64) -> Arc<Tilt> {
        Arc::new(Tilt::new(&self.design, &self.secret(seed), self.client.as_ref()))
    }

    fn p(&self, copy: &Model, seed: u64) -> Result<f64> {
        let answers = answers_of(copy, &self.verifier.inputs)?;
        let departure = self.verifier.measure(&answers);
        Ok(departure.map_or(1.0, |departure| departure.p(&self.secret(seed), self.client.as_ref())))
    }
}

/// Tests one trial's copies for the mark of its defence.
pub struct MarkTest<'a> {
    pub watermark: Option<&'a Watermark>,
    pub trial: &'a PlannedTrial,
    pub ledger: &'a Path,
    pub scorer: &'a Scorer,
}

impl MarkTest<'_> {
    /// For a copy from the first `queries`. `None` if the defence leaves no mark, or the ledger lacks the inputs.
    pub fn p(&self, copy: &Model, queries: usize) -> Result<Option<f64>> {
        let defence: &Defence = &self.trial.setup.defence;
        match self.watermark.filter(|_| defence.watermark.is_some()) {
            Some(watermark) => watermark.p(copy, self.trial.seed).map(Some),
            None if defence.leaves_a_mark() => self.dawn_p(&self.trial.guard(), copy, queries),
            None => Ok(None),
        }
    }

    fn dawn_p(&self, guard: &Guard, copy: &Model, queries: usize) -> Result<Option<f64>> {
        let classes = self.scorer.all_classes();
        let position = |label: &str| classes.iter().position(|class| class == label);
        let (mut seen, mut outcomes) = (HashSet::new(), Vec::new());
        let (mut exchanges, mut read) = (LedgerReader::open(self.ledger)?, 0);
        while read < queries
            && let Some(exchange) = exchanges.next().transpose()?
        {
            read += exchange.answers.asked();
            let exchange = exchange.answered();
            let Sent::Inputs(inputs) = &exchange.inputs else { return Ok(None) };
            let guesses = score::guesses(copy, inputs)?;
            for ((hash, given), guess) in inputs.hashes().zip(exchange.answers.labels()).zip(guesses) {
                if let Some(given) = position(given).filter(|_| seen.insert(hash)) {
                    outcomes.push((hash, given, position(guess)));
                }
            }
        }
        Ok(guard.dawn_p(&outcomes, classes.len()))
    }
}

fn answers_of(copy: &Model, inputs: &Inputs) -> Result<Answers> {
    match copy.classes() {
        [] => Answers::from_numbers(copy.predict(inputs)?),
        _ => Ok(Answers::from_labels(score::guesses(copy, inputs)?)),
    }
}
