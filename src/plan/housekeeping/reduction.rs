//! Dot products and norms: the launches of `blas/reduce.cl`.

use std::fmt;

use itertools::{Itertools, chain};
use manymat_device::InstructionSet;

use super::Layouts;
use crate::plan::hardware::largest_group;
use crate::plan::lifecycle::{Candidate, Candidates, Family};
use crate::plan::schedule::{Argument, Arguments, Schedule, Word};
use crate::plan::source::{Entry, Types, define_teams};
use crate::plan::{Hardware, Implementation, Path, Request, ops};
use crate::problem::blas::Reduction as Kind;
use crate::problem::call::Slot;
use crate::reference::batch;
use crate::view::{Axes, Axis, merge};
use crate::{Any, DType, DeviceKind, Over, Result, View, cpu};

static REDUCE: Entry = Entry::new("reduce", "blas/reduce.cl");

/// The default comes first.
const GROUP_SIZES: [usize; 3] = [256, 128, 512];
/// A team has a work-item for each so many bytes of its input, up to a whole group.
const BYTES_PER_WORK_ITEM: usize = 64;
/// A work-item adds up at most so many elements in sequence, which bounds the rounding error.
const LONGEST_CHAIN: usize = 128;
/// The axes of `Walk` in the kernel.
const WALK_AXES: usize = 6;

/// A call has X, Y and the output, none of them empty. A reduction of one input is given that as Y too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reduction {
    kind: Kind,
    over: Over,
    layouts: Layouts<3>,
}

/// One launch. If it has more than one slice for each result, another pass reduces its partial results.
struct Pass {
    kind: Kind,
    /// Of X, Y and the output.
    slots: [Slot; 3],
    dtypes: [DType; 3],
    conjugates: [bool; 3],
    /// The axes that are reduced, and those of the results.
    reduced: Axes<3>,
    kept: Axes<3>,
}

/// `Walk` of the kernel for these two of the operands, and the number of its axes.
fn walk(axes: &[Axis<3>], operands: [usize; 2]) -> (Vec<Word>, usize) {
    let pair =
        |axis: &Axis<3>| Axis { len: axis.len, strides: operands.map(|it| axis.strides[it]) };
    let axes = merge(axes.iter().map(pair));
    let padded = axes.iter().copied().pad_using(WALK_AXES, |_| Axis { len: 0, strides: [0; 2] });
    let lens = chain([Axis::count(&axes), axes.len()], padded.clone().map(|axis| axis.len));
    let strides = padded.flat_map(|axis| axis.strides).map(|stride| stride as i64);
    (lens.map(|len| len as i64).chain(strides).map(Word::Fixed).collect(), axes.len())
}

impl Pass {
    fn lower(mut self, group_size: usize, hardware: &Hardware, schedule: &mut Schedule) {
        // The elements may be added in any order, so that follows X's memory.
        self.reduced.sort_by_key(|axis| axis.strides[0].unsigned_abs());
        let (len, results, [x, _, _]) =
            (Axis::count(&self.reduced), Axis::count(&self.kept), self.dtypes);
        let largest_team = if hardware.kind == DeviceKind::Cpu { 1 } else { group_size };
        let team_size =
            len.div_ceil(BYTES_PER_WORK_ITEM / x.size()).next_power_of_two().min(largest_team);
        let slices = len.div_ceil(team_size * LONGEST_CHAIN).max(1);
        let next = (slices > 1).then(|| self.divert_to_workspace(slices, schedule));

        let ((elements, axes), [x_slot, y_slot, out_slot]) =
            (walk(&self.reduced, [0, 1]), self.slots);
        let types = Types { input: x, output: self.dtypes[2], number: x.scalar() };
        let mut source = REDUCE.source(types, &hardware.limits, group_size, true);
        source.define_all([("OPERATION", self.kind as usize), ("AXES", axes.max(1))]);
        source.define("X_", "CONJUGATE", self.conjugates[0].into());
        source.define("Y_", "CONJUGATE", self.conjugates[1].into());
        define_teams(&mut source, &hardware.limits, largest_team, types.number.real());
        source.local_bytes = group_size * types.number.real().size();

        // `Reduction` of the kernel.
        let starts = [x_slot, y_slot, out_slot, out_slot].map(|slot| Word::Offset(slot, 0));
        let sizes =
            [slices, team_size * LONGEST_CHAIN, team_size].map(|size| Word::Fixed(size as i64));
        let [of_inputs, of_output] = [[0, 1], [2, 2]].map(|operands| walk(&self.kept, operands).0);
        let job = chain!(elements, of_inputs, of_output, starts, sizes).collect();
        let [x, y] = [x_slot, y_slot].map(Argument::Read);
        let list = vec![Argument::Words(job), x, y, Argument::Write(out_slot)];
        let groups = (results * slices).div_ceil(group_size / team_size);
        schedule.launch_fixed(source, false, groups, Arguments { list, real: DType::F32 });
        next.into_iter().for_each(|next| next.lower(group_size, hardware, schedule));
    }

