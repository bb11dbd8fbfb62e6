//! Launching `blas/update.cl` and `blas/reduce.cl`.

use bytemuck::{Pod, Zeroable, bytes_of};
use manymat_device::{Arg, Source};

use super::library::{Entry, Types, launch, scalar_bytes};
use crate::routine::{Reduction, Update};
use crate::view::{Axes, Axis, merge};
use crate::{Any, Batch, DType, DeviceInfo, DeviceKind, Order, Over, Queue, Result, View, c64};

static UPDATE: Entry = Entry::new("update", "blas/update.cl");
static REDUCE: Entry = Entry::new("reduce", "blas/reduce.cl");

/// A work-item of an update keeps this many bytes of its operand in flight.
const BYTES_IN_FLIGHT: usize = 32;
/// A lane of a reduction adds up to this many elements in turn, which bounds the rounding error.
const LONGEST_CHAIN: usize = 128;

/// `Walk` of `group/walk.h`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Walk {
    count: i64,
    axes: i64,
    len: [i64; 6],
    stride: [[i64; 2]; 6],
}

impl Walk {
    fn new(axes: impl IntoIterator<Item = Axis<2>>) -> Self {
        let axes = merge(axes);
        let mut walk =
            Self { count: Axis::count(&axes) as i64, axes: axes.len() as i64, ..Self::zeroed() };
        for (index, axis) in axes.iter().enumerate() {
            (walk.len[index], walk.stride[index]) =
                (axis.len as i64, axis.strides.map(|s| s as i64));
        }
        walk
    }

    /// For elements that may be taken in any order: follows the memory of operand `lead`.
    fn in_memory_order(axes: impl IntoIterator<Item = Axis<2>>, lead: usize) -> Self {
        let mut axes: Axes<2> = axes.into_iter().collect();
        axes.sort_by_key(|axis| axis.strides[lead].unsigned_abs());
        Self::new(axes)
    }
}

/// `Reduction` of `blas/reduce.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ReductionJob {
    elements: Walk,
    results: Walk,
    outputs: Walk,
    start: [i64; 2],
    output_start: [i64; 2],
    slices: i64,
    slice_len: i64,
    team_size: i64,
}

