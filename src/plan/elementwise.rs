//! Launching `blas/update.cl` and `blas/reduce.cl`.

use bytemuck::{Pod, Zeroable, bytes_of};
use manymat_device::{Arg, Source};

use super::fit::within_group_limit;
use super::hardware::largest_group;
use super::schedule::launch;
use super::source::{Entry, Types, define_teams, scalar_bytes};
use crate::plan::Hardware;
use crate::problem::blas::{Reduction, Update};
use crate::view::{Axes, Axis, merge};
use crate::{Any, Batch, Device, DeviceKind, Limits, Order, Over, Queue, Result, View, c64};

static UPDATE: Entry = Entry::new("update", "blas/update.cl");
static REDUCE: Entry = Entry::new("reduce", "blas/reduce.cl");

/// A work-item of an update keeps this many bytes of its operand in flight.
const BYTES_IN_FLIGHT: usize = 32;
/// A reduction gets a lane for each so many bytes, up to a whole group.
const LANE_BYTES: usize = 64;
/// A lane of a reduction adds up to this many elements in turn, which bounds the rounding error.
const LONGEST_CHAIN: usize = 128;

/// `Walk` of `common/walk.h`.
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

/// Which kernel of a file is meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Flavour {
    pub(super) types: Types,
    /// Those of the walk over the elements.
    pub(super) axes: i64,
    /// For x and y.
    pub(super) conjugates: [bool; 2],
}

impl Flavour {
    fn source(self, entry: &Entry, limits: &Limits, group_size: usize, operation: i64) -> Source {
        let mut source = entry.source(self.types, limits, group_size, true);
        source.define("", "OPERATION", operation);
        source.define("", "AXES", self.axes.max(1));
        source.define("X_", "CONJUGATE", self.conjugates[0].into());
        source.define("Y_", "CONJUGATE", self.conjugates[1].into());
        source
    }

    pub(super) fn update(self, update: Update, limits: &Limits, group_size: usize) -> Source {
        let mut source = self.source(&UPDATE, limits, group_size, update as i64);
        source.define("", "ITERATIONS", self.turns() as i64);
        source
    }

    pub(super) fn reduce(
        self,
        reduction: Reduction,
        device: &Hardware,
        group_size: usize,
    ) -> Source {
        let mut source = self.source(&REDUCE, &device.limits, group_size, reduction as i64);
        let real = self.types.number.real();
        // A CPU's teams are single work-items.
        let span = if device.kind == DeviceKind::Cpu { 1 } else { group_size };
        define_teams(&mut source, &device.limits, span, real);
        source.local_bytes = group_size * real.size();
        source
    }

    fn turns(self) -> usize {
        (BYTES_IN_FLIGHT / self.types.output.size()).min(8)
    }
}

/// Runs `work` with a group size that is a power of two, and again with less if the driver refuses it.
fn with_group_size(device: &Device, work: impl Fn(usize) -> Result<()>) -> Result<()> {
    const MAX_GROUP_SIZE: usize = 256;
    within_group_limit(device.hardware(), |info| {
        work(largest_group(&info.limits).min(MAX_GROUP_SIZE))
    })
}

