//! What is written down about each request to a URL.

pub mod reply_cache;

pub use reply_cache::{Meter, Purpose, ReplyCache, RowCounts};
