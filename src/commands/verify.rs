//! Testing a suspect for the watermark.

use std::collections::HashSet;

use super::protect::OwnRows;
use crate::Result;
use crate::audit::open_target;
use crate::data::Part;
use crate::error::refuse;
use crate::results::{ClientMark, Finding, Verification};
use crate::settings::Config;
use crate::support::{names, threads};
use crate::target::{self, Answers, Loaded, OpenedTarget};
use crate::watermark::{ClientId, Design, KeyFile, LEVEL, USUAL_QUERIES, Verifier};

pub fn verify(config: &Config) -> Result<Verification> {
    let file = KeyFile::new(config.watermark.required_key_file()?);
    let key = file.read()?;
    let clients = clients_to_test(config, &file)?;
    let [of_target, of_suspect] = config.for_target_and_suspect(key.design.classes.is_empty())?;
    let target = open_target(&of_target)?;
    let suspect = open_target(&of_suspect)?;

    threads::with(config.run.threads(), || {
        let rows = OwnRows::ask(&of_target, &target)?;
        let budget = config.trial.spending.budget.map_or(USUAL_QUERIES, |budget| budget.0);
        let verifier = Verifier::new(&key.design, &rows.answered, budget)?;
        // The suspect may take its columns in another order, or spell its levels otherwise.
        let Loaded { data, mut queries } =
            suspect.load_counting(config.audit.data()?, Part::Test, &of_suspect.data, true)?;
        if rows.positions.last().is_some_and(|&last| last >= data.inputs.len()) {
            refuse!("the suspect's settings read other rows from --data than the target's do");
        }
        let inputs = data.inputs.pick(verifier.rows().map(|row| rows.positions[row]));
        let answers = in_the_keys_classes(target::ask(&suspect, &inputs)?, &key.design, &target)?;
        queries += inputs.len();

        let sent = |target: &OpenedTarget, asked: usize| {
            if target.info().is_url() { target.rows_sent() } else { asked }
        };
        let mut verification = Verification {
            finding: Finding::CannotTell,
            p: 1.0,
            level: LEVEL,
            client: None,
            clients: Vec::new(),
            keys_tested: 1 + clients.len(),
            queries: sent(&suspect, queries),
            target_queries: sent(&target, rows.queries),
            key_hash: key.hash.clone(),
            reason: None,
        };
        match verifier.measure(&answers) {
            Ok(departure) => judge(&mut verification, &clients, |client| departure.p(&key.secret, client)),
            Err(reason) => verification.reason = Some(reason),
        }
        Ok(verification)
    })
}

/// Those on the key's list, and any others that the user names.
fn clients_to_test(config: &Config, file: &KeyFile) -> Result<Vec<ClientId>> {
    let mut clients = file.clients()?;
    let mut seen: HashSet<ClientId> = clients.iter().cloned().collect();
    clients.extend(config.watermark.client.iter().filter(|&client| seen.insert(client.clone())).cloned());
    Ok(clients)
}

/// With Bonferroni's correction, so that the chance of naming anyone wrongly stays below the level.
fn judge(verification: &mut Verification, clients: &[ClientId], p_of: impl Fn(Option<&ClientId>) -> f64) {
    let corrected = |p: f64| (verification.keys_tested as f64 * p).min(1.0);
    let mark = |client: &ClientId| {
        let uncorrected_p = p_of(Some(client));
        ClientMark { client: client.to_string(), p: corrected(uncorrected_p), uncorrected_p }
    };
    let mut marks: Vec<ClientMark> = clients.iter().map(mark).collect();
    marks.sort_by(|a, b| a.uncorrected_p.total_cmp(&b.uncorrected_p));
    let of_master = corrected(p_of(None));
    let surest = marks.first().filter(|mark| mark.p < of_master);
    verification.p = surest.map_or(of_master, |mark| mark.p);
    verification.finding = if verification.p < LEVEL { Finding::Found } else { Finding::NotFound };
    verification.client = surest.filter(|mark| mark.p < LEVEL).map(|mark| mark.client.clone());
    verification.clients = marks;
}

/// A suspect may number the classes that `--classes` names.
fn in_the_keys_classes(mut answers: Answers, design: &Design, target: &OpenedTarget) -> Result<Answers> {
    if answers.numbers.is_some() || answers.labels.is_empty() {
        return Ok(answers);
    }
    let is_known = |class: &String| names::find_level(&design.classes, class).is_some();
    for class in answers.classes.iter_mut().filter(|class| !is_known(class)) {
        if let Some(named) = target.class_numbered(class) {
            class.clone_from(named);
        }
    }
    if !answers.classes.iter().any(is_known) {
        refuse!(
            "the suspect gives {}, and the target {}; name the suspect's classes, in its order, with --suspect-set classes=A,B",
            names::list(&answers.classes),
            names::list(&design.classes)
        );
    }
    Ok(answers)
}
