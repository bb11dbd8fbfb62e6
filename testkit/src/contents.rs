use fastrand::Rng;
use manymat::{DType, c64};

use crate::random;

/// The distribution of the values in a product's operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Contents {
    /// Real and imaginary parts are uniform between −1 and 1.
    #[default]
    Uniform,
    /// Most parts are ±0 or ±1.
    Sparse,
    /// Magnitudes differ by many powers of two, but no product overflows or underflows.
    Wide,
    /// Values are uniform, but about one input matrix in three has a NaN or an infinity.
    NotFinite,
    /// Parts are integers from −4 to 4, so that even long sums are exact.
    SmallIntegers,
}

impl Contents {
    /// The distributions that the fuzzer draws from.
    pub(crate) const FUZZED: [Self; 4] = [Self::Uniform, Self::Sparse, Self::Wide, Self::NotFinite];

    /// Draws an element within the range of all `dtypes`. `inputs` is the number of elements in its
    /// matrix, or zero if that matrix is not an input.
    pub(crate) fn draw(self, dtypes: [DType; 3], inputs: usize, rng: &mut Rng) -> c64 {
        let value = random(rng);
        match self {
            Self::Sparse => {
                let mut part = |part| [0.0, -0.0, 0.0, 1.0, -1.0, part][rng.usize(..6)];
                c64::new(part(value.re), part(value.im))
            }
            Self::Wide => {
                let max_exponent = match dtypes[0].real() {
                    _ if dtypes.contains(&DType::F16) => 1,
                    DType::F64 => 200,
                    _ => 20,
                };
                value * 2f64.powi(rng.i32(-max_exponent..=max_exponent))
            }
            Self::NotFinite if inputs > 0 && rng.usize(..3 * inputs) == 0 => {
                c64::new([f64::NAN, f64::INFINITY, f64::NEG_INFINITY][rng.usize(..3)], value.im)
            }
            Self::SmallIntegers => c64::new((4.0 * value.re).round(), (4.0 * value.im).round()),
            _ => value,
        }
    }
}
