//! The cell of a product or a housekeeping routine, and the least work that it takes.

use std::fmt;

use manymat::{DType, c64};
use manymat_testkit::{Arrangement, Case, Routine};

use super::form::Form;
use super::row::{Dimensions, Work};
use super::timing::Clock;

/// β is smaller than one, so that C stays bounded over repeated calls.
pub const BETA: c64 = c64::new(0.5, 0.25);

/// How many items a cell has.
#[derive(Clone, Copy)]
pub enum Items {
    /// As many as fill this many bytes of operands.
    Filling(usize),
    Exactly(usize),
}

pub struct Cell {
    pub case: Case,
    pub form: Form,
    pub clock: Clock,
}

impl Cell {
    pub fn new(
        routine: Routine,
        [input, output]: [DType; 2],
        sizes: [usize; 3],
        form: Form,
        items: Items,
    ) -> Self {
        use Form::*;
        let mut case = Case { output, ..Case::new(routine, input, sizes, 2) };
        for (operand, storage) in case.storages.iter_mut().enumerate() {
            storage.arrangement = match (form, operand) {
                (Tn | Tt | Hn | SharedAt, 0) | (Nt | Tt, 1) | (RowMajor, _) => {
                    Arrangement::RowMajor
                }
                (Interleaved, _) => Arrangement::Interleaved,
                _ => Arrangement::ColMajor,
            };
            storage.conjugate = (form, operand) == (Hn, 0);
            storage.shared =
                matches!((form, operand), (SharedA | SharedAt, 0) | (SharedB, 1)).into();
            storage.gaps[1] = matches!(form, Padded | PaddedOffset).into();
            storage.offset = matches!(form, Offset | PaddedOffset).into();
        }
        case.beta = if form == Beta { BETA } else { c64::ZERO };
        let clock = if matches!(items, Items::Exactly(_)) { Clock::Wall } else { Clock::Device };
        let mut cell = Self { case, form, clock };
        cell.case.batch[0] = match items {
            Items::Filling(bytes) => (bytes / cell.bytes_per_item()).max(1),
            Items::Exactly(count) => count,
        };
        cell
    }

    /// Every product counts the operands of the gemm of its shape. It then has as many items as that gemm,
    /// and their times can be compared.
    fn bytes_per_item(&self) -> usize {
        let case = if self.is_product() { &self.as_gemm() } else { &self.case };
        let operands = case.placements().into_iter().zip(case.dtypes());
        let own = operands.filter(|(placement, _)| placement.shape[0] > 1);
        own.map(|(placement, dtype)| placement.matrix().iter().product::<usize>() * dtype.size())
            .sum()
    }

    pub fn is_product(&self) -> bool {
        Routine::PRODUCTS.contains(&self.case.routine)
    }

    /// The gemm with the same shape, layout and count.
    pub fn as_gemm(&self) -> Case {
        let [alpha, beta] = self.case.scalars();
        Case {
            routine: Routine::Gemm,
            sizes: self.case.product_sizes(),
            alpha,
            beta,
            ..self.case.clone()
        }
    }

    /// The bytes that move if each element that is needed is read once, and each result is written once.
    pub fn bytes(&self) -> f64 {
        let (case, routine) = (&self.case, self.case.routine);
        let [a, b, c] =
            case.placements().map(|placement| placement.shape.iter().product::<usize>() as f64);
        let [m, n, k] = case.product_sizes().map(|size| size as f64);
        let triangle = |order: f64| (order + 1.0) / (2.0 * order);
        let a = if routine.has_side() { a * triangle(k) } else { a };
        let c = match routine {
            Routine::AddToDiagonal => c / m.max(n),
            _ if routine.is_rank_update() => c * triangle(m),
            _ => c,
        };
        let [input, _, output] = case.dtypes().map(|dtype| dtype.size() as f64);
        (a + b) * input + c * output * if case.reads_output() { 2.0 } else { 1.0 }
    }

    /// The real floating-point operations of a product. Housekeeping is bound by memory, so it counts none.
    pub fn flops(&self) -> f64 {
        let case = &self.case;
        let [m, n, k] = case.product_sizes().map(|size| size as f64);
        let multiply_adds = match case.routine {
            Routine::Gemm | Routine::Gemv | Routine::Symm | Routine::Hemm => m * n * k,
            Routine::Trmm | Routine::TrmmInto => m * n * (k + 1.0) / 2.0,
            Routine::Syrk | Routine::Herk => m * (m + 1.0) * k / 2.0,
            Routine::Syr2k | Routine::Her2k => m * (m + 1.0) * k,
            _ => 0.0,
        };
        multiply_adds * case.count() as f64 * if case.input.is_complex() { 8.0 } else { 2.0 }
    }

    pub fn work(&self) -> Work {
        let (case, [m, n, k]) = (&self.case, self.case.product_sizes());
        Work {
            routine: case.routine.to_string(),
            dtype: case.input.to_string(),
            output: case.dtypes()[2].to_string(),
            size: self.size_label(),
            dimensions: Dimensions::Product { m, n, k },
            form: self.form.to_string(),
            count: case.count(),
            clock: self.clock,
            bytes: self.bytes(),
            flops: self.flops(),
            // A complex type is measured against the peak of its real type.
            peak: Some(if case.input.is_complex() { case.input.real() } else { case.input }),
        }
    }

    fn size_label(&self) -> String {
        match self.case.sizes {
            [m, n, k] if m == n && n == k => m.to_string(),
            [m, n, k] => format!("{m}x{n}x{k}"),
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.work().fmt(f)
    }
}
