//! Every message of the ONNX format, so that a file loses no field between a read and a write.
//!
//! `build.rs` generates them from `onnx-ml.proto`, which also documents each field. That file is an unchanged
//! copy from ONNX 1.24.0, by the ONNX Project Contributors, under the Apache License 2.0. A field that a later
//! release adds is dropped on reading, so replace the file to follow ONNX.

pub use generated::attribute_proto::AttributeType;
pub use generated::tensor_proto::DataType;
pub use generated::*;

#[allow(dead_code, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/onnx.rs"));
}

#[cfg(test)]
mod tests {
    use std::fs;

    use prost::Message;

    use super::*;

    #[allow(dead_code, clippy::all)]
    mod unadjusted {
        include!(concat!(env!("OUT_DIR"), "/unadjusted/onnx.rs"));
    }

    /// Our types pack lists that the exporters leave unpacked. Undoing that must give the exporter's very bytes.
    #[test]
    fn an_exported_file_loses_nothing_in_a_read_and_a_write() {
        let mut checked = 0;
        for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/onnx")).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_none_or(|extension| extension != "onnx") {
                continue;
            }
            let original = fs::read(&path).unwrap();
            let rewritten = ModelProto::decode(&original[..]).unwrap().encode_to_vec();
            let unpacked = unadjusted::ModelProto::decode(&rewritten[..]).unwrap().encode_to_vec();
            assert!(unpacked == original, "{}", path.display());
            checked += 1;
        }
        assert!(checked >= 17, "only {checked} files were found");
    }

    #[test]
    fn a_comment_that_is_not_utf8_is_kept() {
        // Field 6, `doc_string`, with "café" in Latin-1.
        let file = b"\x32\x04caf\xe9";
        assert_eq!(ModelProto::decode(&file[..]).unwrap().encode_to_vec(), file);
    }
}