fn matrix_axes([x, y]: [&View<'_, Any>; 2]) -> [Axis<2>; 2] {
    let (x, y) = (x.matrix_axes(), y.matrix_axes());
    [0, 1].map(|axis| Axis::shared(x[axis].len, [x[axis], y[axis]]))
}

fn group_size(info: &DeviceInfo) -> usize {
    1 << info.limits.max_group_size.clamp(1, 256).ilog2()
}

fn turns(types: Types) -> usize {
    (BYTES_IN_FLIGHT / types.output.size()).min(8)
}

pub(super) fn update_source(
    info: &DeviceInfo,
    update: Update,
    types: Types,
    axes: i64,
    conjugate: bool,
) -> Source {
    let mut source = UPDATE.source(types, &info.limits, group_size(info), true);
    source.define("", "OPERATION", update as i64);
    source.define("", "AXES", axes);
    source.define("", "CONJUGATE", conjugate.into());
    source.define("", "TURNS", turns(types) as i64);
    source
}

/// Updates `y`, which is not empty. An update without an input is given `y` as `x` too.
pub(crate) fn update(
    queue: &Queue,
    update: Update,
    scalars: [c64; 2],
    [x, y]: [&View<'_, Any>; 2],
    batch: &[Axis<2>],
) -> Result<()> {
    let (device, walk) = (
        queue.device(),
        Walk::in_memory_order(matrix_axes([x, y]).into_iter().chain(batch.iter().copied()), 1),
    );
    let types = Types { input: x.dtype(), output: y.dtype(), number: y.dtype().scalar() };
    let source = update_source(device.info(), update, types, walk.axes.max(1), x.is_conjugated());
    let start = [x, y].map(|view| view.offset() as i64);
    let [alpha, beta] = scalars.map(|scalar| scalar_bytes(types.number, scalar));
    let args = [
        Arg::Value(bytes_of(&walk)),
        Arg::Value(bytes_of(&start)),
        Arg::Value(&alpha),
        Arg::Value(&beta),
        Arg::Read(x.memory()),
        Arg::Write(y.memory()),
    ];
    let groups = (walk.count as usize).div_ceil(source.group_size * turns(types));
    launch(queue, &device.raw.kernel(&source)?, groups, &args)
}

pub(super) fn reduce_source(
    info: &DeviceInfo,
    reduction: Reduction,
    types: Types,
    axes: i64,
    conjugates: [bool; 2],
) -> Source {
    let mut source = REDUCE.source(types, &info.limits, group_size(info), true);
    source.local_bytes = source.group_size * types.number.real().size();
    source.define("", "OPERATION", reduction as i64);
    source.define("", "AXES", axes);
    source.define("X_", "CONJUGATE", conjugates[0].into());
    source.define("Y_", "CONJUGATE", conjugates[1].into());
    source
}

/// Reduces into `out`, which is not empty. A reduction of one input is given it as `y` too.
pub(crate) fn reduce(
    queue: &Queue,
    reduction: Reduction,
    over: Over,
    [x, y, out]: [&View<'_, Any>; 3],
    batch: &[Axis<3>],
) -> Result<()> {
    let (inputs, info) = ([x, y], queue.device().info());
    let of_inputs =
        |axis: &Axis<3>| Axis { len: axis.len, strides: [axis.strides[0], axis.strides[1]] };
    let (inside, across) = if over == Over::Batch { (batch, &[][..]) } else { (&[][..], batch) };
    let elements = Walk::in_memory_order(
        matrix_axes(inputs).into_iter().chain(inside.iter().map(of_inputs)),
        0,
    );
    let (len, results) = (elements.count as usize, Axis::count(across));
    let team_size = match info.kind {
        DeviceKind::Cpu => 1,
        _ => len.div_ceil(16).next_power_of_two().min(group_size(info)),
    };
    let slice_len = team_size * LONGEST_CHAIN;
    let slices = len.div_ceil(slice_len).max(1);

    let run = |to: &View<'_, Any>, outputs: Walk| {
        let job = ReductionJob {
            elements,
            results: Walk::new(across.iter().map(of_inputs)),
            outputs,
            start: inputs.map(|view| view.offset() as i64),
            output_start: [to.offset() as i64, 0],
            slices: slices as i64,
            slice_len: slice_len as i64,
            team_size: team_size as i64,
        };
        let types = Types { input: x.dtype(), output: to.dtype(), number: x.dtype().scalar() };
        let source = reduce_source(
            info,
            reduction,
            types,
            elements.axes.max(1),
            inputs.map(View::is_conjugated),
        );
        let args = [
            Arg::Value(bytes_of(&job)),
            Arg::Read(x.memory()),
            Arg::Read(y.memory()),
            Arg::Write(to.memory()),
        ];
        let groups = (results * slices).div_ceil(source.group_size / team_size);
        launch(queue, &queue.device().raw.kernel(&source)?, groups, &args)
    };
    let output_axis = |len, stride| Axis { len, strides: [stride, 0] };
    if slices == 1 {
        return run(
            out,
            Walk::new(across.iter().map(|axis| output_axis(axis.len, axis.strides[2]))),
        );
    }

    // The norm of the parts' norms is the whole's, so the parts reduce as any other matrices do.
    let (combining, dtype): (_, DType) = match reduction {
        Reduction::Norm => (Reduction::Norm, x.dtype().real()),
        Reduction::Sum | Reduction::Dot => (Reduction::Sum, x.dtype().scalar()),
    };
    let parts = Batch::<Any>::allocate(queue, dtype, &[results, slices, 1], Order::ColMajor)?;
    run(&parts.view(), Walk::new([output_axis(results, slices as isize)]))?;
    let mut stride = slices as isize;
    let with_parts = across.iter().map(|axis| {
        let strides = [stride, stride, axis.strides[2]];
        stride *= axis.len as isize;
        Axis { len: axis.len, strides }
    });
    reduce(
        queue,
        combining,
        Over::EachItem,
        [&parts.view(), &parts.view(), out],
        &with_parts.collect::<Axes<3>>(),
    )
}
