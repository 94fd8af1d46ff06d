//! The master key, and the random numbers that it gives each client.
//!
//! Marks that are deployed must verify in every later release, so nothing here may change. That is why no
//! library's sampler is used.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use super::ClientId;

/// It has no `Debug` and no `Display`, so that it reaches no log.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Secret([u8; 32]);

impl Secret {
    /// From a generator that the system seeds.
    pub fn random() -> Self {
        Self(rand::random())
    }

    /// A key that anyone can work out, for an audit that only measures.
    pub fn of_seed(seed: u64) -> Self {
        Self(blake3::derive_key("mimetry watermark trial", &seed.to_le_bytes()))
    }

    /// Independent standard normal numbers. One client's tell nothing of another's, or of the master key.
    pub(super) fn normals(&self, client: Option<&ClientId>, count: usize) -> Vec<f64> {
        let whose = client.map_or("master".into(), |client| format!("client {client}"));
        let mut stream = blake3::Hasher::new_keyed(&self.0).update(whose.as_bytes()).finalize_xof();
        let draw = |_| {
            let mut bytes = [0; 4];
            stream.fill(&mut bytes);
            Normal::standard().inverse_cdf((f64::from(u32::from_le_bytes(bytes)) + 0.5) / 2f64.powi(32))
        };
        (0..count).map(draw).collect()
    }
}

impl TryFrom<String> for Secret {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or("the secret is not 32 bytes in Base64")
    }
}

impl From<Secret> for String {
    fn from(secret: Secret) -> Self {
        BASE64_STANDARD.encode(secret.0)
    }
}
