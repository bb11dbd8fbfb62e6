//! The elementwise routines of linear algebra, on the operators' kernel `ops/map.cl`. Unlike operators, they also take
//! complex numbers.

use super::builder::Builder;
use super::space::{IterSpace, VECTORS, Width};
use crate::Result;
use crate::plan::lifecycle::Candidates;
use crate::plan::schedule::Word;
use crate::plan::{Hardware, Policy, Request};
use crate::problem::blas::Update;
use crate::problem::ops::{Place, ScalarId};

// The codes of `ops/map_numbers.h`. The first is followed by those of the other updates.
const FILL: usize = 14;

/// The scalars of `ops/map_numbers.h`: whether the input is conjugated, and the parts of α and β.
fn scalars(is_conjugated: bool, alpha_and_beta: [[Word; 2]; 2]) -> Vec<Word> {
    [&[Word::Fixed(is_conjugated.into())], alpha_and_beta.as_flattened()].concat()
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
        let scalars = scalars(is_conjugated, parts);
        let mut space = IterSpace::over(&y.shape(), y.dtype.scalar(), scalars);
        space.write(y, width);
        space.read(matches!(update, Update::Copy | Update::Axpby).then_some(x), width);
        space.read(matches!(update, Update::Shift | Update::Axpby).then_some(y), width);
        space.read(None, width);
        builder.map(FILL + update as usize, space, &[])
    })
}
