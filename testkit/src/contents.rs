use fastrand::Rng;
use manymat::{DType, c64};

use crate::random;

/// What the operands of a routine hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Contents {
    /// Parts from −1 to 1.
    #[default]
    Uniform,
    /// Mostly zeros and ones, of either sign.
    Sparse,
    /// Sizes that differ by many powers of two, though no product overflows or vanishes.
    Wide,
    /// Uniform, but about one input matrix in three has a NaN or an infinity.
    NotFinite,
}

impl Contents {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Uniform, Self::Sparse, Self::Wide, Self::NotFinite];

    /// An element that `dtypes` can all hold, of a matrix with so many that are `inputs`.
    pub(crate) fn draw(self, dtypes: [DType; 3], inputs: usize, rng: &mut Rng) -> c64 {
        let value = random(rng);
        match self {
            Self::Sparse => {
                let mut part = |part| [0.0, -0.0, 0.0, 1.0, -1.0, part][rng.usize(..6)];
                c64::new(part(value.re), part(value.im))
            }
            Self::Wide => {
                let most = match dtypes[0].real() {
                    _ if dtypes.contains(&DType::F16) => 1,
                    DType::F64 => 200,
                    _ => 20,
                };
                value * 2f64.powi(rng.i32(-most..=most))
            }
            Self::NotFinite if inputs > 0 && rng.usize(..3 * inputs) == 0 => {
                c64::new([f64::NAN, f64::INFINITY, f64::NEG_INFINITY][rng.usize(..3)], value.im)
            }
            _ => value,
        }
    }
}
