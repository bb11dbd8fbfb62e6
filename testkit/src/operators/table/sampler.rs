//! Seeded sampling without replacement, which covers every alternative of a choice in few cases.

use std::collections::HashMap;
use std::panic::Location;

use fastrand::Rng;
use manymat::DType::{self, *};
use manymat::Device;

use crate::Storage;
use crate::operators::{Case, Fill, Operand, Role, Step};
use crate::table::{Depth, any_storage};

/// The kind of layout that the tensors of one case have.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Dense,
    /// The last axis is contiguous, and padded by whole packets. The others come in any order.
    Padded,
    /// The order, gaps, offset and directions are all random.
    Scattered,
}

/// Makes the choices for a sequence of cases. Each call site has its own shuffled list of alternatives, so it
/// gets every alternative once before any repeats, and the combinations across call sites keep changing.
pub struct Sampler {
    pub rng: Rng,
    pub style: Style,
    /// The fuzzer sets this. [`near`](Self::near) then perturbs its lengths, and types are mixed more often.
    pub is_fuzzing: bool,
    depth: Depth,
    has_f64: bool,
    /// The alternatives that each call site has not had yet.
    remaining: HashMap<(&'static Location<'static>, usize), Vec<usize>>,
}

impl Sampler {
    pub fn new(device: &Device, depth: Depth, seed: u64) -> Self {
        let (rng, has_f64) = (Rng::with_seed(seed), device.supports(F64));
        Self {
            rng,
            style: Style::Dense,
            is_fuzzing: false,
            depth,
            has_f64,
            remaining: HashMap::new(),
        }
    }

    pub fn begin_case(&mut self) {
        self.style = self.choose(&[Style::Dense, Style::Dense, Style::Padded, Style::Scattered]);
    }

    #[track_caller]
    pub fn choose<T: Clone>(&mut self, choices: &[T]) -> T {
        let remaining = self.remaining.entry((Location::caller(), choices.len())).or_default();
        if remaining.is_empty() {
            remaining.extend(0..choices.len());
            self.rng.shuffle(remaining);
        }
        choices[remaining.swap_remove(0)].clone()
    }

    #[track_caller]
    pub fn one_in(&mut self, times: usize) -> bool {
        self.choose(&Vec::from_iter(0..times)) == 0
    }

    /// One of `small` in a brief check, and otherwise one of `small` or `large`.
    #[track_caller]
    pub fn sized<T: Clone>(&mut self, small: &[T], large: &[T]) -> T {
        self.choose(&[small, if self.depth == Depth::Brief { &[] } else { large }].concat())
    }

    /// Returns `len`. When fuzzing, half of the calls instead return a length from about len/2 to 9·len/8.
    pub fn near(&mut self, len: usize) -> usize {
        let is_perturbed = self.is_fuzzing && len > 1 && self.rng.bool();
        if is_perturbed { self.rng.usize(len / 2 + 1..=len + len / 8 + 1) } else { len }
    }

    /// One of `types`. A device without f64 gets f32 instead.
    #[track_caller]
    pub fn dtype(&mut self, types: &[DType]) -> DType {
        Some(self.choose(types)).filter(|&dtype| dtype != F64 || self.has_f64).unwrap_or(F32)
    }

    #[track_caller]
    pub fn float(&mut self) -> DType {
        self.dtype(&[F32, F32, BF16, F16, F64])
    }

    /// The floating-point type of a tensor that accompanies one of `dtype`. It is usually the same type.
    pub fn float_type_for(&mut self, dtype: DType) -> DType {
        match self.one_in(if self.is_fuzzing { 2 } else { 4 }) {
            true => self.float(),
            false if dtype.is_integer() => F32,
            false => dtype,
        }
    }

    /// A tensor with a layout in the case's style.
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
                    offset: self.choose(&[0, 1, 3]),
                    conjugate: false,
                    ..any_storage(&mut self.rng)
                }
            }
        };
        Operand::new(dtype, shape).stored(fastest_first, storage)
    }

    /// A floating-point tensor that accompanies one of `dtype`.
    pub fn float_tensor_for(&mut self, dtype: DType, shape: &[usize]) -> Operand {
        let dtype = self.float_type_for(dtype);
        self.tensor(dtype, shape)
    }

    /// A shape that broadcasts to `shape`.
    pub fn broadcastable(&mut self, shape: &[usize]) -> Vec<usize> {
        match self.choose(&[0, 1, 2]) {
            0 => shape.to_vec(),
            1 => shape[shape.len().saturating_sub(1)..].to_vec(),
            _ => shape.iter().map(|&len| if self.rng.bool() { 1 } else { len }).collect(),
        }
    }

    /// A mask that hides about a third of the elements: either u8 with zeros, or additive floats with −∞.
    pub fn mask(&mut self, dtype: DType, shape: &[usize]) -> Operand {
        match self.one_in(2) {
            true => self.tensor(U8, shape).with_special(0.0, 0.3),
            false => self.float_tensor_for(dtype, shape).with_special(f64::NEG_INFINITY, 0.3),
        }
    }

    /// Adds an output of `dtype`, whose values are about as large as `typical`. Half of the cases also get post-ops.
    pub fn result(&mut self, case: &mut Case, dtype: DType, shape: &[usize], typical: f64) {
        let quantized = if self.one_in(2) { self.chain(case, dtype, shape, typical) } else { None };
        case.output(self.tensor(quantized.unwrap_or(dtype), shape));
        if case.post == [Step::Add] && case.outputs.len() == 1 {
            case.in_place(Role::Post(0));
        }
    }

    /// Gives the case post-ops, and returns the type that they quantise to, if they do.
    pub fn chain(
        &mut self,
        case: &mut Case,
        dtype: DType,
        shape: &[usize],
        typical: f64,
    ) -> Option<DType> {
        use Step::*;
        // A scale that is a power of two produces exact ties in rounding.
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
        case.post = self.choose(&chains).to_vec();
        for (index, step) in case.post.clone().into_iter().enumerate() {
            let fill = match step {
                Add | Sub | Mul => Fill::Any,
                // The longest chain can take only one more tensor, and f16 cannot hold tiny scales.
                Quantize(_, scale, _) | Dequantize(scale, _)
                    if index < 2 && scale > 1e-4 && self.one_in(2) =>
                {
                    Fill::Between(scale, 2.0 * scale)
                }
                _ => continue,
            };
            let shape = self.broadcastable(shape);
            case.input(Role::Post(index), self.float_tensor_for(dtype, &shape).filled(fill));
        }
        if let Some(&Quantize(dtype, ..)) = case.post.last() { Some(dtype) } else { None }
    }

    /// Usually adds the optional i32 output that the operator sets when an index is out of range.
    pub fn range_error_flag(&mut self, case: &mut Case) {
        if !self.one_in(3) {
            case.outputs.push(Operand::new(I32, &[]).filled(Fill::whole(0, 0)));
        }
    }

    /// Indices, counts or positions from `first` to `last`.
    pub fn indices(&mut self, shape: &[usize], first: i64, last: i64) -> Operand {
        let dtype = self.choose(&[I32, I64]);
        let indices = self.tensor(dtype, shape).filled(Fill::whole(first, last));
        // If a kernel truncated this index to 32 bits, it would be mistaken for zero.
        if dtype == I64 && first < 0 { indices.with_special(2f64.powi(32), 0.1) } else { indices }
    }
}
