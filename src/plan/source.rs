//! Turns a kernel file into a complete source, by resolving its includes and defining the macros that all kernels need.

use std::env;
use std::fmt::Write;
use std::sync::Arc;

use arrayvec::ArrayVec;
use manymat_device::Source;
use manymat_device::process::Mutex;

use super::hardware::shuffle_width;
use crate::view::with_float;
use crate::{DType, Float, Limits, c64};

/// The path and the text of each file under `kernels/`. The build script lists them.
pub(super) const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/kernel_files.rs"));

/// A kernel's entry point and the file that holds it.
pub(super) struct Entry {
    name: &'static str,
    file: &'static str,
    may_start_early: bool,
    /// The file with its includes resolved, which happens on first use.
    body: Mutex<Option<Arc<str>>>,
}

/// The element types that a kernel reads and writes, and the type `number` in which it computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Types {
    pub(super) input: DType,
    pub(super) output: DType,
    pub(super) number: DType,
}

impl Entry {
    pub(super) const fn new(name: &'static str, file: &'static str) -> Self {
        Self { name, file, may_start_early: false, body: Mutex::new(None) }
    }

    /// A kernel that begins with `wait_for_earlier_kernels`. Large solvers are long chains of short launches of these.
    pub(super) const fn starting_early(name: &'static str, file: &'static str) -> Self {
        Self { name, file, may_start_early: true, body: Mutex::new(None) }
    }

    /// An entry point in generated `text`, which may include the library's files.
    pub(super) fn with_text(name: &'static str, text: &str) -> Self {
        Self {
            name,
            file: name,
            may_start_early: false,
            body: Mutex::new(Some(resolve(name, text))),
        }
    }

    /// The kernel's source, with the macros that `dialect/core.h` and `dialect/types.h` need.
    pub(super) fn computing_in(
        &self,
        number: DType,
        limits: &Limits,
        group_size: usize,
        unrolls: bool,
    ) -> Source {
        let mut body = self.body.lock();
        let body = body.get_or_insert_with(|| resolve(self.file, text_of(self.file)));
        let mut source = Source::new(self.name, body.clone(), group_size);
        source.may_start_early = self.may_start_early;
        source.define("", "PTX_ARCH", limits.ptx_arch.unwrap_or(0).into());
        source.define("", "UNROLLS", unrolls.into());
        source.define("", "NUMBER_TYPE", type_code(number));
        source
    }

    /// As [`Self::computing_in`], for a kernel that also has an `input` and an `output` type.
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

/// Defines the macros that `common/reduce.h` needs for teams that span `span` work-items, and returns the bytes of
/// local memory that their reductions need as scratch.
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
    source.shuffle_width = width;
    if span > width { source.group_size * real.size() } else { 0 }
}

/// The code by which `dialect/types.h` knows the type.
pub(super) fn type_code(dtype: DType) -> i64 {
    dtype as i64
}

/// The floating-point type in which the kernel of `source` computes, unless that is `f32` or narrower.
pub(super) fn number_of(source: &Source) -> Option<DType> {
    let code = source.value_of("NUMBER_TYPE")?;
    [DType::F64, DType::C32, DType::C64].into_iter().find(|&dtype| type_code(dtype) == code)
}

/// Whether compiler warnings in the library's kernels are errors, as they are in CI. See `dialect/strict.h`.
fn is_strict() -> bool {
    env::var_os("MANYMAT_STRICT_KERNELS").is_some()
}

/// The text of a file under `kernels/`. A missing file becomes an error of the kernel's compiler.
fn text_of(path: &str) -> &'static str {
    let file = FILES.iter().find(|(known, _)| *known == path);
    file.map_or("#error this file is not in the kernel library", |(_, text)| text)
}

/// `text` with its `#include`s resolved, since OpenCL's compilers can include files only from disk.
fn resolve(path: &str, text: &str) -> Arc<str> {
    let [start, end] = if is_strict() {
        ["dialect/strict.h", "dialect/strict_end.h"].map(text_of)
    } else {
        [""; 2]
    };
    let mut body = String::from(start);
    expand(path, text, &mut Vec::new(), &mut body);
    (body + end).into()
}

