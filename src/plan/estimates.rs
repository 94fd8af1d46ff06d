//! What a whole run takes beside its trials, for `--dry-run`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::{CopierData, PlannedTrial, SplitData};
use crate::Result;
use crate::data::Inputs;
use crate::model::features::encoder::{Encoder, Items};
use crate::settings::Config;
use crate::support::threads;

/// The program, with ONNX Runtime, and the batches on their way to the target and the ledger.
const PROGRAM_BYTES: usize = 100_000_000;
/// What the allocator and the kernels keep of a large network's memory for its next step, and its scoring takes.
const LARGE_NETWORK_BYTES: usize = 200_000_000;
/// A default encoder with the embeddings of a few thousand inputs.
const ENCODER_BYTES: usize = 300_000_000;

/// `downloads` is the number of encoders that are not at hand yet.
pub fn shared_memory(data: &SplitData, trials: &[PlannedTrial], downloads: usize) -> usize {
    let bytes_of = |inputs: &Inputs| match inputs {
        Inputs::Table(table) => size_of_val(table.cells()),
        Inputs::Images(images) => images.memory(),
    };
    let (pool, of_networks) = match &data.for_copier {
        CopierData::Table { pool } => (size_of_val(pool.cells()), 0),
        CopierData::Images { pool } => (pool.memory(), LARGE_NETWORK_BYTES),
    };
    let of_encoder = |(encoder, items): (&Encoder, Vec<Items>)| {
        encoder.memory() + size_of::<f32>() * encoder.width() * items.iter().map(Items::len).sum::<usize>()
    };
    // The data is held as it was read, for the scorer, and in part for the detector.
    let of_data = 3 * bytes_of(&data.scoring.inputs) + 2 * pool;
    PROGRAM_BYTES
        + downloads * ENCODER_BYTES
        + of_networks
        + of_data
        + work_of_encoders(data, trials).map(of_encoder).sum::<usize>()
}

/// Large networks run side by side only with others of their method.
pub fn most_at_once(config: &Config, data: &SplitData, seeds: usize, trials: &[PlannedTrial]) -> usize {
    let alike = if data.is_wide() {
        1
    } else if data.scoring.inputs.kind().defaults().has_large_networks {
        seeds * config.variants.len() * (1 + config.audit.defences().len())
    } else {
        trials.len()
    };
    alike.min(config.run.threads())
}

/// From the time that a few inputs take. `None` if there is no encoder at hand.
pub fn time_to_embed(config: &Config, data: &SplitData, trials: &[PlannedTrial]) -> Result<Option<Duration>> {
    let mut total = None;
    for (encoder, all_items) in work_of_encoders(data, trials) {
        for items in all_items {
            let time = threads::with(config.run.threads(), || encoder.time_for(&items))?;
            total = Some(total.unwrap_or(Duration::ZERO) + time);
        }
    }
    Ok(total)
}

/// Each encoder with what it must embed. Its trials mostly share that, so the first stands for all.
fn work_of_encoders<'a>(
    data: &SplitData,
    trials: &'a [PlannedTrial],
) -> impl Iterator<Item = (&'a Encoder, Vec<Items>)> {
    let mut work = HashMap::new();
    for PlannedTrial { setup, .. } in trials {
        if let Some(encoder) = &setup.task.encoder {
            work.entry(Arc::as_ptr(encoder))
                .or_insert_with(|| (&**encoder, setup.items_to_embed(&data.scoring.inputs)));
        }
    }
    work.into_values()
}
