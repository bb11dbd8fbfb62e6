//! Block-sparse matmul (SpMM): tilings for `ops/sparse.cl` and `ops/sparse_tensor.cl`.

use itertools::iproduct;

use super::builder::{Builder, distinct};
use super::chain::Step;
use super::space::{IterSpace, VECTORS, Width, axis_of, number_for};
use crate::plan::Path;
use crate::plan::schedule::Word;
use crate::plan::source::Entry;
use crate::problem::ops::{PACKET_BYTES, Place, PostKind, SparseMatmul, Stage};
use crate::view::Axis;
use crate::{DType, Result};

static ENTRY: Entry = Entry::new("sparse", "ops/sparse.cl");
static TENSOR_ENTRY: Entry = Entry::new("sparse_tensor", "ops/sparse_tensor.cl");

/// A work-item has at least this many channels, so that it stores packets.
const MIN_CHANNELS: usize = 4;
const MAX_TOKEN_VEC: usize = 4;
/// The bytes of accumulators that a work-item may hold.
const MAX_ACCUMULATOR_BYTES: usize = 512;
/// The registers that a work-item needs besides its accumulators.
const OTHER_REGISTERS: usize = 48;
/// On tensor cores, a warp has the 16 channels of one `mma.sync`, and each quad of lanes has two of them.
const WARP_CHANNELS: usize = 16;
const QUAD: Tiling =
    Tiling { is_tensor: true, group_size: 4, lanes: 4, iterations: 1, token_vec: 16, channels: 2 };
/// The group sizes and iterations on tensor cores, best first. Two iterations need too many registers for 512
/// items.
const TENSOR_SHAPES: [[usize; 2]; 5] = [[256, 1], [128, 1], [512, 1], [256, 2], [128, 2]];
/// The size of the fragment of one token that a lane loads on tensor cores.
const FRAGMENT_BYTES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
struct Tiling {
    is_tensor: bool,
    group_size: usize,
    lanes: usize,
    iterations: usize,
    token_vec: usize,
    channels: usize,
}

