//! Giving an image method what it uses: pictures of the task or of something else, an encoder, and a size to work at.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use rand::seq::index;

use super::planner::{Draft, Planner};
use super::{CopierData, encoder};
use crate::data::{self, Dataset, Images, InputKind, InputSpec, Inputs, Part, Shape};
use crate::error::refuse;
use crate::method::{
    Held, HeldImages, ImageKnowledge, Knowledge, KnowledgeLevel, MethodEntry, Use, registry,
};
use crate::model::features::encoder::Modality;
use crate::settings::{Config, ProxySpec, TrialOptions};
use crate::support::rng;
use crate::support::text::counted;
use crate::{Error, Result};

/// Images up to this side are worked on as they are, with the whole default budget.
const SMALL_SIDE: usize = 64;
/// Larger ones are worked on at this side.
const WORKING_SIDE: usize = 32;
const BUDGET_STEP: usize = 500;
/// An encoder gets about this side of a small picture, and of a larger one.
const ENCODER_SIDES: [usize; 2] = [112, 168];

#[derive(Clone)]
pub struct LoadedProxy {
    proxy: Arc<HeldImages>,
    fingerprint: String,
}

/// An encoder is of little use on small grey images, such as digits.
fn are_photographs(Shape { channels, height, width }: Shape) -> bool {
    matches!((channels, height.min(width)), (3, 32..) | (1, SMALL_SIDE..))
}

fn is_large(shape: Shape) -> bool {
    shape.area() > SMALL_SIDE.pow(2)
}

fn holds_data(options: &TrialOptions) -> bool {
    options.files.proxy().is_none() && options.copier.knowledge == KnowledgeLevel::Rows
}

/// Whether a method of the audit is to hold half of the `inputs`.
pub fn holds_images(config: &Config, inputs: &Inputs) -> bool {
    let Inputs::Images(images) = inputs else { return false };
    let mut holders = registry().filter(|method| method.uses.contains(&Use::Pictures));
    let is_run = match &config.audit.method[..] {
        [] => are_photographs(images.shape),
        named => holders.any(|method| named.iter().any(|name| name == method.name)),
    };
    is_run && config.variants.iter().any(|variant| holds_data(&variant.options))
}

/// Whether the methods that use real pictures run when none is named.
pub fn has_photographs(planner: &Planner, options: &TrialOptions) -> bool {
    let CopierData::Images { pool } = &planner.data.for_copier else { return false };
    are_photographs(pool.shape)
        && (options.files.proxy().is_some() || (holds_data(options) && !pool.is_empty()))
}

/// The default budget falls as the images grow, since so does the target's time for each.
pub fn default_budget(method: &MethodEntry, shape: Shape) -> usize {
    let usual = InputKind::Image.defaults().budget;
    let least = if method.uses.contains(&Use::Pictures) { 2 * BUDGET_STEP } else { BUDGET_STEP };
    (usual * SMALL_SIDE.pow(2) / shape.area() / BUDGET_STEP * BUDGET_STEP).clamp(least, usual)
}

pub fn knowledge(options: &TrialOptions, shape: Shape) -> Knowledge {
    let side = options.sides.working_side.map(|side| side.0).or(is_large(shape).then_some(WORKING_SIDE));
    let working_shape = match side.filter(|side| side * side < shape.area()) {
        Some(side) => Shape { height: side, width: side, ..shape },
        None => shape,
    };
    Knowledge::Image(ImageKnowledge { target_shape: shape, working_shape, encoder_side: 0 })
}

/// `pool` is the part of the data that a copier may hold.
pub fn provide(planner: &mut Planner, draft: &mut Draft, pool: &Images) -> Result<()> {
    let name = draft.entry.name;
    if draft.uses(Use::Floats) && !draft.task.takes_floats {
        planner.warn(format!(
            "the target takes only bytes, and 8-bit pixels wipe out the gradient estimate of {name}; its generator will learn little"
        ));
    }
    if draft.uses(Use::Proxy) || draft.uses(Use::ProxyIfGiven) || draft.uses(Use::Pictures) {
        let mut spec = ProxySpec { fingerprint: None };
        if let Some(path) = draft.options.files.proxy() {
            let loaded = cached_proxy(planner, path, pool.shape)?;
            (draft.task.images, draft.task.held) = (Some(loaded.proxy), Held::Unrelated);
            spec.fingerprint = Some(loaded.fingerprint);
        }
        draft.spec.proxy = Some(spec);
    }
    if draft.uses(Use::Pictures) {
        provide_pictures(planner, draft, pool)?;
        return provide_encoder(planner, draft, pool.shape);
    }
    let is_left_out = planner.config.audit.method.is_empty() && pool.is_empty();
    if is_left_out && are_photographs(pool.shape) && holds_data(draft.options) {
        planner.warn("all the images of this run score the copies, so none is left for active, the strongest method; audit more images in a new --out".into());
    }
    let working_shape = draft.task.knowledge.input().shape();
    draft.spec.working_side = (working_shape != pool.shape).then_some(working_shape.width);
    if draft.uses(Use::Proxy) {
        let Some(proxy) = &draft.task.images else {
            refuse!("{name} needs images of something else to ask about; give them as --proxy");
        };
        let count = proxy.images.len();
        if count < draft.task.budget {
            let queries = counted(count, "query", "queries");
            planner.warn(format!("{name} stops after {queries}, since --proxy has no more images"));
            draft.task.budget = count;
        }
    }
    Ok(())
}

