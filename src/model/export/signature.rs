//! The inputs of an exported model, and the nodes that encode them as [`Input::encode`] does.

use super::builder::Builder;
use crate::data::{Column, Domain, Schema, Shape};
use crate::model::Input;
use crate::onnx::proto::{Attribute, element};
use crate::support::names;

/// How raw inputs come in.
#[derive(Clone)]
pub struct Signature {
    pub ports: Vec<Port>,
    pub layout: Layout,
}

#[derive(Clone)]
pub struct Port {
    pub name: String,
    pub element: i32,
    /// Without the batch.
    pub sizes: Vec<usize>,
}

#[derive(Clone)]
pub enum Layout {
    Columns(Vec<Source>),
    /// For each channel, the values of a black and of a white pixel.
    Pixels {
        is_channels_last: bool,
        ends: Vec<[f64; 2]>,
    },
}

/// Where a column comes in.
#[derive(Clone)]
pub struct Source {
    pub column: String,
    pub port: usize,
    pub position: usize,
    /// The number for each level, where the port takes numbers.
    pub codes: Vec<(String, f64)>,
    /// What the port's users write for a missing level.
    pub mark_of_missing: Option<String>,
}

impl Signature {
    /// One input a column, or pixels from 0 to 1 with their channels first.
    pub fn usual(input: &Input) -> Self {
        match input {
            &Input::Image(Shape { channels, height, width }) => Self {
                ports: vec![Port {
                    name: "input".into(),
                    element: element::FLOAT,
                    sizes: vec![channels, height, width],
                }],
                layout: Layout::Pixels { is_channels_last: false, ends: vec![[0.0, 1.0]; channels] },
            },
            Input::Table(Schema { columns }) => {
                let port = |Column { name, domain }: &Column| {
                    let element = match *domain {
                        Domain::Categorical { .. } => element::STRING,
                        // Far from zero, as dates are, 32 bits would blur a narrow range.
                        Domain::Numeric { min, max, .. } if max > min && min.abs() > 100.0 * (max - min) => {
                            element::DOUBLE
                        }
                        Domain::Numeric { .. } => element::FLOAT,
                    };
                    Port { name: name.clone(), element, sizes: vec![1] }
                };
                let source = |(port, column): (usize, &Column)| Source {
                    column: column.name.clone(),
                    port,
                    position: 0,
                    codes: Vec::new(),
                    mark_of_missing: None,
                };
                Self {
                    ports: columns.iter().map(port).collect(),
                    layout: Layout::Columns(columns.iter().enumerate().map(source).collect()),
                }
            }
        }
    }

    pub(super) fn encode(&self, graph: &mut Builder, input: &Input) -> String {
        match (input, &self.layout) {
            (&Input::Image(shape), Layout::Pixels { is_channels_last, ends }) => {
                self.pixels(graph, shape, *is_channels_last, ends)
            }
            (Input::Table(schema), Layout::Columns(sources)) => {
                let rows: Vec<String> = self
                    .ports
                    .iter()
                    .map(|port| graph.reshape(&port.name, &[port.sizes.iter().product()]))
                    .collect();
                let mut parts = Vec::new();
                for Column { name, domain } in &schema.columns {
                    let source =
                        sources.iter().find(|source| source.column == *name).expect("the target takes it");
                    let (cells, element) =
                        (graph.pick(&rows[source.port], [source.position]), self.ports[source.port].element);
                    match domain {
                        &Domain::Numeric { min, max, decimals, .. } => {
                            let wide = if element == element::FLOAT {
                                as_typed(graph, &cells, decimals)
                            } else {
                                graph.cast(&cells, element::DOUBLE)
                            };
                            let both = scaled(graph, &wide, min, if max > min { max - min } else { 1.0 });
                            parts.extend(both.into_iter().take(domain.encoded_width()));
                        }
                        Domain::Categorical { levels } => {
                            let by = if element == element::STRING { named_level } else { coded_level };
                            let is_level = by(graph, &cells, levels, source);
                            parts.push(graph.cast(&is_level, element::FLOAT));
                        }
                    }
                }
                graph.across("Concat", &Vec::from_iter(&parts))
            }
            _ => unreachable!("a copy takes what its target does"),
        }
    }

