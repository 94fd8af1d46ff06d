//! Hugging Face's image sets: Parquet files with a column of `{bytes, path}`, and one of labels.

use std::path::{Path, PathBuf};

use parquet::file::reader::FileReader;
use parquet::record::Field;

use super::picture;
use crate::Result;
use crate::data::folder::{self, lowercase_name};
use crate::data::formats::{Format, Request};
use crate::data::read_error::ReadError;
use crate::data::table::read::parquet::{Reader, damaged, row_count, with_reader};
use crate::data::{Images, RawData, Shape};
use crate::support::{cancel, names};

pub const FORMAT: Format =
    Format { claims: |request, name| name.ends_with(".parquet") && holds_images(request.path), read };

/// In the order of preference. CIFAR-100 has fine and coarse labels.
const LABEL_COLUMNS: [&str; 3] = ["label", "labels", "fine_label"];

/// Whether `path` is such a file, or a folder of them.
pub fn holds_images(path: &Path) -> bool {
    let files = folder::list(path).map_or_else(|_| vec![path.to_owned()], |listing| listing.files);
    let first: Option<&PathBuf> = files.iter().find(|file| lowercase_name(file).ends_with(".parquet"));
    first
        .is_some_and(|file| with_reader(file, |reader| Ok(picture_column(reader).is_some())).unwrap_or(false))
}

fn read(request: &Request, files: &[&Path]) -> Result<RawData> {
    let shards = request.part.choose(files.iter().copied(), |file| lowercase_name(file));
    let mut total: usize = 0;
    for shard in &shards {
        let rows =
            with_reader(shard, |reader| Ok(row_count(reader))).map_err(|error| error.in_file(shard))?;
        total = total.saturating_add(rows);
    }
    let mut set = ImageSet { request, total, images: None, labels: Vec::new() };
    for shard in &shards {
        with_reader(shard, |reader| set.add_shard(reader)).map_err(|error| error.in_file(shard))?;
    }
    let images = set.images.ok_or_else(|| ReadError::from("it has no rows").in_file(request.path))?;
    // A set whose labels are withheld has -1 for each.
    let has_labels = set.labels.len() == images.len() && set.labels.iter().any(|label| label != "-1");
    Ok(RawData::Images(images, has_labels.then_some(set.labels)))
}

struct ImageSet<'a> {
    request: &'a Request<'a>,
    /// The rows of all the shards.
    total: usize,
    images: Option<Images>,
    labels: Vec<String>,
}

impl ImageSet<'_> {
    fn add_shard(&mut self, reader: &Reader) -> Result<(), ReadError> {
        let pictures = picture_column(reader).ok_or("it has no column of pictures, as the other files do")?;
        let labels = label_column(reader, self.request.label)?;
        for (row, number) in reader.get_row_iter(None).map_err(damaged)?.take(row_count(reader)).zip(1..) {
            cancel::check()?;
            let cells = row.map_err(damaged)?.into_columns();
            self.add_picture(&cells[pictures].1).map_err(|cause| format!("row {number}: {cause}"))?;
            match labels.map(|column| &cells[column].1) {
                Some(Field::Str(label)) => self.labels.push(label.clone()),
                Some(Field::Null) => {
                    return Err(format!("row {number} has no label; fill it in or remove the row").into());
                }
                Some(label) => self.labels.push(label.to_string()),
                None => {}
            }
        }
        Ok(())
    }

    fn add_picture(&mut self, cell: &Field) -> Result<(), String> {
        let Field::Group(parts) = cell else { return Err("it has no picture".into()) };
        let bytes = parts.get_column_iter().find_map(|(name, part)| match part {
            Field::Bytes(bytes) if name == "bytes" => Some(bytes.data()),
            _ => None,
        });
        let bytes = bytes.ok_or(
            "it names a picture's file, and does not hold it; save the set with its images embedded",
        )?;
        let unreadable = |cause| format!("the picture cannot be read ({cause})");
        let own = picture::upright_shape(bytes).map_err(unreadable)?;

        let spec = self.request.shape_spec.unwrap_or_default();
        let images = match &mut self.images {
            Some(images) => images,
            None => {
                let shape =
                    spec.shape_for(own).map_err(|cause| format!("{cause}; pass a smaller --shape"))?;
                self.images.insert(Images::with_capacity(shape, self.total)?)
            }
        };
        let first = images.shape;
        if spec.sides.is_none() && (own.height, own.width) != (first.height, first.width) {
            return Err(format!(
                "it is {own}, and the first is {first}; give one size for all, as in --shape 3x64x64"
            ));
        }
        if spec.channels.is_none() && own.channels > first.channels {
            // The set is in colour if any picture is.
            let in_colour = images.resized(Shape { channels: own.channels, ..first });
            *images = in_colour.map_err(|error| error.in_file(self.request.path).to_string())?;
        }
        let (pixels, own) = picture::planes(bytes).map_err(unreadable)?;
        images.push_resized(&pixels, own)
    }
}

fn picture_column(reader: &Reader) -> Option<usize> {
    let fields = reader.metadata().file_metadata().schema().get_fields();
    fields
        .iter()
        .position(|field| field.is_group() && field.get_fields().iter().any(|part| part.name() == "bytes"))
}

fn label_column(reader: &Reader, named: Option<&str>) -> Result<Option<usize>, String> {
    let fields = reader.metadata().file_metadata().schema().get_fields();
    let columns: Vec<&str> = fields.iter().map(|field| field.name()).collect();
    let Some(name) = named else {
        return Ok(LABEL_COLUMNS.iter().find_map(|name| names::find_column(&columns, name)));
    };
    match names::find_column(&columns, name) {
        Some(position) => Ok(Some(position)),
        None => Err(format!(
            "--label names a column {name:?}, which is not there; {}",
            names::suggest(&columns, name)
        )),
    }
}