/// Updates `y`, which is not empty. An update without an input is given `y` as `x` too.
pub(crate) fn update(
    queue: &Queue,
    update: Update,
    scalars: [c64; 2],
    [x, y]: [&View<'_, Any>; 2],
    batch: &[Axis<2>],
) -> Result<()> {
    let axes = matrix_axes([x, y]).into_iter().chain(batch.iter().copied());
    let (device, walk) = (queue.device(), Walk::in_memory_order(axes, 1));
    let types = Types { input: x.dtype(), output: y.dtype(), number: y.dtype().scalar() };
    let flavour = Flavour { types, axes: walk.axes, conjugates: [x.is_conjugated(), false] };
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
    with_group_size(device, |group_size| {
        // Writing the source out would cost more than all else in a small call.
        let kernel = device.plans.updates.get_or_make(&(flavour, update, group_size), || {
            device.raw.kernel(&flavour.update(update, &device.hardware().limits, group_size))
        })?;
        launch(queue, &kernel, (walk.count as usize).div_ceil(group_size * flavour.turns()), &args)
    })
}

/// Reduces into `out`. Nothing is empty but the batch. A reduction of one input is given it as `y` too.
pub(crate) fn reduce(
    queue: &Queue,
    reduction: Reduction,
    over: Over,
    views: [&View<'_, Any>; 3],
    batch: &[Axis<3>],
) -> Result<()> {
    let (inside, across) = if over == Over::Batch { (batch, &[][..]) } else { (&[][..], batch) };
    let [x, y, out] = views;
    let elements = Walk::in_memory_order(
        matrix_axes([x, y]).into_iter().chain(inside.iter().map(of_inputs)),
        0,
    );
    let pass = Pass {
        queue,
        reduction,
        inputs: [x, y],
        elements,
        results: Walk::new(across.iter().map(of_inputs)),
    };
    let output_axis = |len, stride| Axis { len, strides: [stride, 0] };

    with_group_size(queue.device(), |group_size| {
        let slices = pass.slices(group_size);
        if slices == 1 {
            return pass.run(
                group_size,
                out,
                across.iter().map(|axis| output_axis(axis.len, axis.strides[2])),
            );
        }
        // The norm of the parts' norms is the whole's, so the parts reduce as any other matrices do.
        let (combining, dtype) = match reduction {
            Reduction::Norm => (Reduction::Norm, x.dtype().real()),
            Reduction::Sum | Reduction::Dot => (Reduction::Sum, x.dtype().scalar()),
        };
        let results = Axis::count(across);
        let parts = Batch::<Any>::allocate(queue, dtype, &[results, slices, 1], Order::ColMajor)?;
        let (parts, mut stride) = (parts.view(), slices as isize);
        pass.run(group_size, &parts, [output_axis(results, stride)])?;
        let with_parts = |axis: &Axis<3>| {
            let strides = [stride, stride, axis.strides[2]];
            stride *= axis.len as isize;
            Axis { len: axis.len, strides }
        };
        let batch: Axes<3> = across.iter().map(with_parts).collect();
        reduce(queue, combining, Over::EachItem, [&parts, &parts, out], &batch)
    })
}

fn of_inputs(axis: &Axis<3>) -> Axis<2> {
    Axis { len: axis.len, strides: [axis.strides[0], axis.strides[1]] }
}

/// One launch of a reduction.
struct Pass<'a> {
    queue: &'a Queue,
    reduction: Reduction,
    inputs: [&'a View<'a, Any>; 2],
    elements: Walk,
    results: Walk,
}

impl Pass<'_> {
    fn team_size(&self, group_size: usize) -> usize {
        if self.queue.device().hardware().kind == DeviceKind::Cpu {
            return 1;
        }
        let per_lane = LANE_BYTES / self.inputs[0].dtype().size();
        (self.elements.count as usize).div_ceil(per_lane).next_power_of_two().min(group_size)
    }

    fn slices(&self, group_size: usize) -> usize {
        (self.elements.count as usize).div_ceil(self.team_size(group_size) * LONGEST_CHAIN).max(1)
    }

    /// Leaves each result's slices, one after another, where `outputs` leads in `to`.
    fn run(
        &self,
        group_size: usize,
        to: &View<'_, Any>,
        outputs: impl IntoIterator<Item = Axis<2>>,
    ) -> Result<()> {
        let (&Self { queue, inputs: inputs @ [x, y], elements, results, .. }, device) =
            (self, self.queue.device());
        let (team_size, slices) = (self.team_size(group_size), self.slices(group_size));
        let job = ReductionJob {
            elements,
            results,
            outputs: Walk::new(outputs),
            start: inputs.map(|view| view.offset() as i64),
            output_start: [to.offset() as i64, 0],
            slices: slices as i64,
            slice_len: (team_size * LONGEST_CHAIN) as i64,
            team_size: team_size as i64,
        };
        let types = Types { input: x.dtype(), output: to.dtype(), number: x.dtype().scalar() };
        let flavour =
            Flavour { types, axes: elements.axes, conjugates: inputs.map(View::is_conjugated) };
        let kernel =
            device.raw.kernel(&flavour.reduce(self.reduction, device.hardware(), group_size))?;
        let args = [
            Arg::Value(bytes_of(&job)),
            Arg::Read(x.memory()),
            Arg::Read(y.memory()),
            Arg::Write(to.memory()),
        ];
        launch(
            queue,
            &kernel,
            (results.count as usize * slices).div_ceil(group_size / team_size),
            &args,
        )
    }
}
