//! Image sets as their makers ship them, with a file for each format. `data/formats.rs` lists them.

pub mod array;
pub mod cifar;
pub mod idx;
pub mod parquet_images;
mod picture;
pub mod picture_folders;
pub mod svhn;

#[cfg(test)]
mod tests;
