//! Tables and image sets: their schemas, their files, and their encoding as numbers.
//!
//! `formats` reads a file as [`RawData`], and `load` makes that the [`Inputs`] that a target takes.
//! Every match on the kind of input lists all kinds, so that the compiler shows where a new one is needed.

mod folder;
mod formats;
mod image;
mod in_memory;
mod input_spec;
mod inputs;
mod kind;
mod load;
mod numpy;
mod part;
mod read_error;
mod table;

pub use formats::RawData;
pub use image::augment::Augment;
pub use image::read::array::{float_images, images, pixels};
pub use image::resize::{ShapeSpec, luma};
pub use image::{Images, Shape, transpose_each};
pub use in_memory::InMemory;
pub use input_spec::{ColumnType, InputSpec};
pub use inputs::{Dataset, Inputs};
pub use kind::InputKind;
pub use load::{Options, Written, find_structure, load, load_as_written, load_like, load_texts};
pub use part::Part;
pub use table::cells::Cells;
pub use table::encoding::{RowEncoder, Rule};
pub use table::notation::Notation;
pub use table::one_hot::OneHotGroups;
pub use table::read::grid::check_size;
pub use table::read::{AnswerLog, CallerColumns, Callers, Grid, Origin, TypedColumn, for_pandas};
pub use table::schema::{Column, Domain, Schema, round_to, row_key, same};
pub use table::spelling::{NaText, Padding};
pub use table::text::words;
pub use table::write::CsvWriter;
pub use table::{Table, Value};