    /// Makes this pass write each result's `slices` side by side to the workspace, and returns the pass that reduces
    /// those. The norm of the slices' norms is the norm of the whole.
    fn divert_to_workspace(&mut self, slices: usize, schedule: &mut Schedule) -> Self {
        let (kind, dtype) = match self.kind {
            Kind::Norm => (Kind::Norm, self.dtypes[0].real()),
            Kind::Sum | Kind::Dot => (Kind::Sum, self.dtypes[0].scalar()),
        };
        let partials = schedule.temporary(dtype, Axis::count(&self.kept) * slices);
        let (mut kept, mut stride) = (self.kept.clone(), slices as isize);
        for (own, next) in self.kept.iter_mut().zip(&mut kept) {
            (own.strides[2], next.strides) = (stride, [stride, stride, own.strides[2]]);
            stride *= own.len as isize;
        }
        let slots = [partials, partials, std::mem::replace(&mut self.slots[2], partials)];
        let dtypes = [dtype, dtype, std::mem::replace(&mut self.dtypes[2], dtype)];
        let reduced = [Axis { len: slices, strides: [1, 1, 0] }].into_iter().collect();
        Self { kind, slots, dtypes, conjugates: [false; 3], reduced, kept }
    }
}

impl Reduction {
    pub(crate) fn new(
        kind: Kind,
        over: Over,
        views: [&View<'_, Any>; 3],
        batch: &[Axis<3>],
    ) -> Self {
        Self { kind, over, layouts: Layouts::new(views, batch) }
    }
}

impl Family for Reduction {
    fn dtype(&self) -> DType {
        self.layouts.dtypes[0]
    }

    fn candidates<'a>(&'a self, hardware: &'a Hardware, _: Request) -> Result<Candidates<'a>> {
        let Layouts { dtypes, conjugates, ref axes } = self.layouts;
        let (reduced, kept) = axes.split_at(if self.over == Over::Batch { axes.len() } else { 2 });
        let limit = largest_group(&hardware.limits);
        let sizes = GROUP_SIZES.into_iter().map(move |size| size.min(limit)).unique();
        Ok(Box::new(sizes.map(move |group_size| {
            let tiles = format!("a team to each result or slice of one, in groups of {group_size}");
            Candidate::new(Implementation::new(Path::Rows, tiles), move |schedule| {
                let [reduced, kept] = [reduced, kept].map(|axes| axes.iter().copied().collect());
                let (kind, slots) = (self.kind, [0, 1, 2].map(Slot::Operand));
                let pass = Pass { kind, slots, dtypes, conjugates, reduced, kept };
                pass.lower(group_size, hardware, schedule);
                Ok(())
            })
        })))
    }

    fn host_candidates(&self, set: InstructionSet) -> Candidates<'_> {
        ops::in_tiles(set, move |schedule| {
            let Self { kind, over, ref layouts } = *self;
            let ([x, y, out], [of_x, of_y, _]) =
                ([0, 1, 2].map(|it| layouts.place(it, 0)), layouts.conjugates);
            let (x, y, out) = (x?, y?, out?);
            let reduced = if over == Over::Batch { x.rank() } else { 2 };
            schedule.on_host(move |chunk| match kind {
                Kind::Norm => cpu::housekeeping::norm([x, out], reduced, set, chunk),
                _ => cpu::housekeeping::dot([x, y, out], [of_x, of_y], reduced, set, chunk),
            });
            Ok(())
        })
    }

    fn lower_to_reference(&self, schedule: &mut Schedule) {
        let Self { kind, over, layouts } = self.clone();
        schedule.on_host(move |chunk| {
            let [x, y, mut out] = [0, 1, 2].map(|operand| layouts.on_host(&chunk.call, operand));
            out.axes = [Axis::new(1, 0); 2];
            batch::reduce(kind, over, &[x, y, out])
        });
    }

    fn key(&self, _: Request) -> String {
        format!("{self}{}", self.layouts.key())
    }
}

impl fmt::Display for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, over, layouts } = self;
        write!(f, "{kind:?} over {over:?} of {} {:?}", layouts.dtypes[0], layouts.shape())
    }
}