/// The proxy images if there are any, and else the pool. Each comes once, and none scores the copies.
fn provide_pictures(planner: &mut Planner, draft: &mut Draft, pool: &Images) -> Result<()> {
    let name = draft.entry.name;
    let all = match &draft.task.images {
        Some(proxy) => &proxy.images,
        None if !holds_data(draft.options) => {
            refuse!("{name} needs pictures, and --knowledge allows none of --data; give others as --proxy")
        }
        None => {
            draft.task.held = Held::Task;
            pool
        }
    };
    let order = index::sample(&mut rng::seeded(0, "held"), all.len(), all.len());
    let mut seen = scoring_hashes(planner).clone();
    let kept = order.iter().filter(|&image| seen.insert(all.hash(image)));
    let images = all.pick(kept.take(encoder::most_held(draft.task.budget)));
    if images.is_empty() {
        refuse!(
            "{name} needs pictures, and all of this run's score the copies; audit more in a new --out, or give others as --proxy"
        );
    }
    if images.len() < draft.task.budget {
        let queries = counted(images.len(), "query", "queries");
        planner.warn(format!("{name} stops after {queries}, since it holds no more pictures"));
        draft.task.budget = images.len();
    }
    draft.task.images = Some(Arc::new(HeldImages { images, labels: None }));
    Ok(())
}

fn provide_encoder(planner: &mut Planner, draft: &mut Draft, shape: Shape) -> Result<()> {
    encoder::provide(planner, draft, Modality::Pictures)?;
    let patch = draft.task.encoder.as_ref().and_then(|encoder| encoder.patch());
    let wanted =
        draft.options.sides.encoder_side.map_or(ENCODER_SIDES[usize::from(is_large(shape))], |side| side.0);
    draft.spec.encoder_side = patch.map(|patch| (wanted / patch).max(1) * patch);
    let encoder_side = draft.spec.encoder_side.unwrap_or(0);
    draft.task.knowledge =
        Knowledge::Image(ImageKnowledge { target_shape: shape, working_shape: shape, encoder_side });
    Ok(())
}

fn scoring_hashes<'a>(planner: &'a Planner) -> &'a HashSet<blake3::Hash> {
    planner.scoring_hashes.get_or_init(|| planner.data.scoring.inputs.hashes().collect())
}

fn cached_proxy(planner: &mut Planner, path: &Path, shape: Shape) -> Result<LoadedProxy> {
    if !planner.proxies.contains_key(path) {
        let loaded = read_proxy(planner, path, shape)?;
        planner.proxies.insert(path.to_owned(), loaded);
    }
    Ok(planner.proxies[path].clone())
}

/// Leaves out any image that also scores the copies.
fn read_proxy(planner: &mut Planner, path: &Path, shape: Shape) -> Result<LoadedProxy> {
    let options = data::Options { shape: Some(shape), ..planner.config.data.for_other_tables() };
    let all = data::load(path, Part::Train, &options, &InputSpec::All)?;
    let scoring = scoring_hashes(planner);
    let mut kept = Vec::new();
    for (position, hash) in all.inputs.hashes().enumerate() {
        if !scoring.contains(&hash) {
            kept.push(position);
        }
    }
    let left_out = all.inputs.len() - kept.len();
    if left_out > 0 {
        if kept.is_empty() {
            return Err(Error::in_file(path, "these images score the copies; give others as --proxy"));
        }
        let images = counted(left_out, "image", "images");
        planner.warn(format!("--proxy shares {images} with the scoring inputs, which no method gets"));
    }
    let kept = all.pick(&kept);
    let fingerprint = kept.fingerprint();
    let Dataset { inputs: Inputs::Images(images), labels } = kept else {
        unreachable!("data that is read with a shape is images")
    };
    Ok(LoadedProxy { proxy: Arc::new(HeldImages { images, labels }), fingerprint })
}
