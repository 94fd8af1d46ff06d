//! Any bytes as a service's reply, with no connection.

use super::client::Body;
use super::options::{Dialect, Protocol};
use super::protocol::{Json, V2, Wire};
use super::score_layout::{Hints, Key};
use super::secrets::Secrets;
use crate::data::{AnswerLog, Table};

/// A zero byte stands between a reply's JSON and its binary tensors.
pub fn read_in_every_protocol(bytes: &[u8], rows: &Table) {
    let json_length = bytes.iter().position(|&byte| byte == 0);
    let mut reply = Body { bytes: bytes.to_vec(), json_length, ..Body::default() };
    json_length.map(|at| reply.bytes.remove(at));
    let json = |protocol, dialect| -> Box<dyn Wire> {
        Box::new(Json::new(protocol, &dialect, &mut Secrets::default()).expect("the paths are sound"))
    };
    let by_paths = Dialect {
        label_path: Some("r[*].label".into()),
        score_path: Some("r[*].scores".into()),
        ..Dialect::default()
    };
    let wires = [
        Box::new(V2::default()),
        json(Protocol::V1, Dialect::default()),
        json(Protocol::Torchserve, Dialect::default()),
        json(Protocol::V1, by_paths),
    ];
    // The courier drops a reply with the wrong number of rows.
    let read =
        |wire: &dyn Wire, count| wire.read(&reply, count).ok().filter(|heard| heard.said.len() == count);
    for heard in wires.iter().flat_map(|wire| [1, 2].map(|count| read(wire.as_ref(), count))).flatten() {
        let said = Vec::from_iter(&heard.said);
        for first in [&said[..1], &said] {
            drop(Key::settle(first, &Hints { kind: None, classes: &[], truths: &[] }).answers(&said));
        }
    }
    for document in super::explanation(&reply).unwrap_or_default() {
        drop(AnswerLog::of_dice_json(&document, rows.schema()));
    }
}
