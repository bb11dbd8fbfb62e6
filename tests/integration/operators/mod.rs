//! Tests of the operators against independently derived values.
//!
//! Every variant of a call compiles a kernel. To save time, an operator's main form runs on every device, and its
//! other options only on the reference and the host. `manymat-testkit` compares the devices with the reference.

mod attention;
mod attention_options;
mod elementwise;
mod empty;
mod extremes;
mod far;
mod gradients;
mod half_precision;
mod host;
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
