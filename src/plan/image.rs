//! Giving an image method what it uses: proxy images, which show something else than the target's task.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::planner::{Draft, Planner};
use crate::data::{self, Dataset, InputSpec, Inputs, Part, Shape};
use crate::error::refuse;
use crate::method::{Proxy, Use};
use crate::settings::ProxySpec;
use crate::support::text::counted;
use crate::{Error, Result};

#[derive(Clone)]
pub struct LoadedProxy {
    proxy: Arc<Proxy>,
    fingerprint: String,
}

pub fn provide(planner: &mut Planner, draft: &mut Draft, shape: Shape) -> Result<()> {
    let name = draft.entry.name;
    if draft.uses(Use::Floats) && !draft.task.takes_floats {
        planner.warn(format!(
            "the target takes only bytes, and 8-bit pixels wipe out the gradient estimate of {name}; its generator will learn little"
        ));
    }
    if draft.uses(Use::Proxy) || draft.uses(Use::ProxyIfGiven) {
        let mut spec = ProxySpec { fingerprint: None };
        if let Some(path) = draft.options.files.proxy() {
            let loaded = cached_proxy(planner, path, shape)?;
            draft.task.proxy = Some(loaded.proxy);
            spec.fingerprint = Some(loaded.fingerprint);
        }
        draft.spec.proxy = Some(spec);
    }
    if draft.uses(Use::Proxy) {
        let Some(proxy) = &draft.task.proxy else {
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
    let scoring: HashSet<blake3::Hash> = planner.data.scoring.inputs.hashes().collect();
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
    Ok(LoadedProxy { proxy: Arc::new(Proxy { images, labels }), fingerprint })
}
