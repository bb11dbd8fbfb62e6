//! Ragged level-3 routines and `gemm_indexed`.

use fastrand::Rng;
use manymat::faer::Mat;
use manymat::ragged::{self, Indices};
use manymat::{Queue, Result};

use super::Layout;
use super::operand::Operand;
use crate::Routine::{self, *};
use crate::trial::{random_operand, verify};
use crate::verify::{forward_error_ratio, positions};
use crate::{Case, Failure, Matrix, Placement, Sample, Storage, Values};

/// A product on matrices of differing sizes.
#[derive(Clone, Debug)]
pub struct Products {
    /// The routine with its type, options, scalars, contents and seed. Its sizes, batch and storages are ignored.
    pub call: Case,
    /// The shape of each matrix of A, B and C. An input with only one matrix is shared by all items.
    pub shapes: [Vec<[usize; 2]>; 3],
    /// For `gemm_indexed`, the indices of each product's A, B and C.
    pub indices: Option<Vec<[usize; 3]>>,
}

/// One matrix with a buffer of its own, before the call.
type Stored = (Placement, Values);

fn matrix((placement, values): &Stored) -> Matrix {
    values.matrix(placement, &[1], 0)
}

impl Products {
    pub(super) const ROUTINES: [Routine; 8] = [Gemm, Symm, Hemm, Trmm, Syrk, Herk, Syr2k, Her2k];

    /// An item for each m, n and k in `sizes`. If A or B is `shared`, the sizes that determine its shape
    /// are those of the first item.
    pub(crate) fn new(call: Case, sizes: &[[usize; 3]], shared: [bool; 2]) -> Self {
        let shapes_for = |sizes| Case { sizes, ..call.clone() }.placements().map(|it| it.matrix());
        let first = shapes_for(sizes[0]);
        let mut shapes = [(); 3].map(|()| Vec::new());
        for own in sizes {
            let may_differ = |axis: usize| {
                let mut changed = sizes[0];
                changed[axis] = own[axis];
                (0..2).all(|slot| !shared[slot] || shapes_for(changed)[slot] == first[slot])
            };
            let own = [0, 1, 2].map(|axis| if may_differ(axis) { own } else { &sizes[0] }[axis]);
            shapes.iter_mut().zip(shapes_for(own)).for_each(|(all, shape)| all.push(shape));
        }
        (0..2).filter(|&slot| shared[slot]).for_each(|slot| shapes[slot].truncate(1));
        Self { call, shapes, indices: None }
    }

    /// A shuffled list of products. A and B each have one matrix for every pair of `sides`. Each of
    /// `results` gives a C's rows and columns as indices into `sides`, and then its number of terms.
    pub(crate) fn indexed(
        call: Case,
        sides: &[usize],
        results: &[([usize; 2], usize)],
        rng: &mut Rng,
    ) -> Self {
        let len = sides.len();
        let factors = Vec::from_iter((0..len * len).map(|at| [sides[at / len], sides[at % len]]));
        let mut indices = Vec::new();
        for (c, &([row, col], terms)) in results.iter().enumerate() {
            let inner = (0..terms).map(|_| rng.usize(..len));
            indices.extend(inner.map(|inner| [row * len + inner, inner * len + col, c]));
        }
        rng.shuffle(&mut indices);
        let c = results.iter().map(|(shape, _)| shape.map(|side| sides[side])).collect();
        Self { call, shapes: [factors.clone(), factors, c], indices: Some(indices) }
    }

    /// The call as a uniform batch of one item.
    fn item(&self, sizes: [usize; 3]) -> Case {
        Case { sizes, batch: vec![1], ..self.call.clone() }
    }

    /// Generates the operands and runs the call. It returns the operands, and the buffers of C afterwards.
    fn run(
        &self,
        queue: &Queue,
        layout: Layout,
    ) -> Result<([Vec<Stored>; 3], Vec<Values>), Failure> {
        let (item, mut rng) = (self.item([0; 3]), Rng::with_seed(self.call.seed));
        let before = [0, 1, 2].map(|slot| {
            let stored = |(index, &shape)| {
                let storage = layout.storage(slot, index);
                let conjugate = storage.conjugate && slot < 2;
                let placement = Storage { conjugate, ..storage }.place(&[1], shape);
                let values = random_operand(&item, slot, &placement, &mut rng);
                (placement, values)
            };
            Vec::from_iter(self.shapes[slot].iter().enumerate().map(stored))
        });
        let [a, b, c] = [0, 1, 2].map(|slot| {
            let matrices = before[slot].iter().map(|(placement, values)| (placement, values));
            Operand::upload(queue, self.call.input, layout.transposed[slot], matrices)
        });
        let mut c = c?;
        self.enqueue(queue, &a?, &b?, &mut c)?;
        Ok((before, c.download(queue)?))
    }

