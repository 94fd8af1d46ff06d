//! `--protocol csv`: rows as CSV, as SageMaker's models of tables take them. The reply is CSV or JSON.

use serde_json::Value;

use super::json_codec::{JsonProtocol, parse_json};
use crate::Result;
use crate::data::{Inputs, Table};
use crate::error::refuse;
use crate::target::http::client::Body;
use crate::target::http::input_format::InputFormat;
use crate::target::http::options::Dialect;

const CSV: &str = "text/csv";

pub struct Csv {
    has_header: bool,
}

impl Csv {
    pub fn new(dialect: &Dialect) -> Self {
        Self { has_header: dialect.csv_header.unwrap_or(false) }
    }
}

impl JsonProtocol for Csv {
    const MAY_LACK_LIST: bool = true;

    fn write(&self, inputs: &Inputs, format: &InputFormat) -> Result<Body> {
        match inputs {
            Inputs::Table(table) => write(table, format, self.has_header),
            Inputs::Images(_) => refuse!("--protocol csv is not for images; use image or multipart"),
        }
    }

    fn parse(&self, reply: &Body, count: usize) -> Result<Value, String> {
        let is_json = reply.content_type.contains("json")
            || reply.bytes.trim_ascii().starts_with(b"{")
            || reply.bytes.trim_ascii().starts_with(b"[");
        if is_json { parse_json(&reply.bytes) } else { parse(reply, count) }
    }
}

/// Cells go to a model and not to a spreadsheet, so each is written as it is.
pub fn write(table: &Table, format: &InputFormat, has_header: bool) -> Result<Body> {
    let text = |cell: Value| match cell {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    if has_header {
        writer.write_record(table.columns()).expect("it is all in memory");
    }
    for row in format.rows(table)? {
        writer.write_record(row.into_iter().map(text)).expect("it is all in memory");
    }
    Ok(Body::new(writer.into_inner().expect("it is all in memory"), CSV))
}

pub fn is_csv(reply: &Body) -> bool {
    reply.content_type.starts_with(CSV)
}

/// A list with a value for each input. A line of several cells is a list, or under a header an object.
pub fn parse(reply: &Body, count: usize) -> Result<Value, String> {
    let reader =
        csv::ReaderBuilder::new().has_headers(false).trim(csv::Trim::All).from_reader(&reply.bytes[..]);
    let lines: Result<Vec<csv::StringRecord>, _> = reader.into_records().collect();
    let mut lines = lines.map_err(|cause| format!("it is not CSV ({cause})"))?;
    let cell = |text: &str| match text.parse::<f64>() {
        // A code such as 007 is a class of its own.
        Ok(number) if !matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) => Value::from(number),
        _ if text.is_empty() => Value::Null,
        _ => text.into(),
    };
    // SageMaker's older XGBoost puts all its answers on one line.
    if let [only] = &lines[..]
        && count > 1
    {
        return Ok(only.iter().map(cell).collect());
    }
    let Some(first) = lines.first() else { return Err("it is empty".into()) };
    // An answer too many must not pass for a header.
    let is_name = |(column, text): (usize, &str)| {
        text == column.to_string()
            || (cell(text).is_string() && lines[1..].iter().all(|line| &line[column] != text))
    };
    let has_header = lines.len() == count + 1 && first.iter().enumerate().all(is_name);
    let header = has_header.then(|| lines.remove(0));
    let value = |line: &csv::StringRecord| match &header {
        _ if line.len() == 1 => cell(&line[0]),
        Some(columns) => columns.iter().zip(line.iter().map(cell)).collect(),
        None => line.iter().map(cell).collect(),
    };
    Ok(lines.iter().map(value).collect())
}