    fn pixels(&self, graph: &mut Builder, shape: Shape, is_channels_last: bool, ends: &[[f64; 2]]) -> String {
        let (Shape { channels, height, width }, raw) =
            (shape, graph.cast(&self.ports[0].name, element::FLOAT));
        let images = if is_channels_last {
            let images = graph.reshape(&raw, &[height, width, channels]);
            graph.node("Transpose", &[&images], vec![Attribute::wholes("perm", [0, 3, 1, 2])])
        } else {
            graph.reshape(&raw, &[channels, height, width])
        };
        let mut per_channel = |value: fn(f64, f64) -> f64| {
            let values: Vec<f32> = ends.iter().map(|&[black, white]| value(black, white) as f32).collect();
            graph.floats(&[channels, 1, 1], &values)
        };
        let (grey, reach) = (per_channel(f64::midpoint), per_channel(|black, white| (white - black) / 2.0));
        let centred = graph.plain("Sub", &[&images, &grey]);
        graph.plain("Div", &[&centred, &reach])
    }
}

/// In 32 bits 0.3 is 0.30000001, which may lie on the other side of a tree's threshold. This gives 0.3 back.
fn as_typed(graph: &mut Builder, cells: &String, decimals: u8) -> String {
    let (wide, scale) = (graph.cast(cells, element::DOUBLE), graph.doubles(&[10f64.powi(decimals.into())]));
    let steps = graph.plain("Mul", &[&wide, &scale]);
    let whole = graph.plain("Round", &[&steps]);
    let rounded = graph.plain("Div", &[&whole, &scale]);
    let narrow = graph.cast(&rounded, element::FLOAT);
    let is_same = graph.plain("Equal", &[&narrow, cells]);
    graph.plain("Where", &[&is_same, &rounded, &wide])
}

/// The scaled number, and whether it is missing.
fn scaled(graph: &mut Builder, wide: &String, min: f64, span: f64) -> [String; 2] {
    let (min, span) = (graph.doubles(&[min]), graph.doubles(&[span]));
    let shifted = graph.plain("Sub", &[wide, &min]);
    let scaled = graph.plain("Div", &[&shifted, &span]);
    let (scaled, zero) = (graph.cast(&scaled, element::FLOAT), graph.floats(&[1], &[0.0]));
    let is_missing = graph.plain("IsNaN", &[&scaled]);
    [graph.plain("Where", &[&is_missing, &zero, &scaled]), graph.cast(&is_missing, element::FLOAT)]
}

fn named_level(graph: &mut Builder, cells: &String, levels: &[String], source: &Source) -> String {
    let mark = source.mark_of_missing.iter().filter(|mark| !levels.contains(mark));
    let alias = mark.filter_map(|mark| Some((mark, names::find_level(levels, mark)?)));
    let (keys, positions): (Vec<&str>, Vec<usize>) =
        levels.iter().zip(0..).chain(alias).map(|(level, position)| (level.as_str(), position)).unzip();
    let lookup = vec![Attribute::texts("keys_strings", keys), Attribute::wholes("values_int64s", positions)];
    let (position, all) =
        (graph.node("LabelEncoder", &[cells], lookup), graph.wholes((0..levels.len() as i64).collect()));
    graph.plain("Equal", &[&position, &all])
}

fn coded_level(graph: &mut Builder, cells: &String, levels: &[String], source: &Source) -> String {
    let (known, codes): (Vec<String>, Vec<f64>) = source.codes.iter().cloned().unzip();
    // NaN equals nothing, so a missing value is compared as infinity.
    let code = |found: Option<usize>| match found.map(|at| codes[at] as f32) {
        Some(code) if code.is_nan() => f32::INFINITY,
        code => code.unwrap_or(f32::NAN),
    };
    let codes: Vec<f32> = names::find_levels(&known, levels).into_iter().map(code).collect();
    let (codes, infinity) = (graph.floats(&[levels.len()], &codes), graph.floats(&[1], &[f32::INFINITY]));
    let cells = graph.cast(cells, element::FLOAT);
    let is_missing = graph.plain("IsNaN", &[&cells]);
    let cells = graph.plain("Where", &[&is_missing, &infinity, &cells]);
    graph.plain("Equal", &[&cells, &codes])
}
