//! The elementwise routines of linear algebra, on the operators' kernel `ops/map.cl`. Unlike operators, they also take
//! complex numbers.

use super::builder::Builder;
use super::map::MAP;
use super::space::{IterSpace, VECTORS, Width};
use crate::plan::lapack::Block;
use crate::plan::lifecycle::Candidates;
use crate::plan::schedule::{Arguments, Schedule, Word};
use crate::plan::{Hardware, Policy, Request};
use crate::problem::blas::Update;
use crate::problem::call::Slot;
use crate::problem::fused::Function;
use crate::problem::ops::{Place, ScalarId};
use crate::view::Axis;
use crate::{DType, Layout, Result};

// The codes of `ops/map_numbers.h`. The first is followed by those of the other updates.
const FILL: usize = 14;
const FUNCTION: usize = 18;

const FUNCTION_GROUP_SIZE: usize = 128;

/// The scalars of `ops/map_numbers.h`: a bit for each conjugated input, a fused program's function, and α and β.
fn scalars(conjugates: &[bool], function: Function, alpha_and_beta: [[Word; 2]; 2]) -> Vec<Word> {
    let bits = conjugates.iter().rev().fold(0, |bits, &is_set| bits << 1 | i64::from(is_set));
    [&[Word::Fixed(bits), Word::Fixed(function as i64)], alpha_and_beta.as_flattened()].concat()
}

/// The candidates for an update of Y from X. Under the generic policy, the kernel moves single elements, so that
/// all layouts share a few kernels.
pub(in crate::plan) fn update_candidates(
    update: Update,
    [x, y]: [Place; 2],
    is_conjugated: bool,
    hardware: &Hardware,
    request: Request,
) -> Result<Candidates<'_>> {
    Builder::candidates(hardware, request, move |builder, request| {
        builder.request = Some(request);
        let is_generic = request.policy == Policy::Generic;
        if update == Update::Copy && !is_generic && !y.dtype.is_complex() {
            return builder.copy(x, y, &[]);
        }
        let width = if is_generic { Width::Scalar } else { VECTORS };
        let parts = [0, 1].map(ScalarId).map(|id| [Word::Scalar(id), Word::Imaginary(id)]);
        let scalars = scalars(&[is_conjugated], Function::Copy, parts);
        let mut space = IterSpace::over(&y.shape(), y.dtype.scalar(), scalars);
        space.write(y, width);
        space.read(matches!(update, Update::Copy | Update::Axpby).then_some(x), width);
        space.read(matches!(update, Update::Shift | Update::Axpby).then_some(y), width);
        space.read(None, width);
        builder.map(FILL + update as usize, space, &[])
    })
}

/// Adds one elementwise step of a fused program. The function, the shapes and the batch are all arguments, so one
/// kernel serves all steps of a type.
pub(in crate::plan) fn map_matrices(
    function: Function,
    arguments: [Block; 3],
    result: Block,
    hardware: &Hardware,
    schedule: &mut Schedule,
) -> Result<()> {
    let ([rows, cols], dtype) = (result.shape(), result.form.dtype);
    // The batch axis gets its length from each chunk.
    let place = |Block { slot, form, offset }: Block| -> Result<Place> {
        let [down, across] =
            [0, 1].map(|axis| Axis::shared(result.shape()[axis], [form.axes[axis]]));
        let item_stride = if let Some(Slot::Operand(_)) = slot { 0 } else { form.item_stride };
        let layout = Layout::from_leaves([down, across, Axis::new(2, item_stride)])?;
        let memory = slot.unwrap_or(Slot::Workspace);
        Ok(Place { memory, dtype: form.dtype, offset: offset as usize, layout })
    };
    let number = if dtype == DType::I32 { arguments[0].form.dtype } else { dtype };
    let conjugates = arguments.map(|block| block.form.conjugate);
    let scalars = scalars(&conjugates, function, [[Word::Fixed(0); 2]; 2]);
    let mut space = IterSpace::over(&[rows, cols, 2], number, scalars);
    space.ends_with_batch = true;
    space.write(place(result)?, Width::Scalar);
    for block in arguments {
        space.read(place(block)?, Width::Scalar);
    }
    space.add_counter([(0, 1), (1, -1)], Width::Scalar);

    let builder = Builder::new(hardware, Request::default());
    let group_size = builder.group_size(FUNCTION_GROUP_SIZE);
    let mut source = builder.source(&MAP, &space, group_size, true);
    source.define_all([("OPERATION", FUNCTION), ("ITERATIONS", 1)]);
    let arguments = Arguments { list: space.bind(&mut source, usize::MAX), real: number.real() };
    schedule.launch(source, false, move |chunk, launcher| {
        let groups = (chunk.call.count() * rows * cols).div_ceil(group_size);
        arguments.launch(chunk, launcher, groups, &[])
    });
    Ok(())
}
