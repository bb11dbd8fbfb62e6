//! Seeded choices that cover their alternatives in few draws.

use std::collections::HashMap;
use std::panic::Location;

use fastrand::Rng;
use manymat::DType::{self, *};
use manymat::Device;

use crate::Storage;
use crate::operators::{Case, Fill, Operand, Role, Step};
use crate::table::{Depth, any_storage};

/// How the tensors of one case lie.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Dense,
    /// The last axis is contiguous, and padded by whole packets. The others come in any order.
    Padded,
    /// Any order, gaps, offset and directions.
    Scattered,
}

/// Each place in the code that asks has a shuffled deck of its own, so it gets every alternative
/// once before any comes again, in combinations that do not repeat.
pub struct Dealer {
    pub rng: Rng,
    pub style: Style,
    /// If so, [`near`](Self::near) strays from the lengths that it is given, and types are mixed more often.
    pub is_fuzzing: bool,
    depth: Depth,
    has_f64: bool,
    decks: HashMap<(&'static Location<'static>, usize), Vec<usize>>,
}

impl Dealer {
    pub fn new(device: &Device, depth: Depth, seed: u64) -> Self {
        let (rng, has_f64) = (Rng::with_seed(seed), device.supports(F64));
        Self { rng, style: Style::Dense, is_fuzzing: false, depth, has_f64, decks: HashMap::new() }
    }

    pub fn begin_case(&mut self) {
        self.style = self.deal(&[Style::Dense, Style::Dense, Style::Padded, Style::Scattered]);
    }

    #[track_caller]
    pub fn deal<T: Clone>(&mut self, choices: &[T]) -> T {
        let deck = self.decks.entry((Location::caller(), choices.len())).or_default();
        if deck.is_empty() {
            deck.extend(0..choices.len());
            self.rng.shuffle(deck);
        }
        choices[deck.swap_remove(0)].clone()
    }

    #[track_caller]
    pub fn one_in(&mut self, times: usize) -> bool {
        self.deal(&Vec::from_iter(0..times)) == 0
    }

    /// One of `small`, or beyond a brief check one of `large` as well.
    #[track_caller]
    pub fn sized<T: Clone>(&mut self, small: &[T], large: &[T]) -> T {
        self.deal(&[small, if self.depth == Depth::Brief { &[] } else { large }].concat())
    }

    /// `len`, or when fuzzing, half the time one from half of that to a little more.
    pub fn near(&mut self, len: usize) -> usize {
        let strays = self.is_fuzzing && len > 1 && self.rng.bool();
        if strays { self.rng.usize(len / 2 + 1..=len + len / 8 + 1) } else { len }
    }

    /// One of `types`, with f32 for an f64 that the device lacks.
    #[track_caller]
    pub fn dtype(&mut self, types: &[DType]) -> DType {
        Some(self.deal(types)).filter(|&dtype| dtype != F64 || self.has_f64).unwrap_or(F32)
    }

    #[track_caller]
    pub fn float(&mut self) -> DType {
        self.dtype(&[F32, F32, BF16, F16, F64])
    }

    /// A float type for what goes with a tensor of `dtype`: more often than not the same.
    pub fn float_beside(&mut self, dtype: DType) -> DType {
        match self.one_in(if self.is_fuzzing { 2 } else { 4 }) {
            true => self.float(),
            false if dtype.is_integer() => F32,
            false => dtype,
        }
    }

    /// Stored in the case's style.
    pub fn tensor(&mut self, dtype: DType, shape: &[usize]) -> Operand {
        let mut fastest_first = Vec::from_iter((0..shape.len()).rev());
        let storage = match self.style {
            Style::Dense => Storage::default(),
            Style::Padded => {
                self.rng.shuffle(&mut fastest_first[shape.len().min(1)..]);
                Storage { gaps: [0, 16, 0], offset: 16, ..Storage::default() }
            }
            Style::Scattered => {
                if self.one_in(2) {
                    self.rng.shuffle(&mut fastest_first);
                }
                Storage {
                    offset: self.deal(&[0, 1, 3]),
                    conjugate: false,
                    ..any_storage(&mut self.rng)
                }
            }
        };
        Operand::new(dtype, shape).stored(fastest_first, storage)
    }