/// Appends `text` to `body`, with `#line` directives that keep the compiler's messages pointing at the files.
///
/// Conditionals are not evaluated. So if a `#pragma once` file is first included within an `#if`, it is visible only there.
fn expand<'a>(path: &'a str, text: &'a str, included_once: &mut Vec<&'a str>, body: &mut String) {
    if included_once.contains(&path) {
        return;
    }
    // Writing to a string cannot fail.
    let _ = writeln!(body, "#line 1 \"{path}\"");
    for (number, line) in (1..).zip(text.lines()) {
        if let Some(included) = included_file(line) {
            expand(included, text_of(included), included_once, body);
            let _ = writeln!(body, "#line {} \"{path}\"", number + 1);
        } else if line == "#pragma once" {
            included_once.push(path);
            body.push('\n');
        } else {
            body.extend([line, "\n"]);
        }
    }
}

fn included_file(line: &str) -> Option<&str> {
    Some(line.strip_prefix("#include ")?.trim_matches('"'))
}

/// The bytes of `value` as a kernel argument of type `number`.
pub(super) fn scalar_bytes(number: DType, value: c64) -> ArrayVec<u8, 16> {
    let mut bytes = ArrayVec::from([0; 16]);
    with_float!(number, T => bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&T::from_c64(value))));
    bytes.truncate(number.size());
    bytes
}

#[cfg(test)]
mod tests {
    use manymat_device::nvrtc::Compiler;

    use super::*;
    use crate::plan::made_up::{nvidia, real_queues};

    /// OpenCL C 1.2 has none. PoCL accepts them, but NVIDIA's OpenCL compiler does not.
    #[test]
    fn no_macro_is_variadic() {
        for (path, text) in FILES {
            assert!(
                !text.lines().any(|line| line.starts_with("#define") && line.contains("...)")),
                "{path}"
            );
        }
    }

    // Compiling would not show this everywhere, since only some devices reach an `#include` within an `#if`.
    #[test]
    fn every_included_file_is_in_the_library() {
        for (path, text) in FILES {
            for included in text.lines().filter_map(included_file) {
                let is_known = FILES.iter().any(|(known, _)| *known == included);
                assert!(is_known, "{path} includes {included}");
            }
        }
    }

    /// Checks that testing an undefined macro is an error exactly in strict mode, and never in a user's text.
    fn check_strictness(limits: &Limits, compile: impl Fn(&Source) -> manymat_device::Result<()>) {
        const KERNEL: &str = "#include \"dialect/core.h\"\nKERNEL empty(i64 first_group) {}\n";
        const MISTAKE: &str = "#if FORGOTTEN\n#endif\n";
        let source =
            |text: &str| Entry::with_text("empty", text).computing_in(DType::F32, limits, 1, true);
        let error = compile(&source(&[KERNEL, MISTAKE].concat())).err();
        assert_eq!(error.is_some(), is_strict(), "{error:?}");
        assert!(error.iter().all(|error| error.to_string().contains("FORGOTTEN")), "{error:?}");
        compile(&Source::new("empty", (source(KERNEL).text() + MISTAKE).into(), 1)).unwrap();
    }

    #[test]
    fn strict_mode_refuses_an_undefined_macro() {
        let queues = real_queues();
        assert!(!queues.is_empty() || !is_strict(), "{:?}", crate::survey().missing);
        for device in queues.iter().map(crate::Queue::device) {
            check_strictness(&device.info().limits, |source| device.raw.kernel(source).map(drop));
        }
    }

    #[test]
    #[ignore = "needs NVRTC on the library path"]
    fn nvrtc_refuses_an_undefined_macro_in_strict_mode() {
        let (compiler, device) = (Compiler::load().unwrap(), nvidia(90));
        check_strictness(&device.limits, |source| compiler.compile(source, 90).map(drop));
    }
}
