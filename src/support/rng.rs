//! Seeded randomness. Nothing in Mimetry draws from a global generator.

use rand::SeedableRng;

/// ChaCha gives the same stream on every platform.
pub type Rng = rand_chacha::ChaCha8Rng;

/// A generator of its own for each purpose, so that drawing more for one never shifts another.
pub fn seeded(seed: u64, purpose: &str) -> Rng {
    Rng::from_seed(blake3::derive_key(purpose, &seed.to_le_bytes()))
}

/// An independent generator, to hand to another thread.
pub fn fork(rng: &mut Rng) -> Rng {
    Rng::from_rng(rng)
}
