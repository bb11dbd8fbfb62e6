//! The operators against values that were worked out without them.
//!
//! Each kind of call costs a device a compile. So the main form of an operator runs on every device,
//! and its other options run on the host, which the table of devices against the host then vouches for.

mod attention;
mod elementwise;
mod empty;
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
mod rows;
mod support;
mod tensors;
