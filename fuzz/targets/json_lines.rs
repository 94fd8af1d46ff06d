#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mimetry::fuzzing::feed("json_lines", bytes));
