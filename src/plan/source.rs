//! Turning a kernel file into a complete source: its includes, and the macros that all kernels need.

use std::fmt::Write;
use std::sync::Arc;

use arrayvec::ArrayVec;
use manymat_device::Source;
use manymat_device::process::Mutex;

use super::hardware::shuffle_width;
use crate::view::with_float;
use crate::{DType, Float, Limits, c64};

/// Each file under `kernels/` as its path and its text. The build script lists them.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/kernel_files.rs"));

/// A kernel function, and the file that holds it.
pub(super) struct Entry {
    name: &'static str,
    file: &'static str,
    body: Mutex<Option<Arc<str>>>,
}

/// The element types of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Types {
    pub(super) input: DType,
    pub(super) output: DType,
    pub(super) number: DType,
}

impl Entry {
    pub(super) const fn new(name: &'static str, file: &'static str) -> Self {
        Self { name, file, body: Mutex::new(None) }
    }

    /// A kernel function in `text`, which may include the library's files.
    pub(super) fn with_text(name: &'static str, text: &str) -> Self {
        let mut body = String::new();
        expand_text(name, text, &mut Vec::new(), &mut body);
        Self { name, file: name, body: Mutex::new(Some(body.into())) }
    }

    /// The source with the constants of `dialect/core.h` and `dialect/types.h`.
    pub(super) fn computing_in(
        &self,
        number: DType,
        limits: &Limits,
        group_size: usize,
        unrolls: bool,
    ) -> Source {
        let mut body = self.body.lock();
        let body = body.get_or_insert_with(|| {
            let mut body = String::new();
            expand(self.file, &mut Vec::new(), &mut body);
            body.into()
        });
        let mut source = Source::new(self.name, body.clone(), group_size);
        source.define("", "PTX_ARCH", limits.ptx_arch.unwrap_or(0).into());
        source.define("", "UNROLLS", unrolls.into());
        source.define("", "NUMBER_TYPE", type_code(number));
        source
    }

    /// The same, for a kernel with an `input` and an `output` type.
    pub(super) fn source(
        &self,
        types: Types,
        limits: &Limits,
        group_size: usize,
        unrolls: bool,
    ) -> Source {
        let mut source = self.computing_in(types.number, limits, group_size, unrolls);
        source.define("", "INPUT_TYPE", type_code(types.input));
        source.define("", "OUTPUT_TYPE", type_code(types.output));
        source
    }
}

/// Sets up `common/reduce.h` for teams that span so many work-items, and gives the bytes of its scratch.
pub(super) fn define_teams(
    source: &mut Source,
    limits: &Limits,
    span: usize,
    real: DType,
) -> usize {
    const SHUFFLE_NONE: i64 = 3;
    let width = if span > 1 { shuffle_width(limits, source.group_size) } else { 1 };
    let shuffle = limits.shuffle.filter(|_| width > 1).map_or(SHUFFLE_NONE, |how| how as i64);
    source.define("", "SHUFFLE", shuffle);
    source.define("", "SUBGROUP_WIDTH", width as i64);
    if span > width { source.group_size * real.size() } else { 0 }
}

pub(super) fn type_code(dtype: DType) -> i64 {
    match dtype {
        DType::F16 => 0,
        DType::BF16 => 1,
        DType::F32 => 2,
        DType::F64 => 3,
        DType::C32 => 4,
        DType::C64 => 5,
        DType::I8 => 6,
        DType::U8 => 7,
        DType::I16 => 8,
        DType::U16 => 9,
        DType::I32 => 10,
        DType::U32 => 11,
        DType::I64 => 12,
        DType::U64 => 13,
    }
}

/// Appends a file with its `#include`s resolved, since OpenCL's compilers read those only from disk.
/// A file that is included once must not be first met within an `#if`, unless only that needs it.
/// `#line` keeps the compiler's messages pointing at the files.
fn expand<'a>(path: &'a str, included_once: &mut Vec<&'a str>, body: &mut String) {
    if included_once.contains(&path) {
        return;
    }
    // Writing to a string cannot fail.
    let Some((_, text)) = FILES.iter().find(|(known, _)| *known == path) else {
        let _ = writeln!(body, "#error \"{path}\" is not in the kernel library");
        return;
    };
    expand_text(path, text, included_once, body);
}

fn expand_text<'a>(
    path: &'a str,
    text: &'a str,
    included_once: &mut Vec<&'a str>,
    body: &mut String,
) {
    let _ = writeln!(body, "#line 1 \"{path}\"");
    for (number, line) in (1..).zip(text.lines()) {
        if let Some(quoted) = line.strip_prefix("#include ") {
            expand(quoted.trim_matches('"'), included_once, body);
            let _ = writeln!(body, "#line {} \"{path}\"", number + 1);
        } else if line == "#pragma once" {
            included_once.push(path);
            body.push('\n');
        } else {
            body.extend([line, "\n"]);
        }
    }
}

/// `value` as a kernel's `number`.
pub(super) fn scalar_bytes(number: DType, value: c64) -> ArrayVec<u8, 16> {
    with_float!(number, T => bytemuck::bytes_of(&T::from_c64(value)).iter().copied().collect())
}

#[cfg(test)]
mod tests {
    use super::FILES;

    // Only some devices reach an `#include` within an `#if`.
    #[test]
    fn every_included_file_is_in_the_library() {
        for (path, text) in FILES {
            for quoted in text.lines().filter_map(|line| line.strip_prefix("#include ")) {
                let is_known = FILES.iter().any(|(known, _)| *known == quoted.trim_matches('"'));
                assert!(is_known, "{path} includes {quoted}");
            }
        }
    }
}