impl Builder<'_> {
    pub(super) fn sparse_matmul(&mut self, stage: &Stage, op: SparseMatmul) -> Result<()> {
        let (x, values, out) = (stage[op.x], stage[op.values], stage.outputs[0]);
        let (block, rank) = ([values.back(1).len, values.back(2).len], x.rank());
        let number = number_for(x.dtype);
        let tokens = Axis::count(&x.axes()[..rank - 1]);
        let token_vec = MAX_TOKEN_VEC.min(PACKET_BYTES / x.dtype.size());
        let on_tensor_cores = self.sparse_tensor_tilings(block, tokens, x.dtype);
        let others = self.sparse_tilings(block, token_vec, tokens, number);
        let tiling = self.choose_with(on_tensor_cores.into_iter().chain(others), |tiling| {
            let Tiling { group_size, lanes, iterations, token_vec, channels, .. } = tiling;
            let tokens = iterations * token_vec;
            format!("{channels} channels by {tokens} tokens per work-item, teams of {lanes}, groups of {group_size}")
        })?;
        let Tiling { is_tensor, group_size, lanes, iterations, token_vec, channels } = tiling;

        let (by_token, fragment_len) =
            (x.reshaped(&[tokens, op.shape[1]]).ok(), FRAGMENT_BYTES / x.dtype.size());
        let in_fragments = by_token.filter(|&own| {
            is_tensor && block[1] >= fragment_len && has_aligned_rows(own, fragment_len)
        });
        let lines = match (in_fragments, by_token.map(Place::t)) {
            (Some(own), _) => own,
            (None, Some(by_depth)) if has_aligned_rows(by_depth, token_vec) => by_depth,
            _ => self.token_fastest_copy(x, tokens)?,
        };

        let integer_bias = op.bias.filter(|&id| stage[id].dtype == DType::I32);
        let scales = op.scales.map(|id| Step::with_tensor(PostKind::Mul, stage[id]));
        let float_bias = op.bias.filter(|_| integer_bias.is_none());
        let bias = float_bias.map(|id| Step::with_tensor(PostKind::Add, stage[id]));
        let chain: Vec<_> = scales.into_iter().chain(bias).chain(stage.chain()).collect();
        let mut space = IterSpace::over(&out.shape(), number, [Word::Integer(op.zero_point)]);
        space.write(out, VECTORS);
        let operand = space.add(Some(lines), false, Width::Scalar, &[]);
        for id in [op.starts, op.columns, op.values] {
            space.add(Some(stage[id]), false, Width::Scalar, &[]);
        }
        space.read(integer_bias.map(|id| stage[id]), VECTORS);
        space.then(&chain, VECTORS, &space.all_axes());
        let line_axis = axis_of(operand, lines.back(2).len, lines.back(2).stride());
        space.axes =
            [vec![space.axes[rank - 1], line_axis], space.merged((0..rank - 1).rev())].concat();
        space.set_vec_len(space.max_vec_len(MIN_CHANNELS.min(channels)));

        let entry = if is_tensor { &TENSOR_ENTRY } else { &ENTRY };
        let mut source =
            self.source(entry, &space, group_size, lanes == 1 && block[0] * block[1] <= 16);
        source.define_all([
            ("BLOCK_ROWS", block[0]),
            ("BLOCK_COLS", block[1]),
            ("ITEM_CHANNELS", channels),
            ("TOKEN_VEC", token_vec),
            ("ITERATIONS", iterations),
            ("LANES", lanes),
            ("LINES_ARE_TOKENS", in_fragments.is_some().into()),
        ]);
        let groups = op.shape[0].div_ceil(group_size / lanes * channels)
            * tokens.div_ceil(lanes * iterations * token_vec);
        self.launch(source, &space, groups, groups.max(tokens).max(values.back(3).len));
        Ok(())
    }

    /// The tensor-core candidates, best first. There are none unless the block height and the type suit `mma.sync`.
    fn sparse_tensor_tilings(
        &self,
        block: [usize; 2],
        tokens: usize,
        dtype: DType,
    ) -> Vec<(Path, Tiling)> {
        let takes =
            self.limits.has_tensor_cores() && block[0] == WARP_CHANNELS && dtype.size() <= 2;
        let max_iterations = tokens.div_ceil(QUAD.lanes * QUAD.token_vec);
        let fits =
            |&[group_size, _]: &[usize; 2]| takes && group_size <= self.limits.max_group_size;
        distinct(TENSOR_SHAPES.into_iter().filter(fits).map(|[group_size, iterations]| {
            let iterations = iterations.min(max_iterations);
            (Path::Tensor, Tiling { group_size, iterations, ..QUAD })
        }))
    }

    /// The candidates without tensor cores, best first.
    fn sparse_tilings(
        &self,
        block: [usize; 2],
        token_vec: usize,
        tokens: usize,
        number: DType,
    ) -> Vec<(Path, Tiling)> {
        let (vectors, channels) = (tokens.div_ceil(token_vec), block[0].max(MIN_CHANNELS));
        let tiling = |group: usize, lanes: usize, iterations: usize| {
            let iterations = iterations
                .min(vectors)
                .min(MAX_ACCUMULATOR_BYTES / (channels * token_vec * number.size()));
            let registers = channels * token_vec * iterations * number.size() / 4 + OTHER_REGISTERS;
            let max_items = self.device.arch.registers / registers;
            let group_size = self.group_size(group.min(1 << max_items.ilog2()));
            let lanes = lanes.min(vectors.div_ceil(iterations).next_power_of_two()).min(group_size);
            Tiling { is_tensor: false, group_size, lanes, iterations, token_vec, channels }
        };
        let on_cpu = self.is_cpu().then(|| tiling(16, 1, 16 / channels));
        // When few channels share a block, more tokens per work-item amortise its loads. With one channel per
        // block, it matters more that a group's tokens stay in cache.
        let [group, lanes, iterations] = match block {
            [1, _] => [512, 32, 1],
            [4, _] => [512, 16, 4],
            [_, 1] => [256, 16, 1],
            _ => [256, 16, 2],
        };
        let others = iproduct!([256, 512], [16, 32], [1, 2, 4]);
        let on_gpu = [(group, lanes, iterations)].into_iter().chain(others);
        let on_gpu = on_gpu.map(|(group, lanes, iterations)| tiling(group, lanes, iterations));
        distinct(on_cpu.into_iter().chain(on_gpu).map(|tiling| (Path::Sparse, tiling)))
    }

    /// A copy of x as [depth, token], with its lines padded to whole packets.
    fn token_fastest_copy(&mut self, x: Place, tokens: usize) -> Result<Place> {
        let depth = x.back(1);
        let padded =
            self.workspace.take(x.dtype, &[depth.len, tokens.next_multiple_of(PACKET_BYTES)])?;
        self.copy(x, padded.stepped(1, 0, tokens, 1).t().reshaped(&x.shape())?, &[])?;
        Ok(padded)
    }
}

/// Whether every row of `matrix` consists of full, aligned vectors of `vec_len` elements.
fn has_aligned_rows(matrix: Place, vec_len: usize) -> bool {
    let [rows, cols] = [matrix.back(2), matrix.back(1)];
    let sizes = [cols.len, matrix.offset, rows.stride().unsigned_abs()];
    cols.stride() == 1 && sizes.iter().all(|size| size.is_multiple_of(vec_len))
}
