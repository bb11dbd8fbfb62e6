//! The persistent, warp-specialised kernel of the forward pass, `ops/attention_specialized.cl`.

use manymat_device::{Arg, Source, TmaLayout};

use super::super::sequences::{DIM, Destination, KEY, PART, Pass, QUERY, Sequences, VALUE};
use super::{FACTOR_BYTES, Tensor};
use crate::Result;
use crate::plan::Hardware;
use crate::plan::ops::builder::Builder;
use crate::plan::ops::space::IterSpace;
use crate::plan::schedule::{Arguments, Word};
use crate::problem::ops::PACKET_BYTES;
use crate::view::Axis;

/// The elements in a line of a swizzled tile.
const SWIZZLED_LINE: usize = 64;
/// The kernel numbers its tasks in 32 bits, and may look a few rounds past the last.
const MAX_TASKS: usize = 1 << 29;

/// The iteration space. Each query head is a sequence of its own, since TMA needs evenly spaced rows.
pub(super) fn space(sequences: &Sequences, tensor: &Tensor, pass: Pass<'_>) -> Result<IterSpace> {
    sequences.packed_space(1, sequences.queries().div_ceil(tensor.lines()), pass)
}

pub(super) fn tasks(space: &IterSpace) -> usize {
    Axis::count(&space.axes[PART..])
}

/// The tensor maps of Q, K and V, if TMA can load them.
fn layouts(space: &IterSpace, tensor: &Tensor) -> Option<[TmaLayout; 3]> {
    let layout = |operand: usize, along: usize, down: usize, lines: usize| {
        let (line, per_packet) = (space.axes[along].len, PACKET_BYTES / FACTOR_BYTES);
        let stride = |axis: &Axis<_>| usize::try_from(axis.strides[operand]).ok();
        let ends = space.axes[PART..].iter().map(|axis| Some(stride(axis)? * (axis.len - 1)));
        let packets = ends.sum::<Option<usize>>()? / per_packet + 1;
        let layout = TmaLayout {
            element_bytes: FACTOR_BYTES,
            lens: [line, space.axes[down].len, packets, 1],
            strides: [stride(&space.axes[down]).filter(|&it| it >= line)?, per_packet, per_packet],
            shape: [SWIZZLED_LINE, lines],
            swizzles: true,
        };
        layout.is_supported().then_some(layout)
    };
    let step_len = tensor.step_len();
    Some([
        layout(0, DIM, QUERY, tensor.lines())?,
        layout(1, DIM, KEY, step_len)?,
        layout(2, VALUE, KEY, step_len)?,
    ])
}

impl Tensor {
    /// Whether the specialised kernel can run this call. TMA cannot stop at a sequence's own count of keys, and the
    /// epilogue has no scratch memory for post-ops.
    pub(super) fn can_specialize(&self, sequences: &Sequences, to: &Destination<'_>) -> bool {
        let problem = self.problem;
        problem.is_plain
            && problem.uses_cp_async
            && problem.vec_len * FACTOR_BYTES == PACKET_BYTES
            && to.chain.is_empty()
            && to.out.dtype == problem.factor
            && sequences.key_counts.is_none()
            && sequences.offsets.is_none()
            && space(sequences, self, Pass::Forward(to)).is_ok_and(|space| {
                (1..MAX_TASKS).contains(&tasks(&space)) && layouts(&space, self).is_some()
            })
    }

    /// The registers of a work-item of the producer, and those of one of a consumer.
    pub(super) fn registers_by_role(&self, device: &Hardware) -> [usize; 2] {
        let (granule, consumers) = (device.arch.register_granule, self.warps / self.warpgroup);
        let all = device.register_budget(self.group_size()) / granule * granule * (consumers + 1);
        let producer = if consumers > 2 { 32 } else { 40 };
        [producer, (all - producer) / consumers / granule * granule]
    }
}

impl Builder<'_> {
    /// Launches one group on each multiprocessor. `source` has the macros that all tensor kernels take.
    pub(super) fn launch_specialized(
        &mut self,
        mut source: Source,
        mut space: IterSpace,
        sequences: &Sequences,
        tensor: Tensor,
    ) {
        let groups = tasks(&space).min(self.limits.compute_units);
        space.scalars.push(Word::Fixed(groups as i64));
        let places = tensor.storage().specialized_at;
        source.define_all(["SCRATCH_AT", "BARRIERS_AT"].into_iter().zip(places));
        let registers = tensor.registers_by_role(self.device);
        source.define_all(["PRODUCER_REGISTERS", "CONSUMER_REGISTERS"].into_iter().zip(registers));
        let list = space.bind(&mut source, 2 * MAX_TASKS - 1);
        let arguments = Arguments { list, real: space.real() };
        let operands = Vec::from_iter(
            sequences.qkv.into_iter().zip(layouts(&space, &tensor).into_iter().flatten()),
        );
        self.schedule.launch(source, true, move |chunk, launcher| {
            let mut maps = [[0; _]; 3];
            for (map, (place, layout)) in maps.iter_mut().zip(&operands) {
                let (buffer, start) = chunk.locate(place.memory);
                *map = buffer.map(start.wrapping_add(place.offset), layout)?;
            }
            arguments.launch(chunk, launcher, groups, &maps.each_ref().map(|map| Arg::Value(map)))
        });
    }
}
