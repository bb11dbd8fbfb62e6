//! Solves a block-sparse linear system by block Jacobi iteration, with blocks of every size from 1 to 32.
//!
//! If D holds the diagonal blocks and R the off-diagonal ones, one sweep computes x = D⁻¹·(b − R·x). The inverses
//! of the diagonal blocks form a ragged batch. R·x is an indexed list of products, each of which is added to its
//! block row.

mod common;

use std::error::Error;

use common::{compare, random, widened};
use fastrand::Rng;
use manymat::faer::linalg::solvers::Solve;
use manymat::faer::{Mat, concat};
use manymat::ragged::{self, Batch, Indices};
use manymat::{Device, c64};

const BLOCKS: usize = 40;
const LARGEST_BLOCK: usize = 32;
/// The number of off-diagonal blocks in each block row.
const NEIGHBOURS: usize = 3;
/// Adding this to the diagonal makes each sweep gain almost one digit of accuracy.
const DOMINANCE: f64 = 40.0;
const SWEEPS: usize = 12;

struct System {
    diagonal: Vec<Mat<f32>>,
    /// The blocks of R. `positions` holds the block row and block column of each.
    off_diagonal: Vec<Mat<f32>>,
    positions: Vec<[usize; 2]>,
    rhs: Vec<Mat<f32>>,
}

impl System {
    fn random(rng: &mut Rng) -> Self {
        let sizes: Vec<_> = (0..BLOCKS).map(|_| rng.usize(1..=LARGEST_BLOCK)).collect();
        let rows = (0..BLOCKS).flat_map(|row| [row; NEIGHBOURS]);
        let positions: Vec<_> =
            rows.map(|row| [row, (row + rng.usize(1..BLOCKS)) % BLOCKS]).collect();
        let dominant = |&n| random::<f32>(rng, [n, n]) + Mat::<f32>::identity(n, n) * DOMINANCE;
        Self {
            diagonal: sizes.iter().map(dominant).collect(),
            off_diagonal: positions
                .iter()
                .map(|position| random(rng, position.map(|at| sizes[at])))
                .collect(),
            rhs: sizes.iter().map(|&n| random(rng, [n, 1])).collect(),
            positions,
        }
    }

    /// The solution from one dense LU factorisation, split into blocks.
    fn solved_by_faer(&self) -> Vec<Mat<c64>> {
        let start = |block| self.rhs[..block].iter().map(Mat::nrows).sum::<usize>();
        let mut a = Mat::<c64>::zeros(start(BLOCKS), start(BLOCKS));
        let on_diagonal = self.diagonal.iter().zip((0..BLOCKS).map(|at| [at, at]));
        for (block, [row, col]) in
            on_diagonal.chain(self.off_diagonal.iter().zip(self.positions.clone()))
        {
            let mut part = a.submatrix_mut(start(row), start(col), block.nrows(), block.ncols());
            part += widened(block);
        }
        let b = self.rhs.iter().fold(Mat::zeros(0, 1), |b, part| concat![[b], [widened(part)]]);
        let x = a.partial_piv_lu().solve(b);
        (0..BLOCKS).map(|at| x.get(start(at)..start(at + 1), ..).to_owned()).collect()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (queue, system) = (Device::best()?.queue()?, System::random(&mut Rng::with_seed(1)));
    let mut inverses = Batch::from_faer(&queue, &system.diagonal)?;
    ragged::invert(&queue, &mut inverses)?.check(&queue)?;

    let (r, b) =
        (Batch::from_faer(&queue, &system.off_diagonal)?, Batch::from_faer(&queue, &system.rhs)?);
    let products =
        system.positions.iter().enumerate().map(|(block, &[row, col])| [block, col, row]);
    let products = Indices::new([system.off_diagonal.len(), BLOCKS, BLOCKS], products)?;
    let (mut x, mut r_x) = (Batch::zeros(&queue, b.shapes())?, Batch::zeros(&queue, b.shapes())?);
    for _ in 0..SWEEPS {
        ragged::gemm_indexed(&queue, &products, 1.0, &r, &x, 0.0, &mut r_x)?;
        ragged::gemm(&queue, 1.0, &inverses, &b, 0.0, &mut x)?;
        ragged::gemm(&queue, -1.0, &inverses, &r_x, 1.0, &mut x)?;
    }

    println!("{} unknowns, {SWEEPS} sweeps on {}", b.shapes().space(), queue.device());
    compare("the solution's blocks", &x.to_faer(&queue)?, &system.solved_by_faer(), 1e-4)
}
