//! Folders of picture files: one subfolder a class, Tiny ImageNet's arrangement, or no classes at all.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::picture;
use crate::data::folder::{self, lowercase_name};
use crate::data::formats::{Format, Request};
use crate::data::{Images, Part, RawData, Shape, ShapeSpec};
use crate::support::progress::Progress;
use crate::support::{cancel, files};
use crate::{Error, Result};

pub const FORMAT: Format =
    Format { claims: |_, name| picture::is_picture(name), read: |request, _| read(request) };

const PART_NAMES: [&str; 7] = ["train", "training", "test", "testing", "val", "valid", "validation"];
/// Where Tiny ImageNet keeps the labels of its validation part.
const ANNOTATIONS: &str = "val_annotations.txt";

struct PictureFiles {
    paths: Vec<PathBuf>,
    labels: Option<Vec<String>>,
}

/// Each picture is resized as it is read, since they may differ in size and be too large to hold.
pub fn read(request: &Request) -> Result<RawData> {
    let PictureFiles { paths, labels } = if request.is_folder {
        find_pictures(&part_folder(request.path, request.part)?)?
    } else {
        PictureFiles { paths: vec![request.path.to_owned()], labels: None }
    };
    let shape = common_shape(request.path, &paths, request.shape_spec.unwrap_or_default())?;
    let mut images =
        Images::with_capacity(shape, paths.len()).map_err(|cause| Error::in_file(request.path, cause))?;
    let progress = Progress::new("reading images", 1);
    for path in &paths {
        cancel::check()?;
        let (pixels, own_shape) = picture::read(path)?;
        images.push_resized(&pixels, own_shape).map_err(|cause| Error::in_file(path, cause))?;
        progress.set(0, images.len() as f64 / paths.len() as f64);
    }
    Ok(RawData::Images(images, labels))
}

/// The first picture in the folder itself, and not in a subfolder.
pub fn first_picture_in(folder: &Path) -> Result<Option<PathBuf>> {
    Ok(folder::list(folder)?.files.into_iter().find(|file| picture::is_picture(&lowercase_name(file))))
}

/// Subfolders are parts only if all are named so, since a class may be called "train".
fn part_folder(root: &Path, part: Part) -> Result<PathBuf> {
    let subfolders = folder::list(root)?.subfolders;
    let is_part = |subfolder: &PathBuf| PART_NAMES.contains(&lowercase_name(subfolder).as_str());
    if subfolders.is_empty() || !subfolders.iter().all(is_part) {
        return Ok(root.to_owned());
    }
    // The ImageNet sets ship their test part without labels, so their validation part stands in.
    let mut labelled = Vec::new();
    for subfolder in &subfolders {
        if subfolder.join(ANNOTATIONS).exists() || !class_folders(subfolder)?.is_empty() {
            labelled.push(subfolder.clone());
        }
    }
    let has_held_out = labelled.iter().any(|subfolder| !lowercase_name(subfolder).contains("train"));
    let usable = if has_held_out { labelled } else { subfolders };
    Ok(part.choose(usable, |subfolder| lowercase_name(subfolder)).remove(0))
}

/// A lone subfolder called `images` is no class.
fn class_folders(folder: &Path) -> Result<Vec<PathBuf>> {
    let subfolders = folder::list(folder)?.subfolders;
    match &subfolders[..] {
        [only] if lowercase_name(only) == "images" => Ok(Vec::new()),
        _ => Ok(subfolders),
    }
}

fn find_pictures(folder: &Path) -> Result<PictureFiles> {
    let classes = class_folders(folder)?;
    if classes.is_empty() {
        let if_none = "it has no data: no IDX, CIFAR, SVHN or NumPy file, and no pictures";
        let paths = pictures_under(folder, if_none)?;
        let annotations = folder.join(ANNOTATIONS);
        let labels = if annotations.exists() { Some(read_annotations(&annotations, &paths)?) } else { None };
        return Ok(PictureFiles { paths, labels });
    }
    if let Some(loose) = first_picture_in(folder)? {
        tracing::warn!("pictures outside the class folders, such as {}, are left out", loose.display());
    }
    let mut paths = Vec::new();
    let mut labels = Vec::new();
    for class in classes {
        paths.extend(pictures_under(&class, "this class folder is empty of images; fill or remove it")?);
        let label = class.file_name().unwrap_or_default().to_string_lossy().into_owned();
        labels.resize(paths.len(), label);
    }
    Ok(PictureFiles { paths, labels: Some(labels) })
}

/// The pictures at any depth. If there are none, `if_none` is the error.
fn pictures_under(folder: &Path, if_none: &str) -> Result<Vec<PathBuf>> {
    let mut pictures = Vec::new();
    let entries = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| !folder::is_clutter(entry.path())) {
        cancel::check()?;
        let entry = entry.map_err(|cause| Error::in_file(folder, cause))?;
        if entry.file_type().is_file() && picture::is_picture(&lowercase_name(entry.path())) {
            pictures.push(entry.into_path());
        }
    }
    if pictures.is_empty() { Err(Error::in_file(folder, if_none)) } else { Ok(pictures) }
}

/// The label of each picture. A line has a file's name, its class, and a box that is not used.
fn read_annotations(path: &Path, pictures: &[PathBuf]) -> Result<Vec<String>> {
    let mismatch = |cause: String| Error::in_file(path, format_args!("{cause}; download the set again"));
    let text = files::read_text(path)?;
    let mut class_by_file = BTreeMap::new();
    for line in text.split(['\n', '\r']) {
        let mut words = line.split_whitespace();
        let Some(file) = words.next() else { continue };
        let Some(class) = words.next() else {
            return Err(mismatch(format!("it gives {file:?} no class")));
        };
        let earlier = class_by_file.insert(file.to_lowercase(), class);
        if earlier.is_some_and(|earlier| earlier != class) {
            return Err(mismatch(format!("it gives {file:?} two classes")));
        }
    }
    let mut labels = Vec::new();
    for picture in pictures {
        match class_by_file.remove(&lowercase_name(picture)) {
            Some(class) => labels.push(class.to_owned()),
            None => return Err(mismatch(format!("it has no line for {}", picture.display()))),
        }
    }
    if let Some(file) = class_by_file.keys().next() {
        return Err(mismatch(format!("it lists {file:?}, which is not among the images")));
    }
    Ok(labels)
}

/// What `spec` leaves open comes from the pictures: their one size, and colour if any has it.
fn common_shape(folder: &Path, pictures: &[PathBuf], spec: ShapeSpec) -> Result<Shape> {
    let mut shape = picture::shape(&pictures[0])?;
    if spec.sides.is_none() || spec.channels.is_none() {
        for path in pictures {
            cancel::check()?;
            let own = picture::shape(path)?;
            if spec.sides.is_none() && (own.height, own.width) != (shape.height, shape.width) {
                let first = pictures[0].display();
                let cause = format!(
                    "it is {own}, and {first} is {shape}; give one size for all, as in --shape 3x64x64"
                );
                return Err(Error::in_file(path, cause));
            }
            shape.channels = shape.channels.max(own.channels);
        }
    }
    spec.shape_for(shape)
        .map_err(|cause| Error::in_file(folder, format_args!("{cause}; pass a smaller --shape")))
}
