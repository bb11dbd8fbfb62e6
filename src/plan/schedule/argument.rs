//! Kernel arguments as data, with placeholders for what each call supplies.

use arrayvec::ArrayVec;
use manymat_device::Arg;
use smallvec::SmallVec;

use super::Launcher;
use crate::plan::source::scalar_bytes;
use crate::problem::call::{Chunk, Slot};
use crate::problem::ops::ScalarId;
use crate::{DType, Result, c64};

/// Arguments of up to so many words are packed without allocating.
const USUAL_WORDS: usize = 128;

/// A value that a kernel takes, either as eight bytes of a structure or as a number of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Word {
    /// These bits.
    Fixed(i64),
    /// A floating-point number.
    Constant(f64),
    Complex(c64),
    /// One of the call's scalars, as a floating-point number.
    Scalar(ScalarId),
    /// Its complex conjugate.
    Conjugate(ScalarId),
    /// Its imaginary part.
    Imaginary(ScalarId),
    /// This constant, or zero if the scalar is zero.
    UnlessZero(ScalarId, f64),
    /// The low bits of an integer scalar.
    Integer(ScalarId),
    /// The position of an element, from its distance to the chunk's first item in a slot.
    Offset(Slot, usize),
    /// The number of items in the chunk.
    Count,
    /// The ratio of neighbouring frequencies of a rotary embedding, θ^(−1/pairs), as a fraction of 2⁶⁴.
    Ratio {
        theta: ScalarId,
        pairs: usize,
    },
}

impl Word {
    /// The first two scalars of a BLAS or LAPACK call.
    pub(crate) const ALPHA: Self = Self::Scalar(ScalarId(0));
    pub(crate) const BETA: Self = Self::Scalar(ScalarId(1));

    /// The value of a floating-point word.
    pub(crate) fn value(self, chunk: &Chunk<'_>) -> c64 {
        let scalar = |id: ScalarId| chunk.call.scalars[id.0].to_c64();
        match self {
            Self::Constant(value) => value.into(),
            Self::Complex(value) => value,
            Self::Scalar(id) => scalar(id),
            Self::Conjugate(id) => scalar(id).conj(),
            Self::Imaginary(id) => scalar(id).im.into(),
            Self::UnlessZero(id, value) if scalar(id) != c64::ZERO => value.into(),
            _ => c64::ZERO,
        }
    }

    /// The bits of an integer word, or `None` for a floating-point one.
    fn integer(self, chunk: &Chunk<'_>) -> Option<u64> {
        let scalars = chunk.call.scalars;
        Some(match self {
            Self::Fixed(value) => value as u64,
            Self::Integer(id) => scalars[id.0].integer() as u64,
            Self::Offset(slot, offset) => chunk.locate(slot).1.wrapping_add(offset) as u64,
            Self::Count => chunk.call.count() as u64,
            Self::Ratio { theta, pairs } => {
                (scalars[theta.0].real().powf(-1.0 / pairs as f64) * 2f64.powi(64)) as u64
            }
            _ => return None,
        })
    }

    /// The word as a kernel's parameter of type `number`.
    pub(crate) fn bytes(self, number: DType, chunk: &Chunk<'_>) -> ArrayVec<u8, 16> {
        match self.integer(chunk) {
            Some(bits) => u128::from(bits).to_le_bytes().into_iter().take(number.size()).collect(),
            None => scalar_bytes(number, self.value(chunk)),
        }
    }
}

/// One parameter of a kernel.
#[derive(Clone, Debug)]
pub(crate) enum Argument {
    /// A structure of eight-byte fields.
    Words(Vec<Word>),
    Number(DType, Word),
    Read(Slot),
    Write(Slot),
}

impl Argument {
    /// A structure of integers that do not depend on the call.
    pub(crate) fn fixed(values: impl IntoIterator<Item = i64>) -> Self {
        Self::Words(values.into_iter().map(Word::Fixed).collect())
    }
}

/// The parameters of a kernel.
#[derive(Clone, Debug)]
pub(crate) struct Arguments {
    pub(crate) list: Vec<Argument>,
    /// The type of the floating-point fields of its structures, `f32` or `f64`.
    pub(crate) real: DType,
}

impl Arguments {
    /// Launches the kernel with the `leading` arguments and then these.
    pub(crate) fn launch(
        &self,
        chunk: &Chunk<'_>,
        launcher: Launcher<'_>,
        groups: usize,
        leading: &[Arg<'_>],
    ) -> Result<()> {
        if self.list.is_empty() {
            return launcher.launch(groups, leading);
        }
        let field = |word: &Word| match (word.integer(chunk), self.real) {
            (Some(bits), _) => bits,
            (None, DType::F64) => word.value(chunk).re.to_bits(),
            (None, _) => (word.value(chunk).re as f32).to_bits().into(),
        };
        let mut packed = SmallVec::<[u64; USUAL_WORDS]>::new();
        for argument in &self.list {
            match argument {
                Argument::Words(words) => packed.extend(words.iter().map(field)),
                Argument::Number(number, word) => {
                    let (mut words, bytes) = ([0; 2], word.bytes(*number, chunk));
                    bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(&bytes);
                    packed.extend::<[u64; 2]>(words);
                }
                Argument::Read(_) | Argument::Write(_) => {}
            }
        }
        let mut rest = &packed[..];
        let mut next = |words| bytemuck::cast_slice(rest.split_off(..words).unwrap_or_default());
        let own = self.list.iter().map(|argument| match argument {
            &Argument::Read(slot) => chunk.argument(slot, false),
            &Argument::Write(slot) => chunk.argument(slot, true),
            Argument::Words(words) => Arg::Value(next(words.len())),
            Argument::Number(number, _) => Arg::Value(&next(2)[..number.size()]),
        });
        let mut args = ArrayVec::<_, { Arg::MAX_COUNT }>::new();
        args.extend(leading.iter().copied().chain(own));
        launcher.launch(groups, &args)
    }
}
