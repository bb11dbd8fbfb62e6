//! What the command line calls things.

use std::ffi::OsStr;
use std::fmt::Display;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, Command};

pub fn one_of<T: Copy + Display>(text: &str, known: &[T]) -> Result<T, String> {
    let names: Vec<_> = known.iter().map(T::to_string).collect();
    let found = names.iter().position(|name| name.eq_ignore_ascii_case(text.trim()));
    found.map(|index| known[index]).ok_or_else(|| format!("choose from {}", names.join(", ")))
}

/// One of clap's own parsers, made to ignore case and surrounding spaces as [`one_of`] does.
#[derive(Clone)]
pub struct Forgiving<P>(pub P);

impl<P: TypedValueParser> TypedValueParser for Forgiving<P> {
    type Value = P::Value;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        text: &OsStr,
    ) -> Result<P::Value, clap::Error> {
        let text = text.to_string_lossy().trim().to_ascii_lowercase();
        self.0.parse_ref(command, arg, text.as_ref())
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.possible_values()
    }
}
