//! Asking a service for its own explanations. The caller knows what they look like.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::batch::{Patience, Sender};
use super::client::Body;
use super::endpoint::Endpoint;
use super::fault::Fault;
use crate::Result;
use crate::data::Inputs;
use crate::support::json;
use crate::target::metered::Meter;
use crate::target::tensors::{self, Data, Tensor};

impl Endpoint {
    /// Where the service explains its answers, without secrets.
    pub fn explainer_address(&self) -> Option<String> {
        self.explain_route.as_ref().map(|route| route.address.to_string())
    }

    /// The explanation of each input, or `None` for one that the service refuses.
    /// `read` finds them in a document that explains as many inputs as it is told.
    pub fn explain<T: Serialize + DeserializeOwned + Send + Sync>(
        &self,
        inputs: &Inputs,
        meter: &Meter,
        read: impl Fn(&Value, usize) -> Result<Vec<T>, String> + Sync,
    ) -> Result<Vec<Option<T>>> {
        let sender = Sender {
            client: &self.client,
            route: self.explain_route.as_ref().expect("the caller checked `explainer_address`"),
            meter,
            patience: Patience::Full,
            write: Box::new(|inputs| self.write_request(inputs, &[])),
            read: Box::new(|reply, count| {
                let explanations = read_reply(reply, count, &read).map_err(Fault::unusable_reply)?;
                Ok(explanations.into_iter().map(Some).collect())
            }),
            fixed_rows: self.codec.fixed_rows(),
        };
        sender.send_batch(inputs)
    }
}

/// A reply has one document for all its `count` inputs, or one for each.
fn read_reply<T>(
    reply: &Body,
    count: usize,
    read: impl Fn(&Value, usize) -> Result<Vec<T>, String>,
) -> Result<Vec<T>, String> {
    let documents = documents(reply)?;
    if let [for_all] = &documents[..] {
        return read(for_all, count);
    }
    if documents.len() != count {
        return Err(format!("it has {} explanations of {count} rows", documents.len()));
    }
    let mut explanations = Vec::new();
    for document in &documents {
        explanations.extend(read(document, 1)?);
    }
    Ok(explanations)
}

/// The JSON of an explainer's reply. An explainer that is a v2 model sends it as the strings of an output.
pub(super) fn documents(reply: &Body) -> Result<Vec<Value>, String> {
    let parse = |text: &str| json::from_python(text).map_err(|cause| format!("it is not JSON ({cause})"));
    if let Ok((_, outputs)) = tensors::decode(&reply.bytes, reply.json_length, "outputs")
        && let [Tensor { data: Data::Texts(texts), .. }] = &outputs[..]
    {
        return texts.iter().map(|text| parse(text)).collect();
    }
    Ok(vec![parse(&String::from_utf8_lossy(&reply.bytes))?])
}
