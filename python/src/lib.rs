//! `mimetry._native`, which `_native.pyi` describes. What is particular to each framework is in Python.

mod adapter;
mod bridge;
mod table;

use std::collections::HashMap;
use std::ffi::OsString;
use std::panic;
use std::path::PathBuf;
use std::sync::Arc;

use mimetry::internal::{self, ColumnType, Custom, Data, InputSpec, Origin, ShapeSpec};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use self::adapter::Adapter;
use self::bridge::{Bridge, to_exception};
use self::table::PythonTable;

type FileCells = (Vec<String>, Vec<(Vec<String>, Option<Vec<String>>)>, bool);
/// The channels, and the height and width, where a model fixes them.
type ImageShape = (Option<usize>, Option<(usize, usize)>);

/// As `Description` in `_models.py`.
#[derive(FromPyObject)]
struct Description {
    fingerprint: String,
    columns: Option<Vec<String>>,
    image_shape: Option<ImageShape>,
    takes_floats: bool,
    known_levels: HashMap<String, Vec<String>>,
}

/// Collects settings, and then runs one command with them.
#[pyclass]
#[derive(Default)]
struct Runner {
    settings: mimetry::Settings,
    bridge: Bridge,
}

#[pymethods]
impl Runner {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn set(&mut self, key: &str, json: &str) -> PyResult<()> {
        internal::check_key(key).map_err(|cause| PyTypeError::new_err(cause.to_string()))?;
        let value = serde_json::from_str(json)
            .map_err(|_| PyValueError::new_err(format!("{key} cannot be {json}")))?;
        internal::set_value(&mut self.settings, key, &value).map_err(to_exception)
    }

    fn set_from_file(&mut self, path: PathBuf) -> PyResult<()> {
        self.settings = self.settings.clone().set_from_file(path).map_err(to_exception)?;
        Ok(())
    }

    /// `origin` is `frame` or `text` for a Python model, and otherwise `program`.
    fn set_table(
        &mut self,
        key: &str,
        table: PythonTable,
        origin: &str,
        path: Option<String>,
        labels: Option<Vec<String>>,
    ) -> PyResult<()> {
        let origin = match origin {
            "frame" => Origin::Frame,
            "text" => Origin::FrameFromText,
            _ => Origin::Program,
        };
        let (names, columns) = table.into_columns();
        internal::set_data(&mut self.settings, key, path, Data::Table { names, columns, origin }, labels)
            .map_err(to_exception)
    }

    /// The names, each column's cells for pandas with any other text of theirs, and whether the file lacks a header.
    fn file_cells(
        &self,
        py: Python,
        path: PathBuf,
        expected_columns: Vec<String>,
    ) -> PyResult<Option<FileCells>> {
        let settings = self.settings.clone();
        let file =
            Bridge::default().run(py, move || internal::file_cells(&settings, &path, expected_columns))?;
        Ok(file.map(|file| {
            let columns = file.columns.into_iter().map(|column| (column.cells, column.as_text));
            (file.names, columns.collect(), file.is_headless)
        }))
    }

    fn add_note(&mut self, note: String) {
        internal::add_note(&mut self.settings, note);
    }

    fn set_images(
        &mut self,
        key: &str,
        sizes: Vec<usize>,
        values: &[u8],
        are_floats: bool,
        labels: Option<Vec<String>>,
    ) -> PyResult<()> {
        let data = if are_floats {
            Data::FloatImages { sizes, values }
        } else {
            Data::ByteImages { sizes, values: values.to_vec() }
        };
        internal::set_data(&mut self.settings, key, None, data, labels).map_err(to_exception)
    }

    fn set_target(&mut self, model: Py<PyAny>, described: Description) {
        let target = self.hosted(model, described);
        internal::set_target(&mut self.settings, target);
    }

    fn set_suspect(&mut self, model: Py<PyAny>, described: Description) {
        let suspect = self.hosted(model, described);
        internal::set_suspect(&mut self.settings, suspect);
    }

    fn set_explainer(&mut self, explainer: Py<PyAny>, fingerprint: String, reads: Vec<String>) {
        let proposer = Arc::new(Adapter::new(explainer, fingerprint, reads, self.bridge.caller()));
        internal::set_explainer(&mut self.settings, proposer);
    }

