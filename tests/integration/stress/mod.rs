//! Stress tests. They take minutes and all of a device's memory, so they are ignored by default. Run them with
//! `--ignored --test-threads 1 stress::`.

mod memory;
mod repeats;
mod sizes;
