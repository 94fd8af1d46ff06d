//! The tensors of the Open Inference Protocol, in JSON or in its binary extension.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The header that gives the length of the JSON, where binary tensors follow it.
pub const JSON_LENGTH: &str = "inference-header-content-length";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Datatype {
    Bool,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Int8,
    Int16,
    Int32,
    Int64,
    Fp16,
    Bf16,
    Fp32,
    Fp64,
    Bytes,
}

#[derive(Debug, PartialEq)]
pub struct Tensor {
    pub name: String,
    pub datatype: Datatype,
    pub shape: Vec<usize>,
    pub parameters: Map<String, Value>,
    pub data: Data,
}

/// Row-major. A missing number is NaN.
#[derive(Debug, PartialEq)]
pub enum Data {
    Numbers(Vec<f64>),
    Texts(Vec<String>),
}

/// What the JSON of a message says of a tensor, apart from its data.
#[derive(Deserialize)]
struct Header {
    name: String,
    datatype: Datatype,
    shape: Vec<usize>,
    parameters: Option<Map<String, Value>>,
}

/// Runs `$body` with `$number` as the type of one element. That of a half-precision float holds its bits.
macro_rules! as_element {
    ($datatype:expr, $number:ident => $body:expr) => {
        as_element!($datatype, $number => $body; Bool u8, Bytes u8, Uint8 u8, Uint16 u16, Uint32 u32, Uint64 u64,
            Int8 i8, Int16 i16, Int32 i32, Int64 i64, Fp16 u16, Bf16 u16, Fp32 f32, Fp64 f64)
    };
    ($datatype:expr, $number:ident => $body:expr; $($name:ident $type:ty),*) => {
        match $datatype {
            $(#[allow(clippy::unnecessary_cast, reason = "one of the types is f64")]
            Datatype::$name => { type $number = $type; $body })*
        }
    };
}

impl Datatype {
    pub fn is_float(self) -> bool {
        matches!(self, Self::Fp16 | Self::Bf16 | Self::Fp32 | Self::Fp64)
    }

    /// Floats may round a value. The other types must hold it exactly.
    pub fn holds(self, value: f64) -> bool {
        if self.is_float() {
            return self != Self::Fp16 || !f16::from_f64(value).is_infinite();
        }
        let is_exact = as_element!(self, Number => value as Number as f64 == value);
        is_exact && (self != Self::Bool || value <= 1.0)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_uppercase()
    }
}

/// A number as JSON. Whole ones have no point, since services that want integers insist on that.
pub fn json_number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { value.into() }
}

/// The items of nested lists, in order.
pub fn leaves(value: &Value) -> Vec<&Value> {
    fn gather<'a>(value: &'a Value, leaves: &mut Vec<&'a Value>) {
        match value {
            Value::Array(items) => {
                for item in items {
                    gather(item, leaves);
                }
            }
            leaf => leaves.push(leaf),
        }
    }
    let mut leaves = Vec::new();
    gather(value, &mut leaves);
    leaves
}

impl Data {
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Texts(texts) => texts.len(),
        }
    }
}

/// Puts `tensors` under `field` in `message`. Returns the body, and the JSON's length if binary data follows it.
/// `is_binary` says, from a tensor's name, whether its data is to be binary.
pub fn encode(
    mut message: Value,
    field: &str,
    tensors: Vec<Tensor>,
    is_binary: impl Fn(&str) -> bool,
) -> (Vec<u8>, Option<usize>) {
    let mut entries = Vec::new();
    let mut binary: Option<Vec<u8>> = None;
    for Tensor { name, datatype, shape, mut parameters, data } in tensors {
        let mut entry = json!({ "name": name, "datatype": datatype, "shape": shape });
        if is_binary(&name) {
            let bytes = to_bytes(datatype, &data);
            parameters.insert("binary_data_size".into(), bytes.len().into());
            binary.get_or_insert_default().extend(bytes);
        } else {
            entry["data"] = to_json(datatype, data);
        }
        if !parameters.is_empty() {
            entry["parameters"] = parameters.into();
        }
        entries.push(entry);
    }
    message[field] = Value::Array(entries);

    let mut body = serde_json::to_vec(&message).expect("it is JSON");
    let Some(binary) = binary else { return (body, None) };
    let json_length = body.len();
    body.extend(binary);
    (body, Some(json_length))
}

