//! The program of each solver that is a [`Formula`].

use std::sync::Arc;

use super::{Access, Array, Builder, Kind};
use crate::problem::formula::Formula;
use crate::problem::fused::{Graph, NOT_FINITE};
use crate::problem::lapack::{B, C, LIST, Role, Slots};
use crate::{DType, Result, Uplo};

/// The name of the output that stands in for those of an empty matrix, since a program needs one.
const UNUSED: &str = "unused";

/// The program for operands with these `roles`, which gives each operand its role's name. Its only scalar is α.
pub(crate) fn graph_of(formula: Formula, dtype: DType, roles: Slots<Role>) -> Result<Arc<Graph>> {
    let builder = Builder::of(dtype)?;
    let (alpha, is_empty) =
        (builder.scalar_array("alpha").re(), |role: &Role| role.shape.contains(&0));
    let is_in_place = matches!(formula, Formula::CholeskyUpdate(_) | Formula::CholeskyDowndate(_));
    let input = |slot: usize| {
        let Some(role) = roles[slot] else {
            unreachable!("a formula reads only operands that it has")
        };
        let access = if role.is_written { Access::State } else { Access::Input };
        builder.declare(role.name, access, Kind::of((role.dtype)(dtype)), role.shape)
    };
    let results = match roles[0].filter(is_empty) {
        None => results_of(formula, alpha, input),
        Some(_) => {
            builder.output(UNUSED, builder.full([1, 1], 0.0));
            let constant = |slot: usize| {
                let role = roles[slot].filter(|role| role.is_written && !is_empty(role))?;
                Some((
                    slot,
                    builder.full(
                        role.shape,
                        matches!(formula, Formula::Cond(_) | Formula::Gecon(_)).into(),
                    ),
                ))
            };
            (0..4).filter_map(constant).collect()
        }
    };
    for (role, result) in
        results.into_iter().filter_map(|(slot, result)| Some((roles[slot]?, result)))
    {
        let result = result.reshape(role.shape);
        if is_in_place {
            builder.update(role.name, result)
        } else {
            builder.output(role.name, result)
        }
    }
    Ok(builder.build()?.graph)
}

/// An item fails, and `array` is NaN for it, unless `array` is finite.
fn finite(array: Array<'_>) -> Array<'_> {
    if_finite(array, array)
}

/// An item fails, and its `result` is NaN, unless the array that is `checked` is finite.
fn if_finite<'b>(checked: Array<'b>, result: Array<'b>) -> Array<'b> {
    result.failing_unless(checked.is_finite().min(), NOT_FINITE)
}

/// The result for each slot that is written. `input` declares the operand in a slot.
fn results_of<'b>(
    formula: Formula,
    alpha: Array<'b>,
    input: impl Fn(usize) -> Array<'b>,
) -> Vec<(usize, Array<'b>)> {
    let a = input(0);
    let as_lower =
        |uplo, matrix: Array<'b>| if uplo == Uplo::Lower { matrix } else { matrix.adjoint() };
    match formula {
        Formula::Hegv(uplo) => {
            let pairs = as_lower(uplo, a).generalized_eigh(as_lower(uplo, input(C)));
            vec![(LIST, pairs.values), (B, finite(pairs.vectors))]
        }
        Formula::Pinv => vec![(B, finite(a.pseudo_inverse(alpha)))],
        Formula::MatrixRank => {
            let values = a.svd().values;
            vec![(LIST, values.greater(alpha.less(0.0).select(-alpha, alpha * values.at(0))).sum())]
        }
        Formula::Cond(norm) => vec![(B, if_finite(a, finite(a).cond(norm)))],
        Formula::Gecon(norm) => {
            let size = input(C).reshape([]);
            vec![(
                B,
                if_finite(a, finite(a).reciprocal_cond(norm, size))
                    .failing_unless(size.greater_equal(0.0), NOT_FINITE),
            )]
        }
        Formula::Polar(side) => {
            let factors = a.polar(side);
            vec![(B, factors.u), (C, finite(factors.p))]
        }
        Formula::Expm => vec![(B, finite(finite(a).expm()))],
        Formula::MatrixPower(exponent) => {
            vec![(B, if_finite(a, finite(finite(a).matrix_power(exponent))))]
        }
        Formula::CholeskyUpdate(uplo) | Formula::CholeskyDowndate(uplo) => {
            let (l, x) = (as_lower(uplo, a), input(B).reshape([a.shape()[0]]));
            let changed = if formula == Formula::CholeskyUpdate(uplo) {
                l.cholesky_update(x)
            } else {
                l.cholesky_downdate(x)
            };
            let is_stored = a.constant(1.0).broadcast_to(a.shape()).tril(0);
            vec![(0, as_lower(uplo, is_stored.select(finite(changed), l)))]
        }
    }
}
