use std::ops::Range;

use manymat::{Any, Buffer, DType, Float, Order, Queue, Result, View, c64};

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
            other => unreachable!("the suite's tables hold no {other}"),
        }
    };
}
pub(crate) use for_type;

/// A value with both parts uniform from −1 to 1.
pub fn random(rng: &mut fastrand::Rng) -> c64 {
    c64::new(2.0 * rng.f64() - 1.0, 2.0 * rng.f64() - 1.0)
}

/// `value`, as `dtype` would hold it.
pub fn rounded(dtype: DType, value: c64) -> c64 {
    fn round<T: Float>(value: c64) -> c64 {
        T::from_c64(value).to_c64()
    }
    for_type!(dtype, round(value))
}

/// A whole buffer's contents on the host.
pub struct Values(pub Vec<c64>);

impl Values {
    /// A buffer of these values, rounded to `dtype`.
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

    /// Those of each part.
    pub fn bits(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|z| [z.re, z.im].map(f64::to_bits))
    }

    pub(crate) fn download(queue: &Queue, buffer: &Buffer<Any>) -> Result<Self> {
        Self::read(queue, buffer, 0..buffer.len())
    }

    /// Some of `buffer`, by a plain transfer that runs no kernel.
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
