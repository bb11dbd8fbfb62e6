//! A solver's problem: the routine and the layout of its operands.

use std::fmt;

use super::block::Block;
use crate::plan::fused;
use crate::plan::search::power_of_two_in;
use crate::plan::{Hardware, size_class};
use crate::problem::call::Call;
use crate::problem::lapack::{B, Role, Slots, Solver};
use crate::problem::matrices::Matrices;
use crate::problem::ops::PACKET_BYTES;
use crate::view::{Axes, Axis, merge};
use crate::{Any, DType, DeviceKind, Error, Result, View};

/// The position of the status among a call's operands.
pub(super) const STATUS: usize = 4;
/// Larger batches than this all get the same tiles.
const MANY: usize = 1 << 12;
/// Fewer adjacent systems than this would leave most of a subgroup idle.
const MIN_ADJACENT_ITEMS: usize = 16;

/// The layout of one operand's matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::plan) struct Form {
    pub(in crate::plan) dtype: DType,
    /// Rows, then columns.
    pub(in crate::plan) axes: [Axis; 2],
    pub(in crate::plan) conjugate: bool,
    /// The stride along the longest batch axis.
    pub(in crate::plan) item_stride: isize,
    /// The largest power of two, up to the length of a packet, that divides the offset of every matrix.
    pub(in crate::plan) alignment: usize,
    /// Whether all items of the batch have the same matrix.
    pub(in crate::plan) is_shared: bool,
    /// Whether the items are found through an array of pointers.
    pub(in crate::plan) is_indirect: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Problem {
    pub(crate) solver: Solver,
    pub(super) dtype: DType,
    pub(super) forms: Slots<Form>,
    /// The number of items that nested products are tiled for.
    pub(super) usual_count: usize,
    /// The status's stride along the first batch axis. Only a formula's plan depends on it, so it is one for the others.
    pub(super) status_stride: isize,
}

/// The batch axes of a call, merged and with the longest first. To the strides of the operands in `batch`, it adds
/// those of a status that has one element for each item.
///
/// Banded systems along one axis of a grid have a batch axis for each of the others. There the axis with adjacent
/// right-hand sides comes first instead, so that neighbouring work-items or lanes read neighbouring elements.
pub(crate) fn call_axes(solver: Solver, batch: &[Axis<4>]) -> Axes<5> {
    let mut items = 1isize;
    let with_status = |&Axis { len, strides: [a, b, c, list] }: &Axis<4>| {
        let axis = Axis { len, strides: [a, b, c, list, items] };
        items = items.saturating_mul(len as isize);
        axis
    };
    let mut axes = merge(batch.iter().map(with_status));
    let is_adjacent = |axis: &Axis<5>| {
        solver.is_banded() && axis.strides[B] == 1 && axis.len >= MIN_ADJACENT_ITEMS
    };
    axes.sort_by_key(|axis| std::cmp::Reverse((is_adjacent(axis), axis.len)));
    if axes.is_empty() {
        axes.push(Axis { len: 1, strides: [0; 5] });
    }
    axes
}

impl Form {
    /// Column-major matrices, stored one after another without gaps.
    pub(in crate::plan) fn dense(dtype: DType, [rows, cols]: [usize; 2]) -> Self {
        let axes = [Axis::new(rows, 1), Axis::new(cols, rows as isize)];
        let item_stride = (rows * cols) as isize;
        Self {
            dtype,
            axes,
            conjugate: false,
            item_stride,
            alignment: 1,
            is_shared: false,
            is_indirect: false,
        }
    }
}

impl Problem {
    pub(crate) fn new(
        solver: Solver,
        views: &[View<'_, Any>; 4],
        roles: &Slots<Role>,
        axes: &[Axis<5>],
    ) -> Self {
        let form = |slot: usize, view: View<'_, Any>| {
            let strides = axes.iter().map(|axis| axis.strides[slot].unsigned_abs());
            let starts = strides.fold(view.offset(), |bits, stride| bits | stride);
            let unless_single =
                |axis: Axis| Axis::new(axis.len, if axis.len > 1 { axis.stride() } else { 0 });
            Form {
                dtype: view.dtype(),
                axes: view.matrix_axes().map(unless_single),
                conjugate: view.is_conjugated(),
                item_stride: axes[0].strides[slot],
                is_shared: axes[0].len > 1 && axes.iter().all(|axis| axis.strides[slot] == 0),
                alignment: power_of_two_in(starts, PACKET_BYTES / view.dtype().size()),
                is_indirect: view.is_indirect(),
            }
        };
        let forms = std::array::from_fn(|slot| roles[slot].map(|_| form(slot, views[slot])));
        let status_stride =
            if matches!(solver, Solver::Formula(_)) { axes[0].strides[STATUS].max(1) } else { 1 };
        Self { solver, dtype: views[0].dtype(), forms, usual_count: 0, status_stride }
            .with_count(axes[0].len)
    }

