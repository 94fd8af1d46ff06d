//! Folders of picture files: one subfolder a class, Tiny ImageNet's layout, or no classes at all.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{RawData, is_stray, list, name, picture};
use crate::data::{Images, Part, Shape, ShapeSpec};
use crate::support::files;
use crate::support::progress::Progress;
use crate::{Error, Result};

const PARTS: [&str; 7] = ["train", "training", "test", "testing", "val", "valid", "validation"];
const ANNOTATIONS: &str = "val_annotations.txt";

pub fn read(path: &Path, part: Part, frame: ShapeSpec) -> Result<RawData> {
    let (pictures, labels) =
        if path.is_dir() { find(&part_folder(path, part)?)? } else { (vec![path.to_owned()], None) };
    let shape = common_shape(path, &pictures, frame)?;
    let mut images = Images::reserved(shape, pictures.len()).map_err(|cause| Error::in_file(path, cause))?;
    let progress = Progress::new("reading images", 1);
    for path in &pictures {
        let (pixels, own) = picture::read(path)?;
        images.push(&pixels, own).map_err(|cause| Error::in_file(path, cause))?;
        progress.set(0, images.len() as f64 / pictures.len() as f64);
    }
    Ok(RawData::Images(images, labels))
}

/// Subfolders are parts only if all are named so, since a class may be called "train".
fn part_folder(folder: &Path, part: Part) -> Result<PathBuf> {
    let (folders, _) = list(folder)?;
    if folders.is_empty() || !folders.iter().all(|folder| PARTS.contains(&name(folder).as_str())) {
        return Ok(folder.to_owned());
    }
    // The ImageNet sets ship their test part without labels, so their validation part stands in.
    let mut labelled = Vec::new();
    for folder in &folders {
        if folder.join(ANNOTATIONS).exists() || !class_folders(folder)?.is_empty() {
            labelled.push(folder);
        }
    }
    let has_held_out = labelled.iter().any(|folder| !name(folder).contains("train"));
    let usable = if has_held_out { labelled } else { folders.iter().collect() };
    Ok(part.choose(usable, |folder| name(folder))[0].clone())
}

fn class_folders(folder: &Path) -> Result<Vec<PathBuf>> {
    let (folders, _) = list(folder)?;
    Ok(if matches!(&folders[..], [only] if name(only) == "images") { Vec::new() } else { folders })
}

fn find(folder: &Path) -> Result<(Vec<PathBuf>, Option<Vec<String>>)> {
    let classes = class_folders(folder)?;
    if classes.is_empty() {
        let pictures =
            pictures_under(folder, "it has no data: no IDX, CIFAR, SVHN or NumPy file, and no pictures")?;
        let annotations = Some(folder.join(ANNOTATIONS)).filter(|path| path.exists());
        let labels = annotations.map(|path| annotated(&path, &pictures)).transpose()?;
        return Ok((pictures, labels));
    }
    if let Some(loose) = list(folder)?.1.iter().find(|file| picture::is_picture(&name(file))) {
        tracing::warn!("pictures outside the class folders, such as {}, are left out", loose.display());
    }
    let (mut pictures, mut labels) = (Vec::new(), Vec::new());
    for class in classes {
        pictures.extend(pictures_under(&class, "this class folder is empty of images; fill or remove it")?);
        labels.resize(pictures.len(), class.file_name().unwrap_or_default().to_string_lossy().into_owned());
    }
    Ok((pictures, Some(labels)))
}

fn pictures_under(folder: &Path, if_none: &str) -> Result<Vec<PathBuf>> {
    let mut pictures = Vec::new();
    let entries = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| !is_stray(entry.path())) {
        let entry = entry.map_err(|cause| Error::in_file(folder, cause))?;
        if entry.file_type().is_file() && picture::is_picture(&name(entry.path())) {
            pictures.push(entry.into_path());
        }
    }
    if pictures.is_empty() { Err(Error::in_file(folder, if_none)) } else { Ok(pictures) }
}

/// Each line has a file's name, its class, and a box that is not used.
fn annotated(path: &Path, pictures: &[PathBuf]) -> Result<Vec<String>> {
    let (text, mut classes) = (files::read_text(path)?, BTreeMap::new());
    let mismatch = |cause: String| Error::in_file(path, format_args!("{cause}; download the set again"));
    for line in text.split(['\n', '\r']) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            [file] => return Err(mismatch(format!("it gives {file:?} no class"))),
            [file, class, ..] => {
                if classes.insert(file.to_lowercase(), class).is_some_and(|earlier| earlier != class) {
                    return Err(mismatch(format!("it gives {file:?} two classes")));
                }
            }
        }
    }
    let label = |picture: &PathBuf| match classes.remove(&name(picture)) {
        Some(class) => Ok(class.to_owned()),
        None => Err(mismatch(format!("it has no line for {}", picture.display()))),
    };
    let labels = pictures.iter().map(label).collect::<Result<_>>()?;
    match classes.keys().next() {
        Some(file) => Err(mismatch(format!("it lists {file:?}, which is not among the images"))),
        None => Ok(labels),
    }
}

/// What the frame leaves open comes from the pictures: their one size, and colour if any has it.
fn common_shape(folder: &Path, pictures: &[PathBuf], frame: ShapeSpec) -> Result<Shape> {
    let mut shape = picture::shape(&pictures[0])?;
    for path in pictures.iter().filter(|_| frame.sides.is_none() || frame.channels.is_none()) {
        let own = picture::shape(path)?;
        if frame.sides.is_none() && (own.height, own.width) != (shape.height, shape.width) {
            let first = pictures[0].display();
            let cause =
                format!("it is {own}, and {first} is {shape}; give one size for all, as in --shape 3x64x64");
            return Err(Error::in_file(path, cause));
        }
        shape.channels = shape.channels.max(own.channels);
    }
    frame
        .shape_for(shape)
        .map_err(|cause| Error::in_file(folder, format_args!("{cause}; pass a smaller --shape")))
}
