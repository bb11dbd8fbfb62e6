//! The case that each operator is timed on.

use manymat::DType::{self, *};
use manymat::ops::{Block, Causal};
use manymat_testkit::Storage;
use manymat_testkit::operators::Operator::{self, *};
use manymat_testkit::operators::Role::*;
use manymat_testkit::operators::{Case, Fill, Operand, Sparsity, Step};

use super::Sizing;
use crate::bench::form::Form;

pub const GROUPS: usize = 32;
pub const QUERY_HEADS_PER_KEY_HEAD: usize = 4;
const COLUMNS: usize = 512;
const DENSITY: f64 = 0.1;
/// A sample has about this many elements in each tensor, unless one item has more.
const SAMPLE_ELEMENTS: usize = 1 << 14;
/// A sample keeps this many indices of an independent axis within an item.
const SAMPLE_LEN: usize = 8;

/// Everything that determines a case.
#[derive(Clone, Copy)]
pub struct Parameters {
    pub operator: Operator,
    pub dtype: DType,
    pub form: Form,
    /// The number of rows, images, tokens or sequences.
    pub count: usize,
    /// The rest of the size, padded with ones.
    pub lens: [usize; 3],
    pub is_sample: bool,
}

impl Parameters {
    pub fn case(self) -> Case {
        let mut case = Case::new(self.operator);
        match (self.operator, Sizing::of(self.operator, self.form)) {
            (Rope | RopeWithTables | KvAppend, _) => self.positions(&mut case),
            (LinearBackward, _) => self.linear_backward(&mut case),
            (SparseMatmul | LayernormalizedSpmm, _) => self.sparse(&mut case),
            (_, Sizing::Rows) => self.rows(&mut case),
            (_, Sizing::Lookup) => self.lookup(&mut case),
            (_, Sizing::Images) => self.images(&mut case),
            (_, Sizing::Product | Sizing::Weights) => self.dense(&mut case),
            (_, Sizing::Heads) => self.attention(&mut case),
        }
        case
    }

    fn tensor(self, shape: &[usize]) -> Operand {
        Operand::new(self.dtype, shape)
    }

    /// The length of an axis: `len` in the whole case, and at most `kept` in the sample.
    fn cut(self, len: usize, kept: usize) -> usize {
        if self.is_sample { len.min(kept) } else { len }
    }

    /// The length of the batch axis, if each item has this many `elements`.
    fn items(self, elements: usize) -> usize {
        self.cut(self.count, (SAMPLE_ELEMENTS / elements).clamp(2, 257))
    }

    fn rows(self, case: &mut Case) {
        let (width, operator) = (self.lens[0], self.operator);
        let shape = match self.form {
            Form::Columns => {
                vec![self.items(width * SAMPLE_LEN), width, self.cut(COLUMNS, SAMPLE_LEN)]
            }
            Form::Transposed => {
                vec![self.cut(self.count, 3), self.cut(width, 67), self.cut(width, 67)]
            }
            _ if operator == Iota => vec![self.items(width) * width],
            _ => vec![self.items(width), width],
        };
        let (full, row) = (self.tensor(&shape), self.tensor(&[width]));
        let without_axis = [&shape[..1], shape.get(2..).unwrap_or_default()].concat();
        case.options.axis = 1;
        case.inputs.extend((operator != Iota).then(|| (X, full.clone())));
        case.output(match (operator, self.form) {
            (_, Form::Cast) => Operand::new(if self.dtype == F32 { BF16 } else { F32 }, &shape),
            (Compare, _) => Operand::new(U8, &shape),
            (DynamicQuant, _) => Operand::new(I8, &shape),
            (Reduce, _) => self.tensor(&without_axis),
            (Argmax, _) => Operand::new(I64, &without_axis),
            _ => full.clone(),
        });
        if matches!(operator, Select | DropoutWithMask) {
            case.input(Mask, Operand::new(U8, &shape).filled(Fill::whole(0, 1)));
        }
        if matches!(
            operator,
            EltwiseBackward
                | SoftmaxBackward
                | LogSoftmaxBackward
                | LayerNormBackward
                | RmsNormBackward
        ) {
            case.input(Gradient, full.clone());
        }
        match (operator, self.form) {
            (_, Form::Transposed) => case.input(X, full.stored(vec![1, 2, 0], Storage::default())),
            (_, Form::Chain) => {
                case.post = vec![Step::Linear(0.5, 0.125), Step::Gelu, Step::Add];
                case.input(Post(2), row);
            }
            (Add | Sub | Mul | Div | Compare | Select, form) => {
                let other = if form == Form::Broadcast { row } else { full };
                case.input(Other, other.filled(Fill::Between(0.25, 1.0)));
            }
            (EltwiseBackward, _) => case.post = vec![Step::Gelu],
            (DynamicQuant, _) => case.output(Operand::new(F32, &[shape[0], 1])),
            (LayerNorm | RmsNorm, _) => case.inputs.extend([(Weight, row.clone()), (Bias, row)]),
            (LayerNormBackward | RmsNormBackward, _) => {
                case.input(Weight, row.clone());
                // These gradients are sums over all rows, so a sample of the rows cannot check them.
                if !self.is_sample {
                    (0..2).for_each(|_| case.output(row.clone()));
                }
            }
            _ => {}
        }
    }

