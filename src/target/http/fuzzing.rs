//! Any bytes as a service's reply, with no connection.

use super::client::Body;
use super::credentials::Secrets;
use super::explanations;
use super::options::Dialect;
use super::protocol::{self, Codec, Protocol};
use super::reply::{self, Hints, Prediction, ScoreLayout};
use crate::data::{AnswerLog, Table};
use crate::target::form::Form;

/// Errors are expected. Only a panic is a finding.
pub fn read_in_every_protocol(bytes: &[u8], rows: &Table) {
    // A zero byte stands between a reply's JSON and its binary tensors.
    let json_length = bytes.iter().position(|&byte| byte == 0);
    let mut reply = Body { bytes: bytes.to_vec(), json_length, ..Body::default() };
    if let Some(separator) = json_length {
        reply.bytes.remove(separator);
    }

    let with_paths = Dialect {
        label_path: Some("r[*].label".into()),
        score_path: Some("r[*].scores".into()),
        ..Dialect::default()
    };
    for (protocol, dialect) in [
        (Protocol::V2, Dialect::default()),
        (Protocol::V1, Dialect::default()),
        (Protocol::Torchserve, Dialect::default()),
        (Protocol::Csv, Dialect::default()),
        (Protocol::V1, with_paths),
    ] {
        let codec = protocol::codec(protocol, "/", &dialect, &Form::default(), &Secrets::default());
        let codec = codec.expect("the paths are sound");
        for count in [1, 2] {
            read_as_answers(codec.as_ref(), &reply, count);
        }
    }
    for document in explanations::documents(&reply).unwrap_or_default() {
        drop(AnswerLog::of_dice_json(&document, rows.schema()));
    }
}

fn read_as_answers(codec: &dyn Codec, reply: &Body, count: usize) {
    let Ok(reply) = codec.read(reply, count) else { return };
    // A reply with the wrong number of rows never gets past `batch`.
    if reply.values.len() != count {
        return;
    }
    let values = Vec::from_iter(&reply.values);
    let hints = Hints::default();
    for first in [&values[..1], &values] {
        let Some(reading) = codec.stated_reading().or_else(|| reply::infer_reading(first, &hints).ok()?)
        else {
            continue;
        };
        let predictions: Vec<Prediction> =
            values.iter().filter_map(|value| reading.apply(value).ok()?).collect();
        let predictions = Vec::from_iter(&predictions);
        drop(reply::choices_after(values[0], values[count - 1], &hints));
        if !predictions.is_empty() {
            drop(ScoreLayout::infer(&predictions[..1], &hints).answers(&predictions));
        }
    }
}
