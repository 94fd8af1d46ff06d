//! Choosing points that differ from each other and stand for the rest.

use mimetry_kernels::add_scaled;
use rand::seq::index;

use crate::Result;
use crate::model::head::squared_distances;
use crate::support::cancel;
use crate::support::rng::Rng;

const STEPS: usize = 8;

/// The positions of `count` different `points`, each the nearest to a centre of k-means. `points` is `[points, width]`.
pub fn representatives(points: &[f32], width: usize, count: usize, rng: &mut Rng) -> Result<Vec<usize>> {
    let total = points.len() / width;
    if count >= total {
        return Ok((0..total).collect());
    }
    let point = |position: usize| &points[position * width..][..width];
    let mut centres = Vec::from_iter(index::sample(rng, total, count).iter().map(point)).concat();
    for _ in 0..STEPS {
        cancel::check()?;
        let mut members = vec![Vec::new(); count];
        for (position, distances) in squared_distances(points, &centres, width).chunks(count).enumerate() {
            members[nearest(distances, 0..count)].push(position);
        }
        for (centre, members) in
            centres.chunks_mut(width).zip(members).filter(|(_, members)| !members.is_empty())
        {
            centre.fill(0.0);
            for &member in &members {
                add_scaled(centre, (members.len() as f32).recip(), point(member));
            }
        }
    }
    let mut is_taken = vec![false; total];
    let take_nearest = |distances: &[f32]| {
        let position = nearest(distances, (0..total).filter(|&position| !is_taken[position]));
        is_taken[position] = true;
        position
    };
    Ok(squared_distances(&centres, points, width).chunks(total).map(take_nearest).collect())
}

fn nearest(distances: &[f32], among: impl Iterator<Item = usize>) -> usize {
    among.min_by(|&a, &b| distances[a].total_cmp(&distances[b])).expect("there are more points than centres")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::rng;

    #[test]
    fn each_cluster_is_stood_for_by_its_middle_and_no_point_comes_twice() {
        for seed in 0..20 {
            let rng = &mut rng::seeded(seed, "test");
            let mut chosen = representatives(&[0.0, 1.0, 2.0, 100.0, 101.0, 102.0], 1, 2, rng).unwrap();
            chosen.sort_unstable();
            assert_eq!(chosen, [1, 4]);
            assert_eq!(representatives(&[5.0; 4], 1, 3, rng).unwrap(), [0, 1, 2]);
        }
    }
}