    fn images(self, case: &mut Case) {
        let ([all, height, width], groups) = (self.lens, self.cut(GROUPS, 1));
        let (channels, count) = (all / GROUPS * groups, self.cut(self.count, 1));
        let (shape, axis) = match self.form {
            Form::Nhwc => ([count, height, width, channels], -1),
            _ => ([count, channels, height, width], 1),
        };
        (case.options.axis, case.options.groups) = (axis, groups);
        case.input(X, self.tensor(&shape));
        case.inputs.extend([Weight, Bias].map(|role| (role, self.tensor(&[channels]))));
        case.output(self.tensor(&shape));
    }

    /// The count is that of the indices. The table has `lens[1]` rows, or if that is zero, one for each index.
    fn lookup(self, case: &mut Case) {
        let width = self.cut(self.lens[0], 2);
        let picks = if self.operator == Gather { self.items(width) } else { self.count };
        let rows = if self.lens[1] == 0 { self.count } else { self.lens[1] };
        let (table, picked) = (self.tensor(&[rows, width]), self.tensor(&[picks, width]));
        let (source, out) = if self.operator == Gather {
            (table, picked.filled(Fill::Poison))
        } else {
            (picked, table)
        };
        case.options.axis = 0;
        case.input(X, source);
        case.options.is_presorted = self.form == Form::Presorted;
        let indices = Operand::new(I32, &[picks]).filled(Fill::whole(0, rows as i64 - 1));
        let sprinkled = (self.form == Form::Skewed).then_some((0.0, 0.5));
        case.input(Indices, Operand { sprinkled, ..indices });
        case.outputs.push(out);
    }

    fn positions(self, case: &mut Case) {
        let [heads, tokens, size] = self.lens;
        let full = self.tensor(&[self.items(tokens * size), self.cut(heads, 2), tokens, size]);
        for &role in if self.operator == KvAppend { &[K, V][..] } else { &[X] } {
            case.input(role, full.clone());
            case.output(full.clone());
        }
        if self.operator == RopeWithTables {
            case.inputs.extend([Cos, Sin].map(|role| (role, self.tensor(&[tokens, size / 2]))));
        }
    }

    fn dense(self, case: &mut Case) {
        let (tokens, n, k) =
            (self.cut(self.count, SAMPLE_LEN), self.cut(self.lens[0], SAMPLE_LEN), self.lens[1]);
        let factor = if self.operator == DynamicQuantMatmul { I8 } else { self.dtype };
        let weight = Operand::new(factor, &if self.operator == Linear { [n, k] } else { [k, n] });
        case.input(X, Operand::new(factor, &[tokens, k]));
        case.input(
            Weight,
            if self.form == Form::OneRowKn {
                weight.stored(vec![0, 1], Storage::default())
            } else {
                weight
            },
        );
        if factor == I8 {
            let scales =
                |shape: &[usize]| Operand::new(F32, shape).filled(Fill::Between(0.001, 0.01));
            case.inputs.extend([(XScales, scales(&[tokens, 1])), (WeightScales, scales(&[n]))]);
        }
        case.output(self.tensor(&[tokens, n]));
    }

