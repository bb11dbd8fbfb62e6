use super::rows::quantized;
use super::rules::{BYTE, FLOAT, FLOAT_OR_BYTE, Output, Rules, replaced};
use super::{Id, Scalar, ScalarId, Stage};
use crate::view::{MAX_BATCH_AXES, broadcast_shapes};
use crate::{DType, Error, Result};

/// The kind of [`transpose_matmul`](crate::ops::transpose_matmul), [`linear`](crate::ops::linear) and
/// [`dynamic_quant_matmul`](crate::ops::dynamic_quant_matmul).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matmul {
    pub(crate) a: Id,
    pub(crate) b: Id,
    pub(crate) alpha: ScalarId,
    pub(crate) zero_points: [ScalarId; 2],
    /// The dequantisation scales for the rows of A and the columns of B.
    pub(crate) scales: Option<[Id; 2]>,
    pub(crate) bias: Option<Id>,
    pub(crate) addend: Option<(ScalarId, Id)>,
    /// Whether the caller gave the transpose of B, as `linear` takes it.
    pub(crate) is_linear: bool,
}

/// Checks that the factors have the same float type, or are both 8-bit with dot products that fit an i32.
fn check_factors(
    stage: &Stage,
    factors: [Id; 2],
    zero_points: [Scalar; 2],
    depth: usize,
) -> Result<()> {
    if stage.typed(factors[0], FLOAT_OR_BYTE)?.is_integer() {
        stage.typed(factors[1], BYTE)?;
    } else {
        stage.check_same_type(factors[1], factors[0])?;
    }
    let mut largest_term = 1;
    for (id, zero_point) in factors.into_iter().zip(zero_points) {
        zero_point.check_zero_point(stage[id].dtype)?;
        let (range, zero) =
            (stage[id].dtype.integer_range().unwrap_or(0..=0), zero_point.integer());
        largest_term *= (range.end() - zero).max(zero - range.start());
    }
    if largest_term * depth as i128 > i32::MAX.into() {
        let max_depth = i128::from(i32::MAX) / largest_term;
        let requirement = format!("sums of more than {max_depth} terms could overflow i32");
        return stage.unfit(factors[0], requirement);
    }
    Ok(())
}

impl Rules for Matmul {
    /// With two outputs, the result is quantised row by row.
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let (a, b) = (stage.shape_with(self.a, &["K"])?, stage.shape_with(self.b, &["K", "N"])?);
        let (a_batch, a_matrix) = a.split_at(a.len().saturating_sub(2));
        let (b_batch, depth, cols) = (&b[..b.len() - 2], a[a.len() - 1], b[b.len() - 1]);
        let unfit = |requirement| Error::shape(self.b.name, &b, requirement);
        if b[b.len() - 2] != depth {
            let a = self.a.name;
            return Err(unfit(format!("its inner dimension must be {depth}, like that of `{a}`")));
        }
        let mut shape = broadcast_shapes(a_batch, b_batch)
            .ok_or_else(|| unfit(format!("its batch axes must broadcast with {a_batch:?}")))?;
        if shape.len() > MAX_BATCH_AXES {
            let requirement = format!("a product can have at most {MAX_BATCH_AXES} batch axes");
            return stage.unfit(self.a, requirement);
        }
        shape.extend(replaced(a_matrix, a_matrix.len() - 1, &[cols]));
        check_factors(stage, [self.a, self.b], self.zero_points.map(|id| scalars[id.0]), depth)?;
        for id in self.epilogue_operands() {
            stage.check_broadcasts(Some(id), FLOAT, &shape)?;
        }
        let out = stage.after_post(Output::float("out", &shape, stage[self.a].dtype), scalars)?;
        Ok(if stage.output_count > 1 { quantized(&shape) } else { vec![out] })
    }

    /// Makes a vector A into a matrix of one row, and broadcasts the epilogue's operands to the result.
    fn normalize(&self, stage: &mut Stage) -> Result<()> {
        let (shape, is_vector) = (stage.outputs[0].shape(), stage[self.a].rank() == 1);
        for id in self.epilogue_operands() {
            stage.operands[id.index] = stage.broadcast(id, &shape)?;
        }
        if is_vector {
            let factor = self.b.index;
            let operands =
                stage.operands.iter_mut().enumerate().filter(|(index, _)| *index != factor);
            for place in operands.map(|(_, place)| place).chain(&mut stage.outputs) {
                *place = place.unsqueezed(place.rank().saturating_sub(1))?;
            }
        }
        Ok(())
    }
}

impl Matmul {
    fn epilogue_operands(&self) -> impl Iterator<Item = Id> {
        self.scales.into_iter().flatten().chain(self.bias).chain(self.addend.map(|(_, id)| id))
    }
}

/// The kind of [`sparse_matmul`](crate::ops::sparse_matmul).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SparseMatmul {
    pub(crate) x: Id,
    /// Output channels, then input channels.
    pub(crate) shape: [usize; 2],
    /// The BSR row pointers, as i32: where each block row starts in `columns`, and where the last one ends.
    pub(crate) starts: Id,
    /// The BSR column indices, as i32: each block's offset along the input channels, in blocks.
    pub(crate) columns: Id,
    /// Row-major [block, input channel, output channel].
    pub(crate) values: Id,
    pub(crate) zero_point: ScalarId,
    /// An i32 bias is added before the scales are applied, and a float bias after.
    pub(crate) bias: Option<Id>,
    pub(crate) scales: Option<Id>,
}

impl Rules for SparseMatmul {
    fn check(&self, stage: &Stage, scalars: &[Scalar]) -> Result<Vec<Output>> {
        let (x, [channels, depth]) = (stage.shape_with(self.x, &["K"])?, self.shape);
        if x[x.len() - 1] != depth {
            return stage.unfit(self.x, format!("must end in {depth}, like the weights"));
        }
        check_factors(stage, [self.x, self.values], [scalars[self.zero_point.0], 0.into()], depth)?;
        let (shape, dtype) = (replaced(&x, x.len() - 1, &[channels]), stage[self.x].dtype);
        stage.check_broadcasts(self.scales, FLOAT, &shape)?;
        if let Some(bias) = self.bias {
            stage.check_shape(bias, &[channels])?;
            if !(dtype.is_integer() && stage[bias].dtype == DType::I32) {
                stage.typed(bias, FLOAT)?;
            }
        }
        Ok(vec![stage.after_post(Output::float("out", &shape, dtype), scalars)?])
    }
}
