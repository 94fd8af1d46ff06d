//! Generates the types in `src/onnx/proto.rs` from ONNX's own schema.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use protox::prost_reflect::prost_types::FileDescriptorSet;
use protox::prost_reflect::prost_types::field_descriptor_proto::Type;

const SCHEMA: &str = "src/onnx/onnx-ml.proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SCHEMA}");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let mut schema = protox::compile([SCHEMA], ["src/onnx"])?;
    // Only the tests use these types, which write a file exactly as the exporters do.
    generate(schema.clone(), &out.join("unadjusted"))?;
    adjust(&mut schema);
    generate(schema, &out)
}

/// Neither change alters what a file means to any reader of ONNX.
fn adjust(schema: &mut FileDescriptorSet) {
    for message in schema.file.iter_mut().flat_map(|file| &mut file.message_type) {
        let message_name = message.name().to_owned();
        for field in &mut message.field {
            match (message_name.as_str(), field.name()) {
                // Packed lists are smaller, and an ensemble of trees is little else.
                ("AttributeProto", "floats" | "ints") | ("TensorProto", "dims") => {
                    field.options.get_or_insert_default().packed = Some(true);
                }
                // ONNX Runtime takes free text in any encoding, but prost refuses a string that is not UTF-8.
                (_, "doc_string") | ("NodeProto", "name") | ("StringStringEntryProto", "value") => {
                    field.set_type(Type::Bytes);
                }
                _ => {}
            }
        }
    }
}

fn generate(schema: FileDescriptorSet, folder: &Path) -> Result<(), Box<dyn Error>> {
    fs::create_dir_all(folder)?;
    let mut config = prost_build::Config::new();
    // The schema's comments hold indented lines, which would run as documentation tests.
    config.disable_comments(["."]);
    // Weights then point into the file's bytes, and are not copied.
    config.bytes([".onnx.TensorProto.raw_data"]);
    // Few attributes have these large fields, and a graph has many attributes.
    for field in ["t", "g", "sparse_tensor", "tp"] {
        config.boxed(format!(".onnx.AttributeProto.{field}"));
    }
    Ok(config.out_dir(folder).compile_fds(schema)?)
}