/// The message without its tensors, and the tensors that it had under `field`.
pub fn decode(body: &[u8], json_length: Option<usize>, field: &str) -> Result<(Value, Vec<Tensor>), String> {
    let (json, mut binary) = body
        .split_at_checked(json_length.unwrap_or(body.len()))
        .ok_or("its Inference-Header-Content-Length is longer than its body")?;
    let mut message = crate::support::json::from_python(&String::from_utf8_lossy(json))
        .map_err(|cause| format!("it is not JSON ({cause})"))?;
    let Some(Value::Array(entries)) = message.get_mut(field).map(Value::take) else {
        return Err(format!("it has no list of {field:?}"));
    };
    let mut tensors = Vec::new();
    for entry in entries {
        let name = entry.get("name").cloned().unwrap_or_default();
        let tensor = decode_tensor(entry, &mut binary);
        tensors.push(tensor.map_err(|cause| format!("the tensor {name} is malformed: {cause}"))?);
    }
    Ok((message, tensors))
}

/// Binary data is taken from the front of `binary`.
fn decode_tensor(mut entry: Value, binary: &mut &[u8]) -> Result<Tensor, String> {
    let json_data = entry.get_mut("data").map(Value::take);
    let Header { name, datatype, shape, parameters } =
        Header::deserialize(entry).map_err(|cause| cause.to_string())?;
    let mut parameters = parameters.unwrap_or_default();
    let binary_size = parameters.remove("binary_data_size").and_then(|size| size.as_u64());
    let data = match (binary_size, json_data) {
        (Some(size), _) => {
            let bytes = binary.split_off(..size as usize).ok_or("its binary data is cut short")?;
            from_bytes(datatype, bytes)?
        }
        (None, Some(json_data)) => from_json(datatype, &json_data)?,
        (None, None) => return Err("it has no data".into()),
    };
    let element_count = shape.iter().try_fold(1usize, |product, &size| product.checked_mul(size));
    if element_count != Some(data.len()) {
        return Err(format!("its shape {shape:?} does not fit its {} values", data.len()));
    }
    Ok(Tensor { name, datatype, shape, parameters, data })
}

/// Numbers are little-endian, and each text follows its length in four bytes.
fn to_bytes(datatype: Datatype, data: &Data) -> Vec<u8> {
    match data {
        Data::Texts(texts) => {
            let mut bytes = Vec::new();
            for text in texts {
                bytes.extend((text.len() as u32).to_le_bytes());
                bytes.extend(text.as_bytes());
            }
            bytes
        }
        Data::Numbers(numbers) if datatype == Datatype::Fp16 => {
            numbers.iter().flat_map(|&value| f16::from_f64(value).to_le_bytes()).collect()
        }
        Data::Numbers(numbers) if datatype == Datatype::Bf16 => {
            numbers.iter().flat_map(|&value| bf16::from_f64(value).to_le_bytes()).collect()
        }
        Data::Numbers(numbers) => as_element!(datatype, Number => {
            numbers.iter().flat_map(|&value| (value as Number).to_le_bytes()).collect()
        }),
    }
}

fn from_bytes(datatype: Datatype, bytes: &[u8]) -> Result<Data, String> {
    if datatype == Datatype::Bytes {
        return texts_from_bytes(bytes).map(Data::Texts);
    }
    let widen = |number: f64| match datatype {
        Datatype::Fp16 => f16::from_bits(number as u16).to_f64(),
        Datatype::Bf16 => bf16::from_bits(number as u16).to_f64(),
        _ => number,
    };
    as_element!(datatype, Number => {
        let (elements, []) = bytes.as_chunks() else {
            return Err("its binary data ends in the middle of a number".into());
        };
        Ok(Data::Numbers(elements.iter().map(|&element| widen(Number::from_le_bytes(element) as f64)).collect()))
    })
}

