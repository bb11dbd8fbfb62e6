//! Lowering against made-up devices.
