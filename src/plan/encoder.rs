//! Giving a method the encoder that its copy is built on.

use std::sync::Arc;

use super::planner::{Draft, Planner};
use crate::Result;
use crate::model::features::encoder::{self, Encoder, Modality};
use crate::model::nn::transfer;

/// A copier holds this many pictures or texts for each query, since each must be embedded, or at least so many.
const HELD_FOR_A_QUERY: usize = 3;
const LEAST_HELD: usize = 5000;

pub fn most_held(budget: usize) -> usize {
    (HELD_FOR_A_QUERY * budget).max(LEAST_HELD)
}

pub fn provide(planner: &mut Planner, draft: &mut Draft, modality: Modality) -> Result<()> {
    let Some(source) = draft.options.files.encoder(modality) else {
        draft.spec.encoder = Some("none".into());
        let seen = match modality {
            Modality::Pictures => "pixels",
            Modality::Texts => "word counts",
        };
        planner.warn(format!(
            "by --encoder none, copies see only {seen}; a copier with a public encoder may do far better"
        ));
        return Ok(());
    };
    if !planner.encoders.contains_key(source) {
        let pending = if planner.may_download { None } else { encoder::pending_download(source, modality)? };
        let opened = match pending {
            Some(download) => {
                planner.warn(format!("the audit will download {download}"));
                None
            }
            None => {
                let gpu = Some(&draft.task.device).filter(|device| transfer::is_gpu(device));
                Some(Arc::new(Encoder::open(source, modality, gpu)?))
            }
        };
        planner.encoders.insert(source.to_owned(), opened);
    }
    draft.task.encoder = planner.encoders[source].clone();
    draft.spec.encoder = draft.task.encoder.as_ref().map(|encoder| encoder.sha256.clone());
    Ok(())
}
