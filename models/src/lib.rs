//! Transformers on real weights, built from [`manymat::ops`] alone.
//!
//! [`bert`] and [`llama`] are the models. The rest finds their files and puts weights on a device.

pub mod bert;
mod checkpoint;
pub mod command;
mod hub;
mod layers;
pub mod llama;
mod weights;

pub use checkpoint::Checkpoint;
