//! The kernel files, and what all kernels have in common: constants, scalar arguments, the launch.

use std::fmt::Write;
use std::sync::Arc;

use arrayvec::ArrayVec;
use manymat_device::process::Mutex;
use manymat_device::{Arg, Kernel, Source};

use crate::view::with_float;
use crate::{DType, DeviceInfo, Float, Limits, Queue, Result, c64};

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../kernels/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "blas/blocked.cl",
    "blas/item.cl",
    "blas/listed.cl",
    "blas/packed.cl",
    "blas/reduce.cl",
    "blas/subgroup.cl",
    "blas/sum_slices.cl",
    "blas/tensor.cl",
    "blas/tiled.cl",
    "blas/update.cl",
    "dialect/bulk.h",
    "dialect/core.h",
    "dialect/half.h",
    "dialect/lanes.h",
    "dialect/mma.h",
    "dialect/number.h",
    "dialect/packet.h",
    "dialect/shuffle.h",
    "dialect/stored.h",
    "dialect/types.h",
    "dialect/wgmma.h",
    "fused/map.cl",
    "fused/steps.h",
    "group/attention.h",
    "group/attention_products.h",
    "group/attention_stage.h",
    "group/attention_warp.h",
    "group/dropout.h",
    "group/epilogue.h",
    "group/exponent.h",
    "group/factor.h",
    "group/frame.h",
    "group/item_product.h",
    "group/job.h",
    "group/lapack/apart.h",
    "group/lapack/band.h",
    "group/lapack/eigen.h",
    "group/lapack/lanes/solve.h",
    "group/lapack/lists.h",
    "group/lapack/memory/columns.h",
    "group/lapack/memory/factor.h",
    "group/lapack/memory/solve.h",
    "group/lapack/registers/eliminate.h",
    "group/lapack/registers/factor.h",
    "group/lapack/registers/solve.h",
    "group/lapack/registers/tile.h",
    "group/lapack/registers/tiny.h",
    "group/lapack/rotate.h",
    "group/lapack/round.h",
    "group/lapack/routines.h",
    "group/lapack/scaling.h",
    "group/lapack/status.h",
    "group/lapack/svd.h",
    "group/lapack/task.h",
    "group/lay_out.h",
    "group/packed_product.h",
    "group/pairs.h",
    "group/panel.h",
    "group/post.h",
    "group/reduce.h",
    "group/register_tile.h",
    "group/remeasure.h",
    "group/rescale.h",
    "group/row.h",
    "group/run.h",
    "group/scatter.h",
    "group/softmax.h",
    "group/sparse.h",
    "group/squares.h",
    "group/stage.h",
    "group/statistics.h",
    "group/team/arithmetic.h",
    "group/team/cores.h",
    "group/team/elements.h",
    "group/team/map.h",
    "group/team/matrix.h",
    "group/team/product.h",
    "group/team/seat.h",
    "group/team/stack.h",
    "group/team/stage.h",
    "group/team/structure.h",
    "group/team_product.h",
    "group/tensor/crew_product.h",
    "group/tensor/deal.h",
    "group/tensor/diagonal.h",
    "group/tensor/feed.h",
    "group/tensor/panel.h",
    "group/tensor/store.h",
    "group/tensor/terms.h",
    "group/tensor/warp_product.h",
    "group/tensor/warp_tile.h",
    "group/tiled_product.h",
    "group/tiles.h",
    "group/user/define.h",
    "group/user/interface.h",
    "group/user/routines.h",
    "group/vote.h",
    "group/walk.h",
    "lapack/any_failure.cl",
    "lapack/arrange.cl",
    "lapack/band.cl",
    "lapack/cholesky.cl",
    "lapack/determinant.cl",
    "lapack/eigen.cl",
    "lapack/inverse.cl",
    "lapack/lu.cl",
    "lapack/qr.cl",
    "lapack/reflect.cl",
    "lapack/rescale.cl",
    "lapack/solve.cl",
    "lapack/svd.cl",
    "lapack/sweeps.cl",
    "lapack/truncated_svd.cl",
    "lapack/unpivoted.cl",
    "ops/argmax.cl",
    "ops/attention_decode.cl",
    "ops/attention_steps.cl",
    "ops/attention_tensor.cl",
    "ops/attention_tiled.cl",
    "ops/indexed.cl",
    "ops/map.cl",
    "ops/merge_slices.cl",
    "ops/norm.cl",
    "ops/norm_backward.cl",
    "ops/pair_indices.cl",
    "ops/pool.cl",
    "ops/quantize.cl",
    "ops/radix_sort.cl",
    "ops/reduce.cl",
    "ops/rope.cl",
    "ops/scatter.cl",
    "ops/scatter_serial.cl",
    "ops/softmax.cl",
    "ops/softmax_backward.cl",
    "ops/sparse.cl",
    "ops/sparse_tensor.cl",
    "ops/transpose.cl",
    "ragged/place.h",
    "ragged/product.cl",
    "ragged/solve.cl",
];

