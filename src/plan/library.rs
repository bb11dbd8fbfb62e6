//! The kernel files, and what all kernels have in common: constants, scalar arguments, the launch.

use std::fmt::Write;
use std::sync::{Arc, OnceLock};

use arrayvec::ArrayVec;
use manymat_device::{Arg, Kernel, Source};

use crate::view::with_float;
use crate::{DType, Float, Limits, Queue, Result, c64};

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../kernels/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "blas/item.cl",
    "blas/packed.cl",
    "blas/reduce.cl",
    "blas/subgroup.cl",
    "blas/tiled.cl",
    "blas/update.cl",
    "dialect/core.h",
    "dialect/half.h",
    "dialect/lanes.h",
    "dialect/number.h",
    "dialect/packet.h",
    "dialect/shuffle.h",
    "dialect/stored.h",
    "group/epilogue.h",
    "group/factor.h",
    "group/item_product.h",
    "group/job.h",
    "group/packed_product.h",
    "group/panel.h",
    "group/reduce.h",
    "group/register_tile.h",
    "group/stage.h",
    "group/team_product.h",
    "group/tiled_product.h",
    "group/tiles.h",
    "group/walk.h",
];

/// The groups of one launch. Their work-items can be counted in 32 bits, as some devices need.
pub(super) const MOST_GROUPS: usize = 1 << 21;

/// A kernel function, and the file that holds it.
pub(super) struct Entry {
    name: &'static str,
    file: &'static str,
    body: OnceLock<Arc<str>>,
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
        Self { name, file, body: OnceLock::new() }
    }

    /// The source with the constants of `dialect/core.h` and `dialect/number.h`.
    pub(super) fn source(
        &self,
        types: Types,
        limits: &Limits,
        group_size: usize,
        unrolls: bool,
    ) -> Source {
        let body = self.body.get_or_init(|| {
            let mut body = String::new();
            expand(self.file, &mut Vec::new(), &mut body);
            body.into()
        });
        let mut source = Source::new(self.name, body.clone(), group_size);
        source.define("", "PTX_ARCH", limits.ptx_arch.unwrap_or(0).into());
        source.define("", "UNROLLS", unrolls.into());
        source.define("", "INPUT_TYPE", type_code(types.input));
        source.define("", "OUTPUT_TYPE", type_code(types.output));
        source.define("", "NUMBER_TYPE", type_code(types.number));
        source
    }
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

/// Launches one of the library's kernels, with arguments made from checked views.
#[allow(unsafe_code)]
pub(super) fn launch(
    queue: &Queue,
    kernel: &Kernel,
    groups: usize,
    args: &[Arg<'_>],
) -> Result<()> {
    for first in (0..groups).step_by(MOST_GROUPS) {
        let first_group = (first as i64).to_ne_bytes();
        let args: ArrayVec<_, { Arg::MOST }> =
            args.iter().copied().chain([Arg::Value(&first_group)]).collect();
        // SAFETY: a kernel touches only the elements of the views that its job was made from. Views
        // lie within their buffers, and the one that is written was borrowed uniquely.
        unsafe { queue.raw.launch(kernel, MOST_GROUPS.min(groups - first) as u32, &args) }?;
    }
    Ok(())
}