    fn enqueue(&self, queue: &Queue, a: &Operand, b: &Operand, c: &mut Operand) -> Result<()> {
        let (Case { side, uplo, diag, .. }, [alpha, beta]) =
            (self.call.clone(), self.call.scalars());
        let (a, b, c) = (a.view()?, b.view()?, c.view_mut()?);
        if let Some(indices) = &self.indices {
            let indices = Indices::new(self.shapes.each_ref().map(Vec::len), indices.clone())?;
            return ragged::gemm_indexed(queue, &indices, alpha, a, b, beta, c);
        }
        match self.call.routine {
            Gemm => ragged::gemm(queue, alpha, a, b, beta, c),
            Symm => ragged::symm(queue, side, uplo, alpha, a, b, beta, c),
            Hemm => ragged::hemm(queue, side, uplo, alpha, a, b, beta, c),
            Trmm => ragged::trmm(queue, side, uplo, diag, alpha, a, c),
            Syrk => ragged::syrk(queue, uplo, alpha, a, beta, c),
            Herk => ragged::herk(queue, uplo, alpha.re, a, beta.re, c),
            Syr2k => ragged::syr2k(queue, uplo, alpha, a, b, beta, c),
            Her2k => ragged::her2k(queue, uplo, alpha, a, b, beta.re, c),
            other => unreachable!("{other} has no ragged form"),
        }
    }

    /// The factors of one C. A sum of products is the one product [A₁ A₂ …]·[B₁; B₂; …], so the error
    /// bound of gemm applies to it, whatever the order of summation.
    fn factors(&self, [all_a, all_b, all_c]: &[Vec<Matrix>; 3], c: usize) -> [Matrix; 2] {
        let Some(indices) = &self.indices else {
            return [all_a, all_b].map(|all| all[if all.len() == 1 { 0 } else { c }].clone());
        };
        let (mut columns, mut rows) = (Vec::new(), Vec::new());
        for &[a, b, _] in indices.iter().filter(|product| product[2] == c) {
            columns.extend(all_a[a].col_iter());
            rows.extend(all_b[b].row_iter());
        }
        [
            Mat::from_fn(all_c[c].nrows(), columns.len(), |row, col| columns[col][row]),
            Mat::from_fn(rows.len(), all_c[c].ncols(), |row, col| rows[row][col]),
        ]
    }

    pub(super) fn trial(
        &self,
        queue: &Queue,
        layout: Layout,
        tolerance: Option<f64>,
    ) -> Result<f64, Failure> {
        let (before, after) = self.run(queue, layout)?;
        let matrices = before.each_ref().map(|all| Vec::from_iter(all.iter().map(matrix)));
        let check = |index: usize, after: Values| {
            let ([a, b], c) = (self.factors(&matrices, index), matrices[2][index].clone());
            let item = self.item([c.nrows(), c.ncols(), a.ncols()]);
            let expected = Sample { operands: [a, b, c].map(|it| vec![it]) }.expected(&item)?;
            let (placement, before) = &before[2][index];
            let found = after.matrix(placement, &[1], 0);
            let ratio = verify(&item, &expected, placement, before, after)?;
            let Some(tolerance) = tolerance else { return Ok(ratio) };
            let found = Vec::from_iter(positions(found.as_ref()).map(|at| found[at]));
            Ok(ratio.max(forward_error_ratio(&found, &expected.values(), item.input, tolerance)?))
        };
        after.into_iter().enumerate().try_fold(0.0, |worst: f64, (index, after)| {
            let about = |failure: Failure| failure.about(&format!("matrix {index} of C"));
            Ok(worst.max(check(index, after).map_err(about)?))
        })
    }

    pub(super) fn bits(&self, queue: &Queue, layout: Layout) -> Result<Vec<u64>, Failure> {
        let ([_, _, c], after) = self.run(queue, layout)?;
        let elements = c.iter().zip(&after).flat_map(|((placement, _), after)| {
            placement.places().into_iter().map(|at| after.0[at])
        });
        Ok(Values(elements.collect()).bits().collect())
    }
}