/// The groups of one launch. Their work-items can be counted in 32 bits, as some devices need.
pub(super) const MOST_GROUPS: usize = 1 << 21;
/// The subgroups for which a multiprocessor issues an instruction in each cycle.
pub(super) const SCHEDULERS: usize = 4;
/// The registers of a multiprocessor.
pub(super) const REGISTERS: usize = 1 << 16;
/// The work-items that cost models take to run each instruction together.
pub(super) const LOCKSTEP: usize = 32;
/// Local memory's banks repeat after this many bytes.
pub(super) const BANK_ROW_BYTES: usize = 128;
/// The local memory that the driver keeps for each group.
pub(super) const RESERVED_LOCAL_BYTES: usize = 1024;
/// Cards that multiply doubles on tensor cores as fast as floats without. Others of the same compute
/// capability do so fifty times slower, and no interface tells them apart.
const FAST_DOUBLES: [&str; 5] = ["A100", "A30", "H100", "H200", "GH200"];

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

/// Whether the device has tensor cores that are worth using for this real type.
pub(super) fn has_fast_cores(multiplied: DType, device: &DeviceInfo) -> bool {
    let mut words = device.name.split(|letter: char| !letter.is_alphanumeric());
    device.limits.has_tensor_cores()
        && (multiplied != DType::F64 || words.any(|word| FAST_DOUBLES.contains(&word)))
}

/// The most work-items of a group that exchange values without local memory.
pub(super) fn shuffle_width(limits: &Limits, group_size: usize) -> usize {
    let widths = limits.subgroup_widths.iter().copied();
    widths.filter(|&width| group_size.is_multiple_of(width)).max().unwrap_or(1)
}

/// Sets up `group/reduce.h` for teams that span so many work-items, and gives the bytes of its scratch.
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

/// The largest power of two, up to `most`, that divides `value`.
pub(super) fn power_of_two_in(value: usize, most: usize) -> usize {
    1 << (value | most).trailing_zeros()
}

/// `options` without repeats, in order.
pub(super) fn distinct<V: PartialEq>(options: impl IntoIterator<Item = V>) -> Vec<V> {
    options.into_iter().fold(Vec::new(), |mut kept, option| {
        if !kept.contains(&option) {
            kept.push(option);
        }
        kept
    })
}

/// The time of stages that overlap imperfectly: a little more than the longest.
pub(super) fn bottleneck(times: [f64; 4]) -> f64 {
    times.iter().map(|time| time.powi(4)).sum::<f64>().sqrt().sqrt()
}

/// A pass serves one address in each bank. Wide accesses go a part of the subgroup at a time, and
/// twice as much of it if lanes pair up.
pub(super) fn passes(addresses: [usize; LOCKSTEP], bytes: usize) -> f64 {
    let bytes = bytes.max(4);
    let pairs_up =
        |partner: usize| (0..LOCKSTEP).all(|lane| addresses[lane] == addresses[lane ^ partner]);
    let together = (BANK_ROW_BYTES / bytes) << usize::from(pairs_up(1) || pairs_up(2));
    let part_passes = |part: &[usize]| {
        let mut in_bank = [0; LOCKSTEP];
        for (lane, address) in part.iter().enumerate() {
            let is_new = part[..lane].iter().all(|earlier| earlier ^ address >= bytes);
            in_bank[address % BANK_ROW_BYTES / bytes] += usize::from(is_new);
        }
        in_bank.into_iter().max().unwrap_or(1) as f64
    };
    addresses.chunks(together).map(part_passes).sum()
}

/// The largest power of two that a group may have as its size.
pub(super) fn largest_group(limits: &Limits) -> usize {
    1 << limits.max_group_size.max(1).ilog2()
}

/// What all groups on a multiprocessor share. No interface reports it.
pub(super) fn local_memory_per_unit(limits: &Limits) -> usize {
    let known = match limits.ptx_arch {
        Some(90..=119) => 228 << 10,
        Some(80 | 87) => 164 << 10,
        Some(_) => 96 << 10,
        None => 64 << 10,
    };
    limits.local_memory.max(known)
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

/// Launches one of the library's kernels with arguments made from checked views, or a kernel that its
/// user answers for.
#[allow(unsafe_code)]
pub(crate) fn launch(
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
