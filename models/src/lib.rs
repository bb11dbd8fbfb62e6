//! Transformers with pretrained weights, built only from [`manymat::ops`].
//!
//! [`bert`] and [`llama`] are the models. The other modules find their files and load their weights onto a
//! device.

pub mod bert;
mod checkpoint;
pub mod command;
mod hub;
mod layers;
pub mod llama;
mod weights;

pub use checkpoint::Checkpoint;
