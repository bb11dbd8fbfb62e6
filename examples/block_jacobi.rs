//! Solves a block-sparse system by Jacobi's iteration, with blocks of every size from 1 to 32.
//!
//! With D for the blocks on the diagonal and R for the rest, a sweep is x = D⁻¹·(b − R·x). The inverses are a
//! ragged batch, and R·x is a list of products that sum into their block rows.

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
/// The blocks of R in each block row.
const NEIGHBOURS: usize = 3;
/// This, on the diagonal, makes each sweep gain most of a digit.
const DOMINANCE: f64 = 40.0;
const SWEEPS: usize = 12;

struct System {
    diagonal: Vec<Mat<f32>>,
    /// R's blocks, and the block row and column of each.
    rest: Vec<Mat<f32>>,
    places: Vec<[usize; 2]>,
    sides: Vec<Mat<f32>>,
}

impl System {
    fn random(rng: &mut Rng) -> Self {
        let sizes: Vec<_> = (0..BLOCKS).map(|_| rng.usize(1..=LARGEST_BLOCK)).collect();
        let rows = (0..BLOCKS).flat_map(|row| [row; NEIGHBOURS]);
        let places: Vec<_> = rows.map(|row| [row, (row + rng.usize(1..BLOCKS)) % BLOCKS]).collect();
        let dominant = |&n| random::<f32>(rng, [n, n]) + Mat::<f32>::identity(n, n) * DOMINANCE;
        Self {
            diagonal: sizes.iter().map(dominant).collect(),
            rest: places.iter().map(|place| random(rng, place.map(|at| sizes[at]))).collect(),
            sides: sizes.iter().map(|&n| random(rng, [n, 1])).collect(),
            places,
        }
    }

    /// Its solution block by block, from one dense LU.
    fn solved_by_faer(&self) -> Vec<Mat<c64>> {
        let start = |block| self.sides[..block].iter().map(Mat::nrows).sum::<usize>();
        let mut a = Mat::<c64>::zeros(start(BLOCKS), start(BLOCKS));
        let on_diagonal = self.diagonal.iter().zip((0..BLOCKS).map(|at| [at, at]));
        for (block, [row, col]) in on_diagonal.chain(self.rest.iter().zip(self.places.clone())) {
            let mut part = a.submatrix_mut(start(row), start(col), block.nrows(), block.ncols());
            part += widened(block);
        }
        let b = self.sides.iter().fold(Mat::zeros(0, 1), |b, part| concat![[b], [widened(part)]]);
        let x = a.partial_piv_lu().solve(b);
        (0..BLOCKS).map(|at| x.get(start(at)..start(at + 1), ..).to_owned()).collect()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (queue, system) = (Device::best()?.queue()?, System::random(&mut Rng::with_seed(1)));
    let mut inverses = Batch::from_faer(&queue, &system.diagonal)?;
    ragged::invert(&queue, &mut inverses)?.check(&queue)?;

    let (rest, b) =
        (Batch::from_faer(&queue, &system.rest)?, Batch::from_faer(&queue, &system.sides)?);
    let products = system.places.iter().enumerate().map(|(block, &[row, col])| [block, col, row]);
    let products = Indices::new([system.rest.len(), BLOCKS, BLOCKS], products)?;
    let (mut x, mut r_x) = (Batch::zeros(&queue, b.shapes())?, Batch::zeros(&queue, b.shapes())?);
    for _ in 0..SWEEPS {
        ragged::gemm_indexed(&queue, &products, 1.0, &rest, &x, 0.0, &mut r_x)?;
        ragged::gemm(&queue, 1.0, &inverses, &b, 0.0, &mut x)?;
        ragged::gemm(&queue, -1.0, &inverses, &r_x, 1.0, &mut x)?;
    }

    println!("{} unknowns, {SWEEPS} sweeps on {}", b.shapes().space(), queue.device());
    compare("the solution's blocks", &x.to_faer(&queue)?, &system.solved_by_faer(), 1e-4)
}
