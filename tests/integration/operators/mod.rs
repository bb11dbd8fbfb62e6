//! The operators against values that were worked out without them.
//!
//! Each kind of call costs a device a compile. So the main form of an operator runs on every device,
//! and its other options on the host alone: `manymat-testkit` compares the devices with that.

mod attention;
mod elementwise;
mod empty;
mod extremes;
mod far;
mod gradients;
mod in_place;
mod index;
mod integer_views;
mod plans;
mod position;
mod post;
mod products;
mod random;
mod refusals;
mod routes;
mod rows;
mod scatter;
mod support;
mod tensors;
