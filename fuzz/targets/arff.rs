#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mimetry::fuzzing::feed("arff", bytes));
