//! A launch whose buffers and scalars are filled in by each call.

use arrayvec::ArrayVec;
use manymat_device::{Arg, Kernel, Source, TmaLayout};

use crate::plan::schedule::launch;
use crate::problem::ops::{Bindings, ScalarId, Slot};
use crate::{DType, Queue, Result};

/// Eight bytes of an argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Word {
    Fixed(i64),
    /// The kernel's `real`.
    Constant(f64),
    /// An offset from the slot's base.
    Offset(Slot, usize),
    /// The call's scalar, as the kernel's `real`.
    Real(ScalarId),
    /// The low bits of the call's scalar.
    Integer(ScalarId),
    /// θ^(−1/pairs) over 2⁶⁴, for the call's θ.
    Ratio {
        theta: ScalarId,
        pairs: usize,
    },
}

#[derive(Clone, Debug)]
pub(super) enum Argument {
    Words(Vec<Word>),
    /// The low bytes of a word, as many as a `real` has.
    Number(Word),
    Read(Slot),
    Write(Slot),
    /// For bulk copies, the matrices at an offset from the slot's base.
    Map(Slot, usize, TmaLayout),
}

pub(super) struct Launch {
    pub(super) source: Source,
    pub(super) groups: usize,
    pub(super) arguments: Vec<Argument>,
    /// f32 or f64.
    pub(super) real: DType,
    /// Whose scalars it takes.
    pub(super) stage: usize,
}

impl Launch {
    pub(super) fn enqueue(
        &self,
        queue: &Queue,
        kernel: &Kernel,
        bindings: &Bindings<'_>,
        workspace: &manymat_device::Buffer,
    ) -> Result<()> {
        let scalars = &bindings.scalars[self.stage];
        let real = |value: f64| match self.real {
            DType::F64 => value.to_bits(),
            _ => (value as f32).to_bits().into(),
        };
        let bits = |word: &Word| match *word {
            Word::Fixed(value) => value as u64,
            Word::Constant(value) => real(value),
            Word::Offset(slot, offset) => {
                bindings.resolve(slot, workspace).1.wrapping_add(offset) as u64
            }
            Word::Real(id) => real(scalars[id.0].real()),
            Word::Integer(id) => scalars[id.0].integer() as u64,
            Word::Ratio { theta, pairs } => {
                (scalars[theta.0].real().powf(-1.0 / pairs as f64) * 2f64.powi(64)) as u64
            }
        };
        let words: Vec<_> = self.arguments.iter().flat_map(Argument::words).map(bits).collect();
        let mut rest: &[u8] = bytemuck::cast_slice(&words);
        let mut maps = Vec::new();
        for argument in &self.arguments {
            if let Argument::Map(slot, offset, boxes) = argument {
                let (buffer, base) = bindings.resolve(*slot, workspace);
                maps.push(buffer.map(base.wrapping_add(*offset), boxes)?);
            }
        }
        let mut maps = maps.iter();
        let arg = |argument: &Argument| {
            let (own, later) = rest.split_at(argument.words().len() * size_of::<u64>());
            rest = later;
            match *argument {
                Argument::Words(_) => Arg::Value(own),
                Argument::Number(_) => Arg::Value(&own[..self.real.size()]),
                Argument::Map(..) => Arg::Value(maps.next().map_or(&[], |map| map)),
                Argument::Read(slot) => Arg::Read(bindings.resolve(slot, workspace).0),
                Argument::Write(slot) => Arg::Write(bindings.resolve(slot, workspace).0),
            }
        };
        let args: ArrayVec<_, { Arg::MAX_COUNT }> = self.arguments.iter().map(arg).collect();
        launch(queue, kernel, self.groups, &args)
    }
}

impl Argument {
    fn words(&self) -> &[Word] {
        match self {
            Self::Words(words) => words,
            Self::Number(word) => std::slice::from_ref(word),
            Self::Read(_) | Self::Write(_) | Self::Map(..) => &[],
        }
    }
}
