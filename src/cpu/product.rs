//! The level-3 routines. A structured factor is completed in scratch memory, and then multiplied like any other.

use manymat_cpu::elementwise::{fill, keep_triangle, make_diagonal_real, mirror, scale};
use manymat_cpu::{
    Block, Function, Mapping, Matrix, Operand, Triangle, map, multiply, multiply_lower,
    multiply_triangular, uninterrupted,
};
use manymat_device::InstructionSet;

use super::blocks::{L1_BLOCK_BYTES, L2_BLOCK_BYTES};
use super::{Blocking, Cost};
use crate::problem::blas::{Level3, Symmetry};
use crate::problem::matrices::Matrices;
use crate::{DType, Diag, Result, Side, c64};

/// A product with more terms than this is computed in scratch memory, so that an interrupt can leave C unchanged.
const MAX_UNINTERRUPTED_TERMS: usize = 1 << 33;

/// The cost of a product with m rows, n columns and sums of k terms, whose inputs have the type `input`. A plain product
/// has no structure, and has operands whose elements are adjacent in the direction that its sums or results need.
pub(crate) fn cost(
    set: InstructionSet,
    is_plain: bool,
    input: DType,
    [m, n, k]: [usize; 3],
) -> Cost {
    let elements = [[m, n], [m, k], [k, n]].map(|[rows, cols]| rows.saturating_mul(cols));
    // The micro-kernel reads a plain product where it is. Other products are copied either way, and are then better
    // off with full lanes up to larger sizes.
    let is_in_place = is_plain && input == input.scalar();
    let max_side = match (is_in_place, input.is_complex()) {
        // AVX-512 can permute the elements of tiny matrices where they are.
        (true, false) if set == InstructionSet::Avx512 => 0,
        (true, false) if input == DType::F32 => 3,
        (true, false) => 2,
        (true, true) => 6,
        (false, _) => 16,
    };
    let is_small = m.max(n) <= max_side && k <= 8 * max_side;
    Cost {
        elements: elements.into_iter().fold(0, usize::saturating_add),
        terms: elements[0].saturating_mul(k),
        mapping: if is_small { Mapping::MatrixPerLane } else { Mapping::RowPerLane },
        block_bytes: [L1_BLOCK_BYTES, if is_in_place { L2_BLOCK_BYTES } else { L1_BLOCK_BYTES }],
    }
}

/// The same for a product with an array of pointers. The micro-kernel can read a block's matrices where they are only
/// if they are evenly spaced, so with a row in each lane, a block is a single item.
pub(crate) fn indirect_cost(set: InstructionSet, input: DType, sizes: [usize; 3]) -> Cost {
    Cost { block_bytes: [L1_BLOCK_BYTES, 0], ..cost(set, false, input, sizes) }
}

/// A level-3 routine on A, B and C.
pub(crate) fn run(
    blocking: Blocking,
    routine: Level3,
    scalars: [c64; 2],
    [a, b, c]: &[Matrices<'_>; 3],
) -> Result<()> {
    blocking.run(&c.batch, |block, run| {
        sum_of_products(block, routine, scalars, [[run.of(a), run.of(b)]].into_iter(), run.of(c))
    })
}

/// C becomes β·C plus α times the product of each A and B of `factors`.
pub(super) fn sum_of_products<'a>(
    block: &Block,
    routine: Level3,
    [alpha, beta]: [c64; 2],
    factors: impl ExactSizeIterator<Item = [Operand<'a>; 2]> + Clone,
    c: Operand<'_>,
) -> manymat_cpu::Result {
    let depth = factors.clone().map(|[a, _]| a.shape()[1]).fold(0, usize::saturating_add);
    let has_terms = alpha != c64::ZERO && depth > 0;
    if !has_terms && beta == c64::ONE {
        return Ok(());
    }
    let accumulate = |sum: Matrix<'_>| {
        if has_terms {
            return add_products(routine, [alpha, beta], factors.len(), &mut factors.clone(), sum);
        }
        scale(sum, beta);
        Ok(())
    };
    let (triangle, [rows, cols]) = (routine.written_triangle().map(Triangle::from), c.shape());
    let is_short = (rows * cols).saturating_mul(depth) <= MAX_UNINTERRUPTED_TERMS;
    if let Some(c) = block.in_place(c).filter(|_| is_short && triangle.is_none()) {
        return uninterrupted(|| accumulate(c));
    }
    let c = c.only(triangle);
    let sum = if beta == c64::ZERO { block.matrix_for(c) } else { block.load(c) }?;
    accumulate(sum)?;
    if let Level3::RankK(Symmetry::Hermitian, _) | Level3::Rank2k(Symmetry::Hermitian, _) = routine
    {
        make_diagonal_real(sum);
    }
    block.store(sum, c)
}

