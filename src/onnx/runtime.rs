//! Finding ONNX Runtime on the machine, and starting sessions.

use std::env::{self, consts};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use ort::environment::{Environment, EnvironmentBuilder};
use ort::logging::LogLevel;
use ort::session::Session;

use crate::{Error, Result};

const REMEDY: &str =
    "run `pip install onnxruntime`, or set ORT_DYLIB_PATH to its library file (1.17 or newer)";

/// The working folder is taken off Python's path, so that no file there can be run.
const LOCATE_PACKAGE: &str = "import sys; sys.path = [entry for entry in sys.path if entry]; \
    import importlib.util; print(importlib.util.find_spec('onnxruntime').origin)";

static ENVIRONMENT: LazyLock<Result<Environment, String>> = LazyLock::new(|| {
    let environment = load()?.with_telemetry(false).build();
    environment.map_err(|cause| format!("ONNX Runtime did not start ({cause}); {REMEDY}"))
});

static OWN_PYTHON: OnceLock<PathBuf> = OnceLock::new();

/// Makes ONNX Runtime come from this interpreter's packages, which may not be on the path.
pub fn prefer_python(interpreter: PathBuf) {
    OWN_PYTHON.get_or_init(|| interpreter);
}

pub fn session(path: &Path) -> Result<Session> {
    let environment = ENVIRONMENT.as_ref().map_err(|cause| Error::Input(cause.clone()))?;
    let start = || -> ort::Result<Session> {
        // One thread, so that answers never depend on the thread count. Errors come back as values.
        Session::builder(environment)?
            .with_intra_threads(1)?
            .with_log_level(LogLevel::Fatal)?
            .commit_from_file(path)
    };
    start().map_err(|cause| {
        let cause = cause.to_string();
        Error::in_file(
            path,
            format_args!("ONNX Runtime cannot load it ({}); export or copy it again", cause.trim()),
        )
    })
}

/// How the library describes its build. A session must have been started.
pub fn version() -> String {
    let fields = ort::info().trim_start_matches("ORT Build Info: ").split(", ");
    fields.filter(|field| field.starts_with("git-")).collect::<Vec<_>>().join(", ")
}

fn load() -> Result<EnvironmentBuilder, String> {
    if let Some(path) = env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty()) {
        return ort::init_from(path)
            .map_err(|cause| format!("ORT_DYLIB_PATH does not lead to ONNX Runtime ({cause}); correct it, or unset it and run `pip install onnxruntime`"));
    }
    let system = || format!("{}onnxruntime{}", consts::DLL_PREFIX, consts::DLL_SUFFIX).into();
    ort::init_from(OWN_PYTHON.get().and_then(in_python).unwrap_or_else(system)).or_else(|_| {
        let library = ["python3", "python"].into_iter().find_map(in_python);
        let library =
            library.ok_or(format!("ONNX targets need ONNX Runtime, which was not found; {REMEDY}"))?;
        ort::init_from(library)
            .map_err(|cause| format!("Python's ONNX Runtime is unusable ({cause}); {REMEDY}"))
    })
}

fn in_python(interpreter: impl AsRef<OsStr>) -> Option<PathBuf> {
    let printed = Command::new(interpreter).args(["-c", LOCATE_PACKAGE]).output().ok()?.stdout;
    let folder = Path::new(str::from_utf8(&printed).ok()?.trim()).parent()?.join("capi");
    let prefix = format!("{}onnxruntime.", consts::DLL_PREFIX);
    let library = fs::read_dir(folder)
        .ok()?
        .flatten()
        .find(|file| file.file_name().to_string_lossy().starts_with(&prefix));
    library.map(|file| file.path())
}