    /// A tensor of a float type that goes with `dtype`.
    pub fn beside(&mut self, dtype: DType, shape: &[usize]) -> Operand {
        let dtype = self.float_beside(dtype);
        self.tensor(dtype, shape)
    }

    /// A shape that broadcasts to `shape`.
    pub fn narrower(&mut self, shape: &[usize]) -> Vec<usize> {
        match self.deal(&[0, 1, 2]) {
            0 => shape.to_vec(),
            1 => shape[shape.len().saturating_sub(1)..].to_vec(),
            _ => shape.iter().map(|&len| if self.rng.bool() { 1 } else { len }).collect(),
        }
    }

    /// Hides about a third: by zeros in u8, or by −∞ among floats that are added.
    pub fn mask(&mut self, dtype: DType, shape: &[usize]) -> Operand {
        match self.one_in(2) {
            true => self.tensor(U8, shape).sprinkled(0.0, 0.3),
            false => self.beside(dtype, shape).sprinkled(f64::NEG_INFINITY, 0.3),
        }
    }

    /// Adds the result, of `dtype` and about as large as `typical`: half the time through post-ops.
    pub fn result(&mut self, case: &mut Case, dtype: DType, shape: &[usize], typical: f64) {
        let quantized = if self.one_in(2) { self.chain(case, dtype, shape, typical) } else { None };
        case.output(self.tensor(quantized.unwrap_or(dtype), shape));
        if case.post == [Step::Add] && case.outputs.len() == 1 {
            case.in_place(Role::Post(0));
        }
    }

    /// Gives the case post-ops, and tells the type that they quantise to.
    pub fn chain(
        &mut self,
        case: &mut Case,
        dtype: DType,
        shape: &[usize],
        typical: f64,
    ) -> Option<DType> {
        use Step::*;
        // A power of two makes exact ties.
        let unit = (typical / 64.0).log2().round().exp2();
        let chains: [&[Step]; 13] = [
            &[Gelu],
            &[GeluTanh, Mul],
            &[Swish(1.5)],
            &[Add],
            &[Add, Relu(0.0)],
            &[Linear(0.7, -0.2), Tanh, Exp],
            &[Sigmoid, Sqrt],
            &[Sub, Relu(0.1)],
            &[Quantize(I8, unit, 0)],
            &[Quantize(U8, 0.7 * unit, 100)],
            &[Relu(0.0), Quantize(I8, 0.4 * unit, -20)],
            &[Quantize(I8, unit, 3), Dequantize(unit, 3)],
            &[
                Dequantize(0.5, 1),
                Mul,
                Tanh,
                Add,
                Swish(1.0),
                Sub,
                Linear(2.0, 0.5),
                Quantize(U8, 0.05, 128),
            ],
        ];
        case.post = self.deal(&chains).to_vec();
        for (index, step) in case.post.clone().into_iter().enumerate() {
            let fill = match step {
                Add | Sub | Mul => Fill::Any,
                // The longest chain has room for one tensor more, and f16 for scales that are not tiny.
                Quantize(_, scale, _) | Dequantize(scale, _)
                    if index < 2 && scale > 1e-4 && self.one_in(2) =>
                {
                    Fill::Between(scale, 2.0 * scale)
                }
                _ => continue,
            };
            let shape = self.narrower(shape);
            case.input(Role::Post(index), self.beside(dtype, &shape).filled(fill));
        }
        if let Some(&Quantize(dtype, ..)) = case.post.last() { Some(dtype) } else { None }
    }

    /// An i32 that is to be set by an index out of range.
    pub fn flag(&mut self, case: &mut Case) {
        if !self.one_in(3) {
            case.outputs.push(Operand::new(I32, &[]).filled(Fill::whole(0, 0)));
        }
    }

    /// Indices, counts or positions from `first` to `last`.
    pub fn indices(&mut self, shape: &[usize], first: i64, last: i64) -> Operand {
        let dtype = self.deal(&[I32, I64]);
        let indices = self.tensor(dtype, shape).filled(Fill::whole(first, last));
        // Cut to 32 bits, this would pass for zero.
        if dtype == I64 && first < 0 { indices.sprinkled(2f64.powi(32), 0.1) } else { indices }
    }
}
