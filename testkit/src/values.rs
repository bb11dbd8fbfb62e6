use std::ops::Range;

use manymat::faer::Mat;
use manymat::{Any, Buffer, DType, Float, Order, Queue, Result, View, c64};

use crate::Placement;

pub(crate) type Matrix = Mat<c64>;

/// Calls `$function::<T>` for the type that `$dtype` names.
macro_rules! for_type {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype {
            DType::F16 => $function::<manymat::f16>($($argument),*),
            DType::BF16 => $function::<manymat::bf16>($($argument),*),
            DType::F32 => $function::<f32>($($argument),*),
            DType::F64 => $function::<f64>($($argument),*),
            DType::C32 => $function::<manymat::c32>($($argument),*),
            DType::C64 => $function::<c64>($($argument),*),
            other => unreachable!("no case has matrices of {other}"),
        }
    };
}
pub(crate) use for_type;

/// A value whose real and imaginary parts are uniformly distributed between −1 and 1.
pub fn random(rng: &mut fastrand::Rng) -> c64 {
    c64::new(2.0 * rng.f64() - 1.0, 2.0 * rng.f64() - 1.0)
}

/// Rounds `value` to `dtype`. A real type drops the imaginary part.
pub fn rounded(dtype: DType, value: c64) -> c64 {
    fn round<T: Float>(value: c64) -> c64 {
        T::from_c64(value).to_c64()
    }
    for_type!(dtype, round(value))
}

/// The contents of a whole buffer on the host, in double precision.
#[derive(Clone)]
pub struct Values(pub Vec<c64>);

impl Values {
    /// Rounds each value to `dtype`, which may also be i32.
    pub(crate) fn rounded(self, dtype: DType) -> Self {
        let round = |z: c64| match dtype {
            DType::I32 => f64::from(z.re as i32).into(),
            _ => rounded(dtype, z),
        };
        Self(self.0.into_iter().map(round).collect())
    }

    /// The matrix that `item` of `batch` sees through `placement`.
    pub(crate) fn matrix(&self, placement: &Placement, batch: &[usize], item: usize) -> Matrix {
        let [rows, cols] = placement.matrix();
        Mat::from_fn(rows, cols, |row, col| {
            let value = self.0[placement.at(batch, item, row, col)];
            if placement.conjugate { value.conj() } else { value }
        })
    }

    /// Copies the values to a new buffer of `dtype`.
    pub fn upload(&self, queue: &Queue, dtype: DType) -> Result<Buffer<Any>> {
        fn upload<T: Float>(queue: &Queue, values: &[c64]) -> Result<Buffer<Any>> {
            let values: Vec<_> = values.iter().map(|&value| T::from_c64(value)).collect();
            Ok(Buffer::from_slice(queue, &values)?.erase())
        }
        if dtype == DType::I32 {
            let indices: Vec<_> = self.0.iter().map(|index| index.re as i32).collect();
            return Ok(Buffer::from_slice(queue, &indices)?.erase());
        }
        for_type!(dtype, upload(queue, &self.0))
    }

    /// The bits of each real and imaginary part.
    pub fn bits(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|z| [z.re, z.im].map(f64::to_bits))
    }

    pub(crate) fn download(queue: &Queue, buffer: &Buffer<Any>) -> Result<Self> {
        Self::read(queue, buffer, 0..buffer.len())
    }

    /// Reads a range of `buffer` by a plain transfer, so that no kernel is involved.
    pub fn read(queue: &Queue, buffer: &Buffer<Any>, range: Range<usize>) -> Result<Self> {
        fn widened<T: Float>(queue: &Queue, run: View<'_, Any>) -> Result<Vec<c64>> {
            Ok(run
                .typed::<T>()?
                .to_vec(queue, Order::ColMajor)?
                .into_iter()
                .map(T::to_c64)
                .collect())
        }
        let run = View::from_parts(buffer, range.start, [range.len(), 1], [1, 0])?;
        if buffer.dtype() == DType::I32 {
            let indices = run.typed::<i32>()?.to_vec(queue, Order::ColMajor)?;
            return Ok(Self(indices.into_iter().map(|index| f64::from(index).into()).collect()));
        }
        for_type!(buffer.dtype(), widened(queue, run)).map(Self)
    }
}
