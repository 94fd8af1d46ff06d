//! The `mimetry` command.

use std::process::ExitCode;
use std::{env, panic};

use mimetry::internal;

fn main() -> ExitCode {
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !internal::panic_will_be_caught(panic) {
            print_panic(panic);
        }
    }));
    let launcher = env::current_exe().map_or_else(|_| "mimetry".into(), Into::into);
    internal::main(&[launcher], env::args_os().skip(1)).into()
}