    /// A problem on dense, column-major matrices, in which A and B have these shapes.
    pub(super) fn dense(solver: Solver, dtype: DType, a: [usize; 2], b: [usize; 2]) -> Self {
        let form = |role: Role| Form::dense((role.dtype)(dtype), role.shape);
        let forms = solver.roles(a, b).map(|role| role.map(form));
        Self { solver, dtype, forms, usual_count: MANY, status_stride: 1 }
    }

    /// The same problem for batches of about `count` items, or of very many if that is zero.
    pub(crate) fn with_count(self, count: usize) -> Self {
        // The workspace of a formula's program holds only so many items, and any more take further launches.
        let many = if matches!(self.solver, Solver::Formula(_)) { fused::MANY } else { MANY };
        let count = if count == 0 { many } else { count.min(many) };
        Self { usual_count: 1 << (count.ilog2() & !1), ..self }
    }

    /// The operands of a call on the host, and its status if it has one.
    pub(super) fn on_host<'a>(
        &self,
        call: &Call<'a>,
    ) -> (Slots<Matrices<'a>>, Option<Matrices<'a>>) {
        let operand = |slot: usize| {
            self.forms[slot].map(|Form { axes, conjugate, is_indirect, .. }| Matrices {
                is_indirect,
                ..Matrices::of(call, slot, axes, conjugate)
            })
        };
        let status = call.operands[STATUS].is_written.then(|| Matrices::scalars(call, STATUS));
        (std::array::from_fn(operand), status)
    }

    /// The size of all operands for one item.
    pub(crate) fn bytes(&self) -> usize {
        let bytes =
            |Form { dtype, axes, .. }: &Form| Axis::count(axes).saturating_mul(dtype.size());
        self.forms.iter().flatten().map(bytes).fold(0, usize::saturating_add)
    }

    /// The shapes of A and B.
    pub(super) fn shapes(&self) -> [[usize; 2]; 2] {
        [0, B].map(|slot| self.forms[slot].map_or([0; 2], |it| it.axes.map(|axis| axis.len)))
    }

    /// An estimate of the multiply-adds for one item.
    pub(crate) fn terms(&self) -> usize {
        let [a, b] = self.shapes();
        (a[0] * a[1]).max(b[0] * b[1]).saturating_mul(a[0].min(a[1]))
    }

    /// The same, weighted by how slow the generic kernels are at them. On a GPU, each step of a generic factorisation
    /// waits for global memory. Spectra have no size classes to take instead, so they are not weighted.
    pub(crate) fn generic_terms(&self, device: &Hardware) -> usize {
        const WEIGHT: usize = 16;
        let is_weighted = device.kind != DeviceKind::Cpu && !self.solver.is_spectral();
        self.terms().saturating_mul(if is_weighted { WEIGHT } else { 1 })
    }

    /// Whether a one-line call of `count` items should take the kernels of its size class.
    pub(crate) fn suits_size_class(&self, count: usize, device: &Hardware) -> bool {
        let [bytes, terms] = [self.bytes(), self.terms()].map(|it| it.saturating_mul(count));
        self.forms[0].map(|form| Block::operand(0, form)).is_some_and(|a| {
            !a.is_interleaved() && size_class::suits(device, &a.shape(), bytes, terms)
        })
    }

    /// Checks that a plan for this problem can run the problem `given`, and moves the batch axis that was planned for
    /// to the front of the call's `axes`.
    pub(crate) fn admit(
        &self,
        given: &Self,
        axes: &mut Axes<5>,
        roles: &Slots<Role>,
    ) -> Result<()> {
        let mismatch = |difference| Err(Error::PlanMismatch { difference });
        for ((planned, given), role) in self.forms.iter().zip(given.forms).zip(roles) {
            let (Some(planned), Some(given), Some(Role { name, .. })) = (planned, given, role)
            else {
                continue;
            };
            let layout = |form: &Form| (form.dtype, form.axes, form.conjugate, form.is_indirect);
            if layout(planned) != layout(&given) {
                return mismatch(format!("`{name}` is {given}, not {planned}"));
            }
            let alignment = planned.alignment;
            if given.alignment < alignment {
                return mismatch(format!("`{name}` is not aligned to {alignment} elements"));
            }
        }
        let strides = self.forms.map(|form| form.map(|form| form.item_stride));
        let is_own = |axis: &Axis<5>| {
            strides.iter().zip(axis.strides).all(|(own, given)| own.is_none_or(|own| own == given))
        };
        // The planned axis has been dropped from the call if its length there is one.
        match axes.iter().position(is_own) {
            Some(own) => axes.swap(0, own),
            None => axes.insert(0, Axis { len: 1, strides: [0; 5] }),
        }
        Ok(())
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dtype, axes: [rows, cols], conjugate, .. } = self;
        let (conjugate, strides) =
            (if *conjugate { "conjugated " } else { "" }, [rows.stride(), cols.stride()]);
        write!(f, "{conjugate}{}×{} {dtype} with strides {strides:?}", rows.len, cols.len)?;
        f.write_str(if self.is_indirect { ", indirect" } else { "" })
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of ", self.solver)?;
        let forms: Vec<_> = self.forms.iter().flatten().map(Form::to_string).collect();
        f.write_str(&forms.join("; "))
    }
}