    fn linear_backward(self, case: &mut Case) {
        let (tokens, n, k) =
            (self.cut(self.count, SAMPLE_LEN), self.lens[0], self.cut(self.lens[1], SAMPLE_LEN));
        let (x, weight) = (self.tensor(&[tokens, k]), self.tensor(&[n, k]));
        case.inputs.extend([
            (X, x.clone()),
            (Weight, weight.clone()),
            (Gradient, self.tensor(&[tokens, n])),
        ]);
        case.output(x);
        // These gradients are sums over all tokens, so a sample of the tokens cannot check them.
        if !self.is_sample {
            [weight, self.tensor(&[n])].into_iter().for_each(|gradient| case.output(gradient));
        }
    }

    fn sparse(self, case: &mut Case) {
        let (tokens, [n, k, _]) = (self.cut(self.count, SAMPLE_LEN), self.lens);
        let block = match self.form {
            Form::Blocks16x1 => Block::B16x1,
            Form::Blocks1x16 => Block::B1x16,
            Form::Blocks16x16 => Block::B16x16,
            _ => Block::B4x1,
        };
        let (sparsity, out) = (Sparsity::random([n, k], block, DENSITY), self.tensor(&[tokens, n]));
        let mut product = Case::new(SparseMatmul);
        product
            .inputs
            .extend([(X, self.tensor(&[tokens, k])), (Weight, sparsity.weight(self.dtype))]);
        product.sparsity = Some(sparsity);
        product.output(out.clone());
        if self.operator == SparseMatmul {
            *case = product;
            return;
        }
        case.projections.push(exact(product));
        case.inputs.extend([
            (Residual, out.clone()),
            (Weight, self.tensor(&[n])),
            (Bias, self.tensor(&[n])),
        ]);
        case.output(out);
    }

    fn attention(self, case: &mut Case) {
        let ([all_heads, keys, size], operator) = (self.lens, self.operator);
        let (batch, heads) = (
            self.cut(self.count, (SAMPLE_ELEMENTS / (keys * size)).max(1)),
            self.cut(all_heads, 1),
        );
        let (queries, key_heads) = match self.form {
            Form::Decode => (1, heads),
            Form::DecodeGrouped => (1, heads.div_ceil(QUERY_HEADS_PER_KEY_HEAD)),
            // The gradients of K and V are sums over all queries.
            _ if operator == MhaDenseBackward => (keys, heads),
            _ => (self.cut(keys, 2 * SAMPLE_LEN), heads),
        };
        // With as many queries as keys, both alignments give the same mask. This one is also right for the
        // sample, which keeps only the last queries.
        case.options.causal = (self.form == Form::Causal).then_some(Causal::BottomRight);
        let [q, k] =
            [(heads, queries), (key_heads, keys)].map(|(heads, positions)| match operator {
                AttentionBlock => self.tensor(&[batch, positions, heads * size]),
                TransposeMha => self.tensor(&[batch, heads, size, positions]),
                _ => self.tensor(&[batch, heads, positions, size]),
            });
        case.output(q.clone());
        if operator == MhaDenseBackward {
            case.input(Gradient, q.clone());
            (0..2).for_each(|_| case.output(k.clone()));
        }
        if operator != AttentionBlock {
            return case.inputs.extend([(Q, q), (K, k.clone()), (V, k)]);
        }
        case.options.heads = [heads; 2];
        for out in [q, k.clone(), k] {
            let mut product = Case::new(Linear);
            product.input(X, self.tensor(&[batch, out.shape()[1], all_heads * size]));
            product.input(Weight, self.tensor(&[heads * size, all_heads * size]));
            product.output(out);
            case.projections.push(exact(product));
        }
    }
}

/// Gives the factors so few digits that their sums are exact in f32, which the check of a projection needs.
fn exact(mut product: Case) -> Case {
    product
        .inputs
        .values_mut()
        .for_each(|factor| factor.fill = Fill::Multiples(-15, 15, 1.0 / 32.0));
    product
}
