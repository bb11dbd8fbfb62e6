//! scatter_add as a segmented reduction, by `ops/scatter.cl` or `ops/scatter_serial.cl`. The indices are sorted
//! first, unless the caller has sorted them.

use itertools::iproduct;

use super::builder::{Builder, distinct};
use super::sort::{Sorting, keys_by_item};
use super::space::{Edges, IterSpace, VECTORS, Width, axis_of, real_between};
use crate::plan::Path;
use crate::plan::source::Entry;
use crate::problem::ops::{Place, ScatterAdd, SortIndices, Stage};
use crate::view::Axis;
use crate::{Layout, Result};

static SCATTER: Entry = Entry::new("scatter", "ops/scatter.cl");
static SERIAL: Entry = Entry::new("scatter_serial", "ops/scatter_serial.cl");

// Operands of `ops/scatter.h`.
const OUT: usize = 0;
const FIRST_VEC: usize = 4;
const FIRST_PAIR: usize = 5;

/// For each window, a work-item loads this many bytes of terms, but at most `MAX_VECS_IN_FLIGHT` vectors.
const BYTES_IN_FLIGHT: usize = 64;
const MAX_VECS_IN_FLIGHT: usize = 4;

#[derive(Clone, Copy, PartialEq)]
struct Tiling {
    /// A group of one work-item uses the serial kernel.
    group_size: usize,
    /// A group takes `window` pairs at a time, and `tile_vecs` vectors of columns for each pair.
    window: usize,
    tile_vecs: usize,
    /// None if the caller has sorted the indices.
    sorting: Option<Sorting>,
}

impl Tiling {
    /// The size of the window's keys, its terms and the carried sums. A vector of accumulators has `vec_bytes`.
    fn local_bytes(self, vec_bytes: usize) -> usize {
        self.window * size_of::<i64>() + (self.window + 1) * self.tile_vecs * vec_bytes
    }
}

