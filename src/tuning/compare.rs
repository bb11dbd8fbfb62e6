//! Deciding whether a candidate's output is right.

use itertools::izip;

use crate::problem::call::Operand;
use crate::view::with_float;
use crate::{DType, Error, Float, Result, bf16, c64, f16};

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Exact,
    /// Over all elements that either result changed, the norm of the difference is at most `tolerance` times the
    /// norm of the expected ones.
    Close {
        tolerance: f64,
        compares_moduli: bool,
    },
}

fn value(dtype: DType, bytes: &[u8]) -> c64 {
    let Some(range) = dtype.integer_range() else {
        return with_float!(dtype, T => bytemuck::pod_read_unaligned::<T>(bytes).to_c64());
    };
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i128::from(byte));
    ((range.start() + ((bits - range.start()) & (range.end() - range.start()))) as f64).into()
}

impl Comparison {
    /// Two correct implementations may round differently, so results need to agree in only half of the digits of the
    /// call's least precise type. Bytes are quantised numbers, and wider integers are indices.
    pub(super) fn for_types(dtypes: impl Iterator<Item = DType>, compares_moduli: bool) -> Self {
        let epsilon = |dtype: DType| match dtype {
            DType::I8 | DType::U8 => 1.0 / 256.0,
            DType::F16 => f16::EPSILON.into(),
            DType::BF16 => bf16::EPSILON.into(),
            _ if dtype.is_integer() => 0.0,
            _ => dtype.epsilon(),
        };
        Self::Close { tolerance: dtypes.map(epsilon).fold(0.0, f64::max).sqrt(), compares_moduli }
    }

    /// Compares whole buffers of `output`, gaps included: as it was, as it is found, and as it is expected.
    pub(super) fn check(self, output: &Operand<usize>, buffers: [&[u8]; 3]) -> Result<()> {
        let Operand { name, dtype, .. } = *output;
        let [before, found, expected] = buffers.map(|bytes| bytes.chunks_exact(dtype.size()));
        if buffers[1] == buffers[2] {
            return Ok(());
        }
        let changed =
            izip!(0usize.., before, found, expected).filter(|(_, a, b, c)| a != b || a != c);
        let mut values = changed
            .map(|(at, _, found, expected)| (at, value(dtype, found), value(dtype, expected)));
        let differs = |(at, found, expected)| {
            format!("element {at} of the buffer of `{name}` is {found}, not {expected}")
        };
        let difference = match self {
            Self::Exact => values.find(|(_, found, expected)| found != expected).map(differs),
            Self::Close { tolerance, compares_moduli } => {
                let (mut error, mut norm) = (0f64, 0f64);
                let compared = |z: c64| if compares_moduli { z.norm().into() } else { z };
                let unlike = values.find(|&(_, found, expected)| {
                    if found.is_finite() && expected.is_finite() {
                        error = error.hypot((compared(found) - compared(expected)).norm());
                        norm = norm.hypot(expected.norm());
                    }
                    found.is_finite() != expected.is_finite()
                });
                let ratio = error / norm;
                let is_far =
                    format!("`{name}` differs from the default's by {ratio:.1e} of its norm");
                unlike.map(differs).or((error > tolerance * norm).then_some(is_far))
            }
        };
        difference.map_or(Ok(()), |difference| Err(Error::WrongResult { difference }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(comparison: Comparison, found: &[f32], expected: &[f32]) -> Result<()> {
        let (output, before) = (Operand::new("c", 0, DType::F32), vec![9.0f32; found.len()]);
        comparison.check(&output, [&before, found, expected].map(bytemuck::cast_slice))
    }

    #[test]
    fn a_change_to_any_element_or_gap_is_a_wrong_result() {
        // The nines are gaps, which keep their contents.
        let expected = [1., 0., 9., 3., 4., 9.];
        check(Comparison::Exact, &[1., -0., 9., 3., 4., 9.], &expected).unwrap();
        for at in 0..expected.len() {
            let mut found = expected;
            found[at] += 1.0;
            let error = check(Comparison::Exact, &found, &expected).unwrap_err().to_string();
            assert!(error.contains(&format!("element {at} of")), "{error}");
        }
    }

    #[test]
    fn rounded_results_must_agree_in_half_of_their_digits() {
        let [signed, moduli] =
            [false, true].map(|it| Comparison::for_types([DType::F32, DType::I32].into_iter(), it));
        let expected = [3., -4., f32::NAN];
        check(signed, &[3.0001, -4., f32::INFINITY], &expected).unwrap();
        check(moduli, &[3., 4., f32::NAN], &expected).unwrap();
        for half in [DType::F16, DType::BF16] {
            let coarse = Comparison::for_types([DType::F32, half].into_iter(), false);
            check(coarse, &[3.02, -4.], &[3., -4.]).unwrap();
            check(coarse, &[4., -4.], &[3., -4.]).unwrap_err();
        }
        for found in
            [[3.01, -4., f32::NAN], [3., 4., f32::NAN], [3., -4., 0.], [f32::NAN, -4., f32::NAN]]
        {
            let outcome = check(signed, &found, &expected);
            assert!(matches!(outcome, Err(Error::WrongResult { .. })), "{found:?}");
        }
    }

    #[test]
    fn integers_are_read_with_their_sign() {
        let values = [DType::I16, DType::U16].map(|dtype| value(dtype, &[0xfe, 0xff]).re);
        assert_eq!(values, [-2.0, 65534.0]);
    }
}
