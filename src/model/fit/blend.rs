//! A weighted vote of candidates, and how its weights are found (Caruana and others, 2004).

use super::candidate::Candidate;
use super::race::Runner;

/// The vote has this many seats, and a candidate may hold several.
const SEATS: usize = 6;

#[derive(Clone, Debug)]
pub struct Blend {
    /// The heaviest first.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub candidate: Candidate,
    pub weight: f64,
    /// What its logits are multiplied by, so that it is as sure as it deserves to be.
    pub(super) confidence: f64,
}

impl Blend {
    pub fn of_one(candidate: Candidate) -> Self {
        Self { parts: vec![Part { candidate, weight: 1.0, confidence: 1.0 }] }
    }

    /// Fills the seats one by one, each with the finisher that then lowers the held-out error most.
    pub(super) fn best_of(finishers: &[Runner]) -> Self {
        let residuals: Vec<&[f64]> = finishers.iter().map(|runner| &runner.residuals[..]).collect();
        let mut parts = Vec::new();
        for (runner, seats) in finishers.iter().zip(seats(&residuals, SEATS)).filter(|&(_, seats)| seats > 0)
        {
            let weight = seats as f64 / SEATS as f64;
            parts.push(Part { candidate: runner.candidate.clone(), weight, confidence: runner.confidence });
        }
        parts.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        if let [only] = &mut parts[..] {
            only.confidence = 1.0;
        }
        Self { parts }
    }

    /// Where a candidate is among the parts, and so among the members of the blend's model.
    pub fn position_of(&self, candidate: &Candidate) -> Option<usize> {
        self.parts.iter().position(|part| part.candidate == *candidate)
    }

    pub fn leader(&self) -> &Candidate {
        &self.parts[0].candidate
    }
}

/// How many of `count` seats each gets. A tie goes to the earlier.
fn seats(residuals: &[&[f64]], count: usize) -> Vec<usize> {
    let mut seats = vec![0; residuals.len()];
    let mut summed = vec![0.0; residuals[0].len()];
    for _ in 0..count {
        let error_with =
            |own: &&[f64]| summed.iter().zip(*own).map(|(sum, own)| (sum + own).powi(2)).sum::<f64>();
        let errors: Vec<f64> = residuals.iter().map(error_with).collect();
        let best =
            (0..errors.len()).min_by(|&a, &b| errors[a].total_cmp(&errors[b])).expect("there is a finisher");
        seats[best] += 1;
        summed.iter_mut().zip(residuals[best]).for_each(|(sum, own)| *sum += own);
    }
    seats
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seats_go_to_those_whose_errors_cancel() {
        // Two parts of the first and one of the third have no error at all.
        assert_eq!(seats(&[&[1.0, -1.0], &[1.5, 1.5], &[-2.0, 2.0]], 6), [4, 0, 2]);
        assert_eq!(seats(&[&[0.1, 0.1], &[1.0, 1.0]], 6), [6, 0]);
    }
}
