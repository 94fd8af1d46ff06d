//! The statistic that PRADA watches: how normal the distances between one caller's queries look.

use std::collections::BTreeMap;

use statrs::statistics::Statistics;

use super::shapiro;

/// There is a test after every so many queries.
const TEST_EVERY: usize = 10;
/// The distances that a class needs to take part in a test.
const FEWEST_OF_A_CLASS: usize = 10;
/// The distances that a test needs.
pub const FEWEST_IN_ALL: usize = 101;
/// A distance so many standard deviations from the mean is left out of a test.
const OUTLIER_DEVIATIONS: f64 = 3.0;

/// Follows one caller.
#[derive(Default)]
pub struct Detector {
    classes: BTreeMap<String, ClassHistory>,
    query_count: usize,
}

impl Detector {
    pub fn query_count(&self) -> usize {
        self.query_count
    }

    /// Takes one encoded query with its answer. Returns the Shapiro-Wilk statistic, if a test is due.
    pub fn observe(&mut self, query: &[f32], label: &str) -> Option<f64> {
        self.query_count += 1;
        match self.classes.get_mut(label) {
            Some(class) => class.add(query),
            None => {
                self.classes.insert(label.into(), ClassHistory::starting_with(query));
            }
        }
        if self.query_count.is_multiple_of(TEST_EVERY) { self.test() } else { None }
    }

    fn test(&self) -> Option<f64> {
        let classes = self.classes.values().filter(|class| class.distances.len() >= FEWEST_OF_A_CLASS);
        let mut distances: Vec<f64> = classes.flat_map(|class| &class.distances).copied().collect();
        let mean = distances.iter().mean();
        let deviation = distances.iter().population_std_dev();
        distances.retain(|distance| (distance - mean).abs() < OUTLIER_DEVIATIONS * deviation);
        if distances.len() < FEWEST_IN_ALL {
            return None;
        }
        shapiro::statistic(distances)
    }
}

/// The queries that got one answer.
struct ClassHistory {
    /// The queries that lay far enough from those kept before them. `[kept, features]`
    kept: Vec<f32>,
    /// How far each of those lay.
    kept_distances: Vec<f64>,
    /// How far the next one must lie. It never falls.
    far_enough: f64,
    /// For each query but the first, the distance to the nearest kept one.
    distances: Vec<f64>,
}

impl ClassHistory {
    fn starting_with(query: &[f32]) -> Self {
        Self { kept: query.to_vec(), kept_distances: vec![0.0], far_enough: 0.0, distances: Vec::new() }
    }

    fn add(&mut self, query: &[f32]) {
        let squares = self.kept.chunks(query.len()).map(|kept| squared_distance(kept, query));
        let distance = f64::from(squares.fold(f32::INFINITY, f32::min)).sqrt();
        self.distances.push(distance);
        if distance > self.far_enough {
            self.kept.extend(query);
            self.kept_distances.push(distance);
            let mean = self.kept_distances.iter().mean();
            let deviation = self.kept_distances.iter().population_std_dev();
            self.far_enough = self.far_enough.max(mean - deviation);
        }
    }
}

/// Summed in lanes, which the compiler turns into vector instructions.
fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    const LANES: usize = 16;
    let (a_chunks, a_rest) = a.as_chunks::<LANES>();
    let (b_chunks, b_rest) = b.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        lanes = std::array::from_fn(|lane| lanes[lane] + (a[lane] - b[lane]).powi(2));
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| (a - b).powi(2));
    lanes.into_iter().chain(rest).sum()
}