/// Takes the next `count` of the `factors`. Many are added by pairwise summation, so that rounding errors stay small.
fn add_products<'a>(
    routine: Level3,
    [alpha, beta]: [c64; 2],
    count: usize,
    factors: &mut impl Iterator<Item = [Operand<'a>; 2]>,
    sum: Matrix<'_>,
) -> manymat_cpu::Result {
    const MAX_SEQUENTIAL_PRODUCTS: usize = 64;
    let block = sum.block();
    if count <= MAX_SEQUENTIAL_PRODUCTS {
        return factors.take(count).enumerate().try_for_each(|(index, pair)| {
            let _scope = block.scope();
            add_product(routine, [alpha, if index == 0 { beta } else { c64::ONE }], pair, sum)
        });
    }
    let _scope = block.scope();
    let rest = sum.similar(sum.shape())?;
    add_products(routine, [alpha, beta], count / 2, factors, sum)?;
    add_products(routine, [alpha, c64::ZERO], count - count / 2, factors, rest)?;
    map(sum, Function::Add, [sum, rest, rest]);
    Ok(())
}

fn add_product(
    routine: Level3,
    [alpha, beta]: [c64; 2],
    [a, b]: [Operand<'_>; 2],
    c: Matrix<'_>,
) -> manymat_cpu::Result {
    let block = c.block();
    let b = if matches!(routine, Level3::TrmmInPlace(..)) { block.load(b) } else { block.read(b) }?;
    match routine {
        Level3::Gemm | Level3::Gemv => multiply(c, alpha, block.read(a)?, b, beta),
        Level3::Symm(symmetry, side, uplo) => {
            let a = block.load(a.only(Triangle::from(uplo)))?;
            mirror(a, uplo.into(), symmetry == Symmetry::Hermitian);
            let [x, y] = if side == Side::Left { [a, b] } else { [b, a] };
            multiply(c, alpha, x, y, beta)
        }
        Level3::Trmm(side, uplo, diag) | Level3::TrmmInPlace(side, uplo, diag) => {
            let (triangle, a) = (Triangle::from(uplo), block.load(a.only(Triangle::from(uplo)))?);
            keep_triangle(a, triangle);
            if diag == Diag::Unit {
                fill(a.diagonal(), 1.0);
            }
            match side {
                Side::Left => multiply_triangular(c, alpha, (a, triangle), b, beta),
                Side::Right => {
                    multiply_triangular(c.t(), alpha, (a.t(), triangle.flipped()), b.t(), beta)
                }
            }
        }
        Level3::RankK(symmetry, uplo) | Level3::Rank2k(symmetry, uplo) => {
            let (is_hermitian, is_rank_k) =
                (symmetry == Symmetry::Hermitian, matches!(routine, Level3::RankK(..)));
            let a = if is_rank_k { b } else { block.read(a)? };
            let update = |alpha, x: Matrix<'_>, y: Matrix<'_>, beta| match Triangle::from(uplo) {
                Triangle::Lower => multiply_lower(c, alpha, x, y.t().conj_if(is_hermitian), beta),
                Triangle::Upper => {
                    multiply_lower(c.t(), alpha, y.conj_if(is_hermitian), x.t(), beta)
                }
            };
            update(alpha, a, b, beta)?;
            if is_rank_k {
                Ok(())
            } else {
                update(if is_hermitian { alpha.conj() } else { alpha }, b, a, c64::ONE)
            }
        }
    }
}
