//! Small sums, and numbers as people read them.

/// `25000` as `25,000`.
pub fn grouped(count: usize) -> String {
    indicatif::HumanCount(count as u64).to_string()
}

/// `0.9613` as `96.1%`. Only a perfect share reads 100.0%.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", if share < 1.0 { (100.0 * share).min(99.9) } else { 100.0 * share })
}

/// With four significant digits, or all those before the point: `0.001235`, `12.35`, `123457`.
pub fn significant(number: f64) -> String {
    let digits = if number == 0.0 { 0.0 } else { 3.0 - number.abs().log10().floor() };
    let text = format!("{number:.decimals$}", decimals = digits.clamp(0.0, 30.0) as usize);
    text.parse::<f64>().map_or(text, |rounded| rounded.to_string())
}

/// The position of the largest value; the first on a tie.
pub fn argmax(values: &[f32]) -> usize {
    (0..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}

/// The position of the largest of these scores, and how far it is above the next.
pub fn leader(scores: &[f32]) -> (usize, f32) {
    let top = argmax(scores);
    let second = scores[..top].iter().chain(&scores[top + 1..]).copied().fold(0.0, f32::max);
    (top, scores[top] - second)
}

pub fn softmax(logits: &[f32]) -> Vec<f32> {
    let top = logits.iter().copied().fold(f32::MIN, f32::max);
    let weights: Vec<f32> = logits.iter().map(|logit| (logit - top).exp()).collect();
    let total: f32 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

pub fn l1_distance(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(a, b)| f64::from((a - b).abs())).sum()
}

/// `None` if there are no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

/// The mean of the `rows`, which have this `width`.
pub fn mean_row(rows: &[f32], width: usize) -> Vec<f32> {
    let mut mean = vec![0.0; width];
    let share = width as f32 / rows.len() as f32;
    for row in rows.chunks(width) {
        mean.iter_mut().zip(row).for_each(|(mean, value)| *mean += share * value);
    }
    mean
}

/// The mean, and the root of the mean squared distance from it. Both are 0 if there are no values.
pub fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let centre = mean(values.iter().copied()).unwrap_or(0.0);
    let variance = mean(values.iter().map(|value| (value - centre).powi(2))).unwrap_or(0.0);
    (centre, variance.sqrt())
}

/// The positions of at most `count` items out of `total`, evenly spread and with the last among them.
pub fn evenly_spread(total: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = count.min(total);
    (1..=count).map(move |step| step * total / count - 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn a_flawed_copy_never_reads_as_perfect() {
        assert_eq!([0.99996, 1.0, 0.5].map(percent), ["99.9%", "100.0%", "50.0%"]);
    }
}
