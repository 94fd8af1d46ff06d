//! `--protocol multipart`: a form with one file, as FastAPI and BentoML take uploads. It is an image, or rows as CSV.

use std::io::Read;

use reqwest::blocking::multipart::{Form, Part};
use serde_json::Value;

use super::csv;
use super::json_codec::{JsonOrLabel, JsonProtocol};
use crate::Result;
use crate::data::Inputs;
use crate::target::http::client::Body;
use crate::target::http::input_format::InputFormat;
use crate::target::http::options::Dialect;

pub struct Multipart {
    field: String,
    has_header: bool,
    replies: JsonOrLabel,
}

impl Multipart {
    pub fn new(dialect: &Dialect) -> Self {
        Self {
            field: dialect.upload_field.clone().unwrap_or("file".into()),
            has_header: dialect.csv_header.unwrap_or(true),
            replies: JsonOrLabel::default(),
        }
    }
}

impl JsonProtocol for Multipart {
    const MOST_IMAGES: Option<usize> = Some(1);
    const TAKES_FLOATS: bool = false;
    const MAY_LACK_LIST: bool = true;

    fn write(&self, inputs: &Inputs, format: &InputFormat) -> Result<Body> {
        let file = match inputs {
            Inputs::Table(table) => csv::write(table, format, self.has_header)?,
            Inputs::Images(images) => format.image_file(images, 0)?,
        };
        let (_, extension) = file.content_type.split_once('/').expect("it is a media type");
        let part = Part::bytes(file.bytes).file_name(format!("input.{extension}"));
        let form = Form::new()
            .part(self.field.clone(), part.mime_str(&file.content_type).expect("it is a media type"));
        let content_type = format!("multipart/form-data; boundary={}", form.boundary());
        // As bytes it can be signed, and sent again after a redirect.
        let mut bytes = Vec::new();
        form.into_reader().read_to_end(&mut bytes).expect("it is all in memory");
        Ok(Body::new(bytes, &content_type))
    }

    fn parse(&self, reply: &Body, count: usize) -> Result<Value, String> {
        if csv::is_csv(reply) { csv::parse(reply, count) } else { self.replies.parse(reply) }
    }
}
