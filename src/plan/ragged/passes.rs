//! Lowers a level-3 routine to a sequence of passes. In each pass, every result is one sum of products.

use std::ops::Range;
use std::rc::Rc;

use super::{Matrices, Place};
use crate::plan::schedule::Word;
use crate::problem::blas::{Level3, Structure, Symmetry};
use crate::problem::call::Slot;
use crate::problem::ops::ScalarId;
use crate::{Side, Uplo};

/// A sum with more than twice this many terms is split into partial sums of this many, which run in parallel.
const FAN_IN: usize = 32;

/// The operand that supplies one factor of every term.
#[derive(Clone, Copy)]
struct Factor<'a> {
    matrices: &'a Matrices,
    /// The operand's index.
    slot: usize,
    structure: Structure,
    uplo: Uplo,
}

/// `Task` of `ragged/product.cl`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Task {
    forms: [[i64; 3]; 2],
    pub(super) triangle: Option<Uplo>,
    has_real_diagonal: bool,
    /// Whether a term is its first factor alone.
    pub(super) is_sum: bool,
}

impl Task {
    pub(super) fn words(&self) -> Vec<i64> {
        let region = self.triangle.map_or(0, |uplo| 1 + uplo as i64);
        let rest = [region, self.has_real_diagonal.into(), self.is_sum.into()];
        self.forms.into_iter().chain([rest]).flatten().collect()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Sum {
    pub(super) result: Place,
    pub(super) terms: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Pass {
    pub(super) task: Task,
    /// The memory of the two factors and of the result.
    pub(super) slots: [Slot; 3],
    pub(super) scalars: [Word; 2],
    pub(super) sums: Vec<Sum>,
    pub(super) terms: Rc<[[Place; 2]]>,
}

/// Returns the passes in order, and the number of elements of workspace that they need. `products` has the indices of
/// each product's A, B and C, sorted by C.
pub(super) fn passes(
    routine: Level3,
    operands: &[Matrices; 3],
    products: &[[usize; 3]],
) -> (Vec<Pass>, usize) {
    let [a, b] = [0, 1].map(|slot| Factor {
        matrices: &operands[slot],
        slot,
        structure: Structure::General,
        uplo: Uplo::Lower,
    });
    let pass = |factors: [Factor<'_>; 2]| Pass::new(routine, factors, &operands[2], products);
    let on_side = |side, structure, uplo| {
        let a = Factor { structure, uplo, ..a };
        pass(if side == Side::Left { [a, b] } else { [b, a] })
    };
    // X·Yᵀ or X·Yᴴ.
    let outer = |symmetry, [x, y]: [Factor<'_>; 2]| {
        let matrices = &y.matrices.t().conj_if(symmetry == Symmetry::Hermitian);
        pass([x, Factor { matrices, ..y }])
    };

    let mut workspace = 0;
    let passes = match routine {
        Level3::Gemm | Level3::Gemv => pass([a, b]).into_tree(&mut workspace),
        Level3::Symm(Symmetry::Symmetric, side, uplo) => {
            vec![on_side(side, Structure::Symmetric, uplo)]
        }
        Level3::Symm(Symmetry::Hermitian, side, uplo) => {
            vec![on_side(side, Structure::Hermitian, uplo)]
        }
        Level3::Trmm(side, uplo, diag) => vec![on_side(side, diag.into(), uplo)],
        // Other teams still read the block of B that one team would overwrite, so the result goes by the workspace.
        Level3::TrmmInPlace(side, uplo, diag) => {
            let whole = on_side(side, diag.into(), uplo);
            whole.through_workspace(&whole.sums, &mut workspace).into()
        }
        Level3::RankK(symmetry, _) => vec![outer(symmetry, [a, a])],
        Level3::Rank2k(symmetry, _) => {
            let is_hermitian = symmetry == Symmetry::Hermitian;
            let alpha = if is_hermitian { Word::Conjugate(ScalarId(0)) } else { Word::ALPHA };
            let second = Pass { scalars: [alpha, Word::Constant(1.0)], ..outer(symmetry, [b, a]) };
            vec![outer(symmetry, [a, b]), second]
        }
    };
    (passes, workspace)
}

impl Pass {
    fn new(
        routine: Level3,
        factors: [Factor<'_>; 2],
        results: &Matrices,
        products: &[[usize; 3]],
    ) -> Self {
        let (mut sums, mut terms) = (Vec::new(), Vec::new());
        let mut products = products.iter().peekable();
        for item in 0..results.count() {
            let first = terms.len();
            let own = std::iter::from_fn(|| products.next_if(|picks| picks[2] == item));
            let all = own.map(|picks| factors.map(|it| it.matrices.at(picks[it.slot])));
            // An empty sum is zero even when α is not finite.
            terms.extend(all.filter(|[x, _]| x.dims[1] > 0));
            sums.push(Sum { result: results.at(item), terms: first..terms.len() });
        }
        let form = |Factor { matrices, structure, uplo, .. }: Factor<'_>| {
            [structure as i64, (uplo == Uplo::Lower).into(), matrices.is_conjugated.into()]
        };
        let task = Task {
            forms: factors.map(form),
            triangle: routine.written_triangle(),
            has_real_diagonal: matches!(
                routine,
                Level3::RankK(Symmetry::Hermitian, _) | Level3::Rank2k(Symmetry::Hermitian, _)
            ),
            is_sum: false,
        };
        let [x, y] = factors.map(|factor| Slot::Operand(factor.slot));
        let (slots, scalars) = ([x, y, Slot::Operand(2)], [Word::ALPHA, Word::BETA]);
        Self { task, slots, scalars, sums, terms: terms.into() }
    }

    /// Splits `sums` into two passes. The first writes partial sums to the workspace, and the second adds those up.
    fn through_workspace(&self, sums: &[Sum], workspace: &mut usize) -> [Self; 2] {
        let (mut parts, mut totals) = (Vec::new(), Vec::new());
        for Sum { result, terms } in sums {
            let first = parts.len();
            parts.extend(terms.clone().step_by(FAN_IN).map(|start| Sum {
                result: Place::appended(workspace, result.dims),
                terms: start..terms.end.min(start + FAN_IN),
            }));
            totals.push(Sum { result: *result, terms: first..parts.len() });
        }
        let ([x, y, result], [alpha, beta]) = (self.slots, self.scalars);
        let adding = Self {
            task: Task { is_sum: true, ..Task::default() },
            slots: [Slot::Workspace, Slot::Workspace, result],
            scalars: [Word::Constant(1.0), beta],
            sums: totals,
            terms: parts.iter().map(|part| [part.result; 2]).collect(),
        };
        let (slots, scalars) = ([x, y, Slot::Workspace], [alpha, Word::Constant(0.0)]);
        [Self { slots, scalars, sums: parts, terms: self.terms.clone(), task: self.task }, adding]
    }

    /// Splits this pass into a reduction tree, in which no pass has a long sum.
    fn into_tree(mut self, workspace: &mut usize) -> Vec<Self> {
        let long: Vec<_> = self.sums.extract_if(.., |sum| sum.terms.len() > 2 * FAN_IN).collect();
        if long.is_empty() {
            return vec![self];
        }
        let [parts, adding] = self.through_workspace(&long, workspace);
        [self, parts].into_iter().chain(adding.into_tree(workspace)).collect()
    }
}