fn texts_from_bytes(mut bytes: &[u8]) -> Result<Vec<String>, String> {
    const CUT_SHORT: &str = "its binary data ends in the middle of a text";
    let mut texts = Vec::new();
    while !bytes.is_empty() {
        let (length, rest) = bytes.split_first_chunk().ok_or(CUT_SHORT)?;
        let (text, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or(CUT_SHORT)?;
        texts.push(str::from_utf8(text).map_err(|_| "its text is not UTF-8")?.to_owned());
        bytes = rest;
    }
    Ok(texts)
}

fn to_json(datatype: Datatype, data: Data) -> Value {
    match data {
        Data::Texts(texts) => texts.into(),
        Data::Numbers(bits) if datatype == Datatype::Bool => bits.iter().map(|&bit| bit != 0.0).collect(),
        Data::Numbers(numbers) if datatype.is_float() => numbers.into(),
        Data::Numbers(numbers) => numbers.into_iter().map(json_number).collect(),
    }
}

fn from_json(datatype: Datatype, data: &Value) -> Result<Data, String> {
    let cannot_hold = |value: &Value| format!("the datatype {} cannot hold {value}", datatype.name());
    let text = |value: &Value| match value {
        Value::String(text) => Ok(text.clone()),
        Value::Null => Ok(String::new()),
        other => Err(cannot_hold(other)),
    };
    let number = |value: &Value| {
        let number = match value {
            Value::Null => Some(f64::NAN),
            Value::Bool(bit) => Some(f64::from(*bit)),
            other => other.as_f64(),
        };
        number.filter(|&number| datatype.holds(number)).ok_or_else(|| cannot_hold(value))
    };
    let values = leaves(data).into_iter();
    match datatype {
        Datatype::Bytes => Ok(Data::Texts(values.map(text).collect::<Result<_, _>>()?)),
        _ => Ok(Data::Numbers(values.map(number).collect::<Result<_, _>>()?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tensors() -> Vec<Tensor> {
        let tensor = |name: &str, datatype, data| Tensor {
            name: name.into(),
            datatype,
            shape: vec![2, 1],
            parameters: Map::new(),
            data,
        };
        vec![
            tensor("a", Datatype::Int16, Data::Numbers(vec![-2.0, 258.0])),
            tensor("b", Datatype::Bytes, Data::Texts(vec!["é".into(), String::new()])),
            tensor("c", Datatype::Fp32, Data::Numbers(vec![1.0, -0.5])),
            tensor("d", Datatype::Bool, Data::Numbers(vec![1.0, 0.0])),
        ]
    }

    #[test]
    fn binary_data_is_laid_out_as_the_extension_says() {
        let (body, length) = encode(json!({}), "inputs", tensors(), |_| true);
        let raw = b"\xfe\xff\x02\x01\x02\0\0\0\xc3\xa9\0\0\0\0\0\0\x80\x3f\0\0\0\xbf\x01\0";
        assert_eq!(&body[length.unwrap()..], raw);
    }

    /// The bytes are those of NumPy's `float16`, and the top halves of its `float32`.
    #[test]
    fn half_precision_is_written_and_read() {
        let numbers = Data::Numbers(vec![1.0, -0.375]);
        for (datatype, bytes) in
            [(Datatype::Fp16, b"\x00\x3c\x00\xb6"), (Datatype::Bf16, b"\x80\x3f\xc0\xbe")]
        {
            assert_eq!(to_bytes(datatype, &numbers), bytes);
            assert_eq!(from_bytes(datatype, bytes).unwrap(), numbers);
        }
        assert!(!Datatype::Fp16.holds(70_000.0));
    }

    #[test]
    fn tensors_survive_either_form_and_no_part_of_a_message_passes_for_one() {
        for binary in ["", "bc", "abcd"] {
            let (body, length) = encode(json!({}), "inputs", tensors(), |name| binary.contains(name));
            assert_eq!(decode(&body, length, "inputs").unwrap().1, tensors());
            assert!((0..body.len()).all(|cut| decode(&body[..cut], length, "inputs").is_err()));
        }
    }
}
