//! The kinds of input, and the defaults that differ between them.

/// Which family of data, targets and methods something belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InputKind {
    Table,
    Image,
}

pub struct KindDefaults {
    /// The kind's name in messages.
    pub plural: &'static str,
    /// The queries in one trial.
    pub budget: usize,
    /// How many times each trial is repeated.
    pub seeds: usize,
    /// Whether a copy's network is large enough to keep several threads or a GPU busy.
    pub has_large_networks: bool,
    /// How many inputs the report's page shows as examples.
    pub examples_shown: usize,
}

impl InputKind {
    pub const fn defaults(self) -> KindDefaults {
        match self {
            Self::Table => KindDefaults {
                plural: "tables",
                budget: 1000,
                seeds: 5,
                has_large_networks: false,
                examples_shown: 8,
            },
            Self::Image => KindDefaults {
                plural: "images",
                budget: 10_000,
                seeds: 1,
                has_large_networks: true,
                examples_shown: 24,
            },
        }
    }
}
