//! Where each file of a run folder lies. `docs/audits.md` says what they hold.

use std::path::{Path, PathBuf};

use crate::support::access;

/// The folder that `--out` names.
#[derive(Clone)]
pub struct RunDir(PathBuf);

/// One trial's folder in it.
pub struct TrialDir(PathBuf);

impl RunDir {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn record(&self) -> PathBuf {
        self.0.join("audit.json")
    }

    pub fn settings(&self) -> PathBuf {
        self.0.join("settings.toml")
    }

    pub fn split(&self) -> PathBuf {
        self.0.join("split.json")
    }

    /// The ledger of the target's answers to the scoring inputs.
    pub fn scoring(&self) -> PathBuf {
        self.0.join("scoring.bin")
    }

    /// A URL's replies to the batch of scoring inputs that is under way.
    pub fn reply_cache(&self) -> PathBuf {
        self.0.join("journal.bin")
    }

    /// A URL's replies to the rows of `--train-data`, which a local explainer asks about.
    pub fn training_answers(&self) -> PathBuf {
        self.0.join("training.bin")
    }

    /// Marks the scoring answers that a URL has given since it was last checked.
    pub fn unchecked(&self) -> PathBuf {
        self.0.join("unchecked.jsonl")
    }

    /// The folder of what an encoder made of the pictures or texts.
    pub fn embeddings(&self) -> PathBuf {
        self.0.join("embeddings")
    }

    pub fn row_counts(&self) -> PathBuf {
        self.0.join("traffic.jsonl")
    }

    pub fn watermark(&self) -> PathBuf {
        self.0.join("watermark.json")
    }

    pub fn no_queries(&self) -> PathBuf {
        self.0.join("no_queries.json")
    }

    pub fn clients(&self) -> PathBuf {
        self.0.join("clients.json")
    }

    pub fn junit(&self) -> PathBuf {
        self.0.join("junit.xml")
    }

    pub fn report_json(&self) -> PathBuf {
        self.0.join("report.json")
    }

    pub fn report_html(&self) -> PathBuf {
        self.0.join("report.html")
    }

    pub fn report_markdown(&self) -> PathBuf {
        self.0.join("report.md")
    }

    pub fn curves(&self) -> PathBuf {
        self.0.join("curves.csv")
    }

    pub(super) fn locks(&self) -> PathBuf {
        self.0.join(".locks")
    }

    pub(super) fn trials(&self) -> PathBuf {
        self.0.join("trials")
    }

    pub fn trial(&self, name: &str) -> TrialDir {
        TrialDir(self.trials().join(name))
    }

    /// All that an audit may overwrite, beside its record.
    pub(super) fn contents(&self) -> [PathBuf; 16] {
        [
            self.settings(),
            self.split(),
            self.scoring(),
            self.reply_cache(),
            self.training_answers(),
            self.unchecked(),
            self.row_counts(),
            self.embeddings(),
            self.trials(),
            self.no_queries(),
            self.clients(),
            self.junit(),
            self.report_json(),
            self.curves(),
            self.report_html(),
            self.report_markdown(),
        ]
    }

    /// Hides from other users all that holds rows or copies, whatever wrote it.
    pub fn make_private(&self) {
        for path in
            [self.trials(), self.embeddings(), self.scoring(), self.reply_cache(), self.training_answers()]
        {
            access::make_private(&path);
        }
    }
}

impl TrialDir {
    pub fn record(&self) -> PathBuf {
        self.0.join("trial.json")
    }

    pub fn ledger(&self) -> PathBuf {
        self.0.join("ledger.bin")
    }

    /// A URL's replies to the batch that is under way.
    pub fn reply_cache(&self) -> PathBuf {
        self.0.join("journal.bin")
    }

    /// Marks the answers that a URL has given since it was last checked.
    pub fn unchecked(&self) -> PathBuf {
        self.0.join("unchecked.jsonl")
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.0.join("checkpoint.bin")
    }

    pub fn copy(&self) -> PathBuf {
        self.0.join("copy.safetensors")
    }

    pub fn copy_onnx(&self) -> PathBuf {
        self.0.join("copy.onnx")
    }
}
