//! `verify` has two models and one set of flags. This shares the flags out.

use std::path::Path;

use super::keys;
use super::{Config, Live, Settings};
use crate::Result;
use crate::error::refuse;
use crate::target::http;

/// These say how the target's answers are read, which tells nothing of a suspect's.
const OF_THE_TARGET: [&str; 7] =
    ["target", "classes", "threshold", "task", "scores", "score_output", "output"];

impl Config {
    /// The settings for URLs are the target's if that is one, and else the suspect's. So the credentials of
    /// one service never reach another.
    pub fn for_target_and_suspect(&self, gives_numbers: bool) -> Result<[Self; 2]> {
        let is_url = |path: &Path| path.to_str().is_some_and(http::is_url);
        let suspect = self.watermark.suspect.as_deref();
        if suspect.is_none() && self.live.suspect.is_none() {
            refuse!("give --suspect, the model to test: an .onnx or .safetensors file, or a URL");
        }
        let for_urls = keys::flatten(&http::Options::default());
        let takes_the_flags = !self.audit.target().is_ok_and(is_url) && suspect.is_some_and(is_url);
        let mut of_target = self.clone();
        if takes_the_flags {
            of_target.http = http::Options::default();
        }
        let from_a_file = &self.given.from_a_file;
        let is_for_another_service = |key: &String| {
            // A settings file may be that of an audit of the owner's own service.
            let is_inherited = from_a_file.contains(key) && !from_a_file.contains("suspect");
            if key == "authorized" {
                is_inherited
            } else {
                for_urls.contains_key(key) && (is_inherited || !takes_the_flags)
            }
        };

        let live = Live { target: self.live.suspect.clone(), ..Live::default() };
        let mut settings =
            Settings { given: self.given.clone(), live, in_memory: self.data.in_memory.clone() };
        let takes_codes =
            suspect.is_some_and(|path| path.extension().is_none_or(|extension| extension != "safetensors"));
        settings.given.values.retain(|key, _| {
            !OF_THE_TARGET.contains(&key.as_str())
                && !is_for_another_service(key)
                && (takes_codes || key != "codes")
        });
        if let Some(path) = self.given.values.get("suspect") {
            settings.given.set("target", path)?;
        }
        if gives_numbers {
            settings = settings.set("task", "regression")?;
        }
        for pair in self.watermark.suspect_set.iter() {
            // The value may be a secret, so the message does not repeat it.
            let Some((key, value)) = pair.split_once('=') else { refuse!("--suspect-set takes KEY=VALUE") };
            settings = settings.set(key, value.trim())?;
        }
        Ok([of_target, settings.resolve()?])
    }
}
