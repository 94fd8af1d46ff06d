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

const REMEDY: &str = "run `pip install --upgrade onnxruntime` (1.19 or newer), or set ORT_DYLIB_PATH to its library file (1.17 or newer)";

/// The working folder is taken off Python's path, so that no file there can be run.
const LOCATE_PACKAGE: &str = "import sys; sys.path = [entry for entry in sys.path if entry]; \
    import importlib.util; print(importlib.util.find_spec('onnxruntime').origin)";

static ENVIRONMENT: LazyLock<Result<Environment, String>> = LazyLock::new(|| {
    let environment = load_library()?.with_telemetry(false).build();
    environment.map_err(|cause| format!("ONNX Runtime did not start ({cause}); {REMEDY}"))
});

static PREFERRED_PYTHON: OnceLock<PathBuf> = OnceLock::new();

/// Makes ONNX Runtime come from this interpreter's packages, which may not be on the path.
pub fn prefer_python(interpreter: PathBuf) {
    PREFERRED_PYTHON.get_or_init(|| interpreter);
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
        let is_too_new = ["IR version", "opset", "Opset"].iter().any(|words| cause.contains(words));
        let remedy = if is_too_new {
            "upgrade it with `pip install --upgrade onnxruntime`, or export for an older opset"
        } else {
            "export or copy it again"
        };
        Error::in_file(path, format_args!("ONNX Runtime cannot load it ({}); {remedy}", cause.trim()))
    })
}

/// How the library describes its build. A session must have been started.
pub fn version() -> String {
    let fields = ort::info().trim_start_matches("ORT Build Info: ").split(", ");
    fields.filter(|field| field.starts_with("git-")).collect::<Vec<_>>().join(", ")
}

/// Looks in turn at `ORT_DYLIB_PATH`, the calling Python or else the system, and any Python on the path.
fn load_library() -> Result<EnvironmentBuilder, String> {
    if let Some(path) = env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty()) {
        return ort::init_from(path).map_err(|cause| {
            format!(
                "ORT_DYLIB_PATH does not lead to ONNX Runtime ({cause}); \
                 correct it, or unset it and run `pip install onnxruntime`"
            )
        });
    }
    let of_system = format!("{}onnxruntime{}", consts::DLL_PREFIX, consts::DLL_SUFFIX);
    let on_the_path = || ["python3", "python"].into_iter().find_map(library_of_python);
    let mut preferred = PREFERRED_PYTHON.get().and_then(library_of_python);
    if cfg!(windows) {
        // Windows has an old one of its own in System32.
        preferred = preferred.or_else(on_the_path);
    }
    let preferred = preferred.unwrap_or(of_system.into());
    if let Ok(builder) = ort::init_from(preferred) {
        return Ok(builder);
    }
    let Some(library) = on_the_path() else {
        return Err(format!("ONNX targets need ONNX Runtime, which was not found; {REMEDY}"));
    };
    ort::init_from(library).map_err(|cause| format!("Python's ONNX Runtime is unusable ({cause}); {REMEDY}"))
}

/// The library file in this interpreter's `onnxruntime` package.
fn library_of_python(interpreter: impl AsRef<OsStr>) -> Option<PathBuf> {
    let printed = Command::new(interpreter).args(["-c", LOCATE_PACKAGE]).output().ok()?.stdout;
    let package_file = Path::new(str::from_utf8(&printed).ok()?.trim());
    let mut files = fs::read_dir(package_file.parent()?.join("capi")).ok()?.flatten();
    let prefix = format!("{}onnxruntime.", consts::DLL_PREFIX);
    let library = files.find(|file| file.file_name().to_string_lossy().starts_with(&prefix))?;
    Some(library.path())
}
