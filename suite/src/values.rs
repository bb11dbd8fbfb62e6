use manymat::{Any, Buffer, DType, Float, Queue, Result, c64};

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
        for_type!(dtype, upload(queue, &self.0))
    }

    /// All of `buffer`, by a plain transfer that runs no kernel.
    pub(crate) fn download(queue: &Queue, buffer: &Buffer<Any>) -> Result<Self> {
        fn download<T: Float>(queue: &Queue, buffer: &Buffer<Any>) -> Result<Vec<c64>> {
            let all =
                manymat::View::from_parts(buffer, 0, [buffer.len(), 1], [1, 0])?.typed::<T>()?;
            Ok(all.to_vec(queue, manymat::Order::ColMajor)?.into_iter().map(T::to_c64).collect())
        }
        for_type!(buffer.dtype(), download(queue, buffer)).map(Self)
    }
}