    fn dry_run(&mut self, py: Python) -> PyResult<String> {
        self.run(py, internal::dry_run)
    }

    fn audit(&mut self, py: Python) -> PyResult<String> {
        self.run(py, |settings| mimetry::audit(settings).map(|report| report.to_string()))
    }

    /// The text, and the JSON.
    fn compare(&mut self, old: PathBuf) -> PyResult<(String, String)> {
        internal::compare(&self.settings, &old).map_err(to_exception)
    }

    fn report(&mut self, py: Python) -> PyResult<String> {
        self.run(py, |settings| internal::report(settings).map(|report| report.to_string()))
    }

    /// The text, its JSON, and the JSON that a wrapper applies.
    fn protect(&mut self, py: Python) -> PyResult<(String, String, String)> {
        self.run(py, internal::protect)
    }

    fn tilt_of_client(&self, key_hash: &str, strength: f64) -> PyResult<String> {
        internal::tilt_of_client(&self.settings, key_hash, strength).map_err(to_exception)
    }

    /// The text, and the JSON.
    fn verify(&mut self, py: Python) -> PyResult<(String, String)> {
        self.run(py, internal::verify)
    }

    /// The classes and their scores as `f32`, or no classes and the numbers as `f64`.
    fn answers(&mut self, py: Python) -> PyResult<(Vec<String>, Vec<u8>)> {
        let answers = self.run(py, internal::answers)?;
        let scores = answers.scores().unwrap_or_default().iter().flat_map(|score| score.to_ne_bytes());
        let numbers = answers.numbers().unwrap_or_default().iter().flat_map(|number| number.to_ne_bytes());
        Ok((answers.classes().to_vec(), scores.chain(numbers).collect()))
    }

    /// Each name with its values as `f32`.
    fn head_inputs(&mut self, py: Python) -> PyResult<Vec<(String, Vec<u8>)>> {
        let as_bytes = |(name, values): (String, Vec<f32>)| {
            (name, values.into_iter().flat_map(f32::to_ne_bytes).collect())
        };
        Ok(self.run(py, internal::head_inputs)?.into_iter().map(as_bytes).collect())
    }

    fn out(&self) -> PyResult<Option<PathBuf>> {
        internal::out(&self.settings).map_err(to_exception)
    }
}

impl Runner {
    fn hosted(&self, model: Py<PyAny>, described: Description) -> Custom {
        let input_spec = match (described.columns, described.image_shape) {
            (_, Some((channels, sides))) => InputSpec::Images(ShapeSpec { channels, sides }),
            (Some(names), None) => {
                InputSpec::Named(names.into_iter().map(|name| (name, ColumnType::Infer)).collect())
            }
            (None, None) => InputSpec::All,
        };
        let adapter = Arc::new(Adapter::new(model, described.fingerprint, Vec::new(), self.bridge.caller()));
        Custom {
            target: adapter.clone(),
            input_spec,
            takes_floats: described.takes_floats,
            known_levels: described.known_levels,
            python: Some(adapter),
        }
    }

    fn run<T: Send + 'static>(
        &mut self,
        py: Python,
        work: fn(&mimetry::Settings) -> mimetry::Result<T>,
    ) -> PyResult<T> {
        let settings = std::mem::take(&mut self.settings);
        std::mem::take(&mut self.bridge).run(py, move || work(&settings))
    }
}

#[pyfunction]
fn is_setting(key: &str) -> bool {
    internal::check_key(key).is_ok()
}

#[pyfunction]
fn check_table_size(key: &str, rows: usize, columns: usize) -> PyResult<()> {
    internal::check_table_size(rows, columns)
        .map_err(|cause| PyValueError::new_err(format!("{key}: {cause}")))
}

#[pyfunction]
fn main(py: Python, launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| internal::main(&launcher, arguments))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    // An extension has a copy of Rust's standard library to itself, so this hook reaches no other code.
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !internal::panic_will_be_caught(panic) {
            print_panic(panic);
        }
    }));
    if let Ok(interpreter) = module.py().import("sys")?.getattr("executable")?.extract() {
        internal::prefer_python(interpreter);
    }
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Runner>()?;
    module.add_function(wrap_pyfunction!(is_setting, module)?)?;
    module.add_function(wrap_pyfunction!(check_table_size, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