impl Builder<'_> {
    pub(super) fn scatter_add(&mut self, stage: &Stage, op: ScatterAdd) -> Result<()> {
        let (source, indices) = (stage[op.inverse.source], stage[op.inverse.indices]);
        if source.layout.is_empty() {
            return Ok(());
        }
        let (out, batch_axes) = (stage.outputs[0], op.inverse.batch_axes);
        let sort = SortIndices { indices: op.inverse.indices, batch_axes, len: op.len };
        let (dtype, shape @ [_, indexed, _]) = sort.pairs(stage);
        let pairs = match op.sorted_batch_axes {
            Some(_) => Place { layout: Layout::row_major(&shape)?, ..indices },
            None => self.workspace.take(dtype, &shape)?,
        };
        let (mut space, [column_axes, index_axes]) = space_of(stage, op, pairs)?;

        let integer_bytes = if out.dtype.is_integer() { out.dtype.size().max(4) } else { 0 };
        let vec_bytes = space.vec_len * space.real().size().max(integer_bytes);
        let vectors = space.vectors(column_axes);
        // Work-items take neighbouring columns only if those are neighbours in memory.
        let contiguous = if space.axes[0].strides[OUT].abs() == 1 { vectors } else { 1 };
        let tilings = self.scatter_tilings(op, contiguous, vec_bytes);
        let tiling =
            self.choose_with(tilings, |Tiling { group_size, window, tile_vecs, sorting }| {
                let after = sorting.map_or(String::new(), |sorting| format!(", after {sorting}"));
                format!("{window} indices by {tile_vecs} vectors per group of {group_size}{after}")
            })?;
        let Tiling { group_size, window, tile_vecs, sorting } = tiling;
        if let Some(sorting) = sorting {
            self.sort(indices, sort, pairs, sorting)?;
        }

        let first_of_groups = column_axes + index_axes + 2;
        let tiles = [(vectors, tile_vecs, FIRST_VEC), (indexed, window, FIRST_PAIR)]
            .map(|(len, step, counter)| axis_of(counter, len.div_ceil(step), step as isize));
        space.axes.splice(first_of_groups..first_of_groups, tiles);
        let is_serial = group_size == 1;
        let entry = if is_serial { &SERIAL } else { &SCATTER };
        let mut kernel = self.source(entry, &space, group_size, is_serial);
        kernel.local_bytes = if is_serial { 0 } else { tiling.local_bytes(vec_bytes) };
        kernel.define_all([
            ("COLUMN_AXES", column_axes),
            ("INDEX_AXES", index_axes),
            ("WINDOW", window),
            ("TILE_VECS", tile_vecs),
            ("INTEGER_BYTES", integer_bytes),
        ]);
        let groups = Axis::count(&space.axes[first_of_groups..]);
        self.launch(kernel, &space, groups, source.layout.len());
        Ok(())
    }

    /// The candidates, best first, for rows of `vectors` vectors whose accumulators take `vec_bytes` each.
    fn scatter_tilings(
        &self,
        op: ScatterAdd,
        vectors: usize,
        vec_bytes: usize,
    ) -> Vec<(Path, Tiling)> {
        let sortings = match op.sorted_batch_axes {
            Some(_) => vec![None],
            None => self.sortings().into_iter().map(Some).collect(),
        };
        let on_cpu = self.is_cpu().then(|| Tiling {
            group_size: 1,
            window: 256,
            tile_vecs: vectors.next_power_of_two().min(256),
            sorting: sortings[0],
        });
        let in_flight = (BYTES_IN_FLIGHT / vec_bytes).clamp(1, MAX_VECS_IN_FLIGHT);
        let tiling = |([group_size, tile_vecs], sorting): ([usize; 2], _)| {
            let group_sizes = std::iter::successors(Some(self.group_size(group_size)), |size| {
                (*size > 1).then_some(size / 2)
            });
            let mut tilings = group_sizes.map(|group_size| {
                let tile_vecs = tile_vecs.min(vectors.next_power_of_two()).min(group_size);
                let window = group_size * in_flight / tile_vecs;
                Tiling { group_size, window, tile_vecs, sorting }
            });
            tilings.find(|tiling| tiling.local_bytes(vec_bytes) <= self.limits.local_memory)
        };
        let on_gpu = iproduct!([[128, 8], [128, 16], [256, 16]], sortings).filter_map(tiling);
        distinct(on_cpu.into_iter().chain(on_gpu).map(|tiling| (Path::Elementwise, tiling)))
    }
}

/// The kernel's iteration space, still without the axes of tiles, and its numbers of column axes and index axes.
fn space_of(stage: &Stage, op: ScatterAdd, pairs: Place) -> Result<(IterSpace, [usize; 2])> {
    let (source, out) = (stage[op.inverse.source], stage.outputs[0]);
    let (rank, shape, batch_axes) = (source.rank(), source.shape(), op.inverse.batch_axes);
    let indexed = op.inverse.axis..op.inverse.axis + op.inverse.index_shape(stage).len();
    // The initial axes are those of the source, the indexed axis of the output, and the axis of the pairs.
    let lens = [&shape[..], &[op.len, pairs.axes()[1].len]].concat();
    let mut space = IterSpace::over(&lens, real_between(source.dtype, out.dtype), []);
    let of_out = Vec::from_iter((0..indexed.start).chain([rank]).chain(indexed.end..rank));
    space.add(Some(out), true, VECTORS, &of_out);
    space.add(Some(source), false, VECTORS, &Vec::from_iter(0..rank));
    let of_pairs = Vec::from_iter((0..batch_axes).chain([rank + 1]));
    space.add(Some(keys_by_item(pairs, &shape[..batch_axes])?), false, Width::Scalar, &of_pairs);
    space.write(stage.outputs.get(1).copied(), Width::Scalar);
    space.add_counter([], Width::Scalar);
    space.add_counter([], Width::Scalar);

    let columns = space.in_memory_order((batch_axes..rank).filter(|it| !indexed.contains(it)), OUT);
    let (index_axes, batch) = (space.merged(indexed.rev()), space.merged((0..batch_axes).rev()));
    space.axes = [&columns, &index_axes, &space.axes[rank..], &batch].concat();
    space.vectorize(Edges::Exact);
    Ok((space, [columns.len(), index_axes.len()]))
}
