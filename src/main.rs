//! The `mimetry` command.

fn main() -> std::process::ExitCode {
    mimetry::internal::main()
}
