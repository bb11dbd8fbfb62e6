//! Parsers for the values of options.

use std::ffi::OsStr;
use std::fmt::Display;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, Command};

/// Finds `text` among the names of `known`, ignoring case and surrounding spaces.
pub fn one_of<T: Copy + Display>(text: &str, known: &[T]) -> Result<T, String> {
    let names: Vec<_> = known.iter().map(T::to_string).collect();
    let found = names.iter().position(|name| name.eq_ignore_ascii_case(text.trim()));
    found.map(|index| known[index]).ok_or_else(|| format!("choose from {}", names.join(", ")))
}

/// Parses `K/N`, which means the K-th of N parts.
pub fn part(text: &str) -> Result<(usize, usize), String> {
    let numbers =
        text.split_once('/').and_then(|(k, n)| k.trim().parse().ok().zip(n.trim().parse().ok()));
    numbers.filter(|&(k, n)| 1 <= k && k <= n).ok_or_else(|| "give K/N, with K from 1 to N".into())
}

/// One of clap's own parsers, made to ignore case and surrounding spaces as [`one_of`] does.
#[derive(Clone)]
pub struct CaseInsensitive<P>(pub P);

impl<P: TypedValueParser> TypedValueParser for CaseInsensitive<P> {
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
