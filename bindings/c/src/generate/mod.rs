//! Generates the header and the Fortran module, and tests that the files in `include/` are up to date.

mod c;
mod fortran;

use std::ffi::c_int;
use std::path::Path;

use crate::options::ENUMERATIONS;
use crate::status::STATUSES;

const WIDTH: usize = 120;

/// One declaration in `export!`.
pub struct Function {
    pub doc: &'static [&'static str],
    /// Each name, with the BLAS letters of its element types if it has any.
    pub names: &'static [(&'static str, &'static [&'static str])],
    /// Each parameter's name and kind.
    pub parameters: &'static [(&'static str, &'static str)],
}

/// A parameter of one exported function. A kind such as `In<R>` is split into the `kind` "In" and the BLAS letter
/// of its `element` type.
struct Parameter {
    name: &'static str,
    kind: &'static str,
    element: &'static str,
}

impl Function {
    /// The name and parameters of each function that it exports.
    fn instances(&self) -> impl Iterator<Item = (String, Vec<Parameter>)> {
        self.names.iter().flat_map(move |&(name, letters)| {
            let letters = if letters.is_empty() { &[""] } else { letters };
            letters.iter().map(move |letter| {
                let parameters = self.parameters.iter().map(|&it| Parameter::new(it, letter));
                (format!("manymat{letter}{name}"), parameters.collect())
            })
        })
    }
}

impl Parameter {
    fn new((name, kind): (&'static str, &'static str), letter: &'static str) -> Self {
        let (kind, element) = kind.trim_end_matches('>').split_once('<').unwrap_or((kind, ""));
        let element = match (element, letter) {
            ("R", "C") => "S",
            ("R", "Z") => "D",
            ("W", "S") => "C",
            ("W", "D") => "Z",
            ("T" | "R" | "W", _) => letter,
            _ => element,
        };
        Self { name, kind, element }
    }

    fn is_enumeration(&self) -> bool {
        ENUMERATIONS.iter().any(|(name, _)| *name == self.kind)
    }
}

fn functions() -> impl Iterator<Item = &'static Function> {
    [
        crate::handle::FUNCTIONS,
        crate::memory::FUNCTIONS,
        crate::transfer::FUNCTIONS,
        crate::blas::FUNCTIONS,
        crate::mixed_precision::FUNCTIONS,
        crate::lapack::FUNCTIONS,
        crate::structured::FUNCTIONS,
        crate::functions::FUNCTIONS,
        crate::pointer_arrays::FUNCTIONS,
        crate::jacobi::FUNCTIONS,
        crate::shapes::FUNCTIONS,
        crate::ragged::FUNCTIONS,
        crate::operators::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}

fn enumerations() -> impl Iterator<Item = (&'static str, Vec<(String, c_int)>)> {
    let status = |&(status, name, _): &(_, &str, _)| (name.replace('\0', ""), status as c_int);
    let options = ENUMERATIONS.iter().map(|&(name, constants)| {
        (name, constants.iter().map(|(name, code)| (format!("MANYMAT_{name}"), *code)).collect())
    });
    [("Status", STATUSES.iter().map(status).collect())].into_iter().chain(options)
}

/// Appends the comma-separated `items` to `start`, and inserts `break_line` wherever a line would get too long.
fn list(start: &str, items: impl Iterator<Item = String>, break_line: &str) -> String {
    items.enumerate().fold(start.to_owned(), |text, (index, item)| {
        let is_full = text.lines().last().map_or(0, str::len) + item.len() + 6 > WIDTH;
        let (comma, space) = if index == 0 { ("", "") } else { (",", " ") };
        text + comma + if is_full { break_line } else { space } + &item
    })
}

#[test]
fn the_header_and_the_fortran_module_are_current() {
    for (name, text) in [("manymat.h", c::header()), ("manymat.f90", fortran::module())] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("include").join(name);
        if std::env::var_os("MANYMAT_REGENERATE").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        let is_current = std::fs::read_to_string(path).unwrap() == text;
        assert!(is_current, "{name} is out of date: run this test with MANYMAT_REGENERATE=1");
    }
}
