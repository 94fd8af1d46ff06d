//! The `mimetry` command.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    let launcher = env::current_exe().map_or_else(|_| "mimetry".into(), Into::into);
    mimetry::internal::main(&[launcher], env::args_os().skip(1)).into()
}
