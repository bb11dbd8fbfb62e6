use std::fmt;

use super::Operator;
use super::call::Origin;
use super::kind::{Norm, SparseMatmul};
use super::rows::norm_of;
use crate::{Any, Element, Error, Queue, Result, Tensor, TensorView};

/// The block size of [`SparseWeights`], as output channels by input channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Block {
    /// 4 by 1.
    B4x1,
    /// 16 by 1.
    B16x1,
    /// 1 by 16.
    B1x16,
    /// 16 by 16.
    B16x16,
}

impl Block {
    /// Its output channels and input channels.
    pub fn shape(self) -> [usize; 2] {
        match self {
            Self::B4x1 => [4, 1],
            Self::B16x1 => [16, 1],
            Self::B1x16 => [1, 16],
            Self::B16x16 => [16, 16],
        }
    }

    /// The rows and columns of blocks in a matrix of `shape`.
    fn grid(self, shape: [usize; 2]) -> Result<[usize; 2]> {
        let [rows, cols] = self.shape();
        if !shape[0].is_multiple_of(rows)
            || !shape[1].is_multiple_of(cols)
            || shape[0].max(shape[1]) > MAX_INDEX
        {
            let requirement =
                format!("must divide into {rows}×{cols} blocks, with sides below 2³¹");
            return Err(Error::shape("weights", &shape, requirement));
        }
        Ok([shape[0] / rows, shape[1] / cols])
    }
}

/// Indices are i32 on the device.
const MAX_INDEX: usize = i32::MAX as usize;

/// An immutable `[N, K]` matrix on a device, in block sparse row (BSR) format. Blocks of zeros are not stored.
pub struct SparseWeights<T> {
    shape: [usize; 2],
    starts: Tensor<i32>,
    columns: Tensor<i32>,
    /// Each block is transposed, so that a work-item's channels are adjacent.
    values: Tensor<T>,
}

impl<T: Element> SparseWeights<T> {
    /// Encodes the row-major matrix `values`.
    pub fn from_dense(
        queue: &Queue,
        shape: [usize; 2],
        block: Block,
        values: &[T],
    ) -> Result<Self> {
        let (grid, [rows, cols]) = (block.grid(shape)?, block.shape());
        Error::check_length("values", values.len(), shape[0].saturating_mul(shape[1]))?;
        let (mut starts, mut columns, mut kept) = (vec![0], Vec::new(), Vec::new());
        for down in 0..grid[0] {
            for across in 0..grid[1] {
                let lines = (0..rows)
                    .map(|row| &values[(down * rows + row) * shape[1] + across * cols..][..cols]);
                if lines.clone().flatten().any(|value| *value != T::zeroed()) {
                    columns.push(across);
                    kept.extend(lines.flatten());
                }
            }
            starts.push(columns.len());
        }
        Self::from_blocks(queue, shape, block, &starts, &columns, &kept)
    }

    /// Takes the block compressed sparse row form, as SciPy and PyTorch have it.
    ///
    /// Block row r has the blocks `starts[r]..starts[r + 1]`. Block b is in block column `columns[b]`, and these
    /// must increase within a row. `values` holds the blocks in order, each of them row-major.
    pub fn from_blocks(
        queue: &Queue,
        shape: [usize; 2],
        block: Block,
        starts: &[usize],
        columns: &[usize],
        values: &[T],
    ) -> Result<Self> {
        let (grid, [rows, cols]) = (block.grid(shape)?, block.shape());
        Error::check_length("starts", starts.len(), grid[0] + 1)?;
        if starts[0] != 0
            || !starts.is_sorted()
            || starts[grid[0]] != columns.len()
            || columns.len() > MAX_INDEX
        {
            let reason = format!(
                "they must be sorted and go from 0 to the block count {}, which must be below 2³¹",
                columns.len()
            );
            return Err(Error::argument("starts", reason));
        }
        for (row, ends) in starts.windows(2).enumerate() {
            let own = &columns[ends[0]..ends[1]];
            if !own.is_sorted_by(|a, b| a < b) || own.last().is_some_and(|&last| last >= grid[1]) {
                let reason = format!("in row {row} they must increase and be below {}", grid[1]);
                return Err(Error::argument("columns", reason));
            }
        }
        Error::check_length("values", values.len(), columns.len() * rows * cols)?;
        let transposed = values.chunks(rows * cols).flat_map(|block| {
            (0..rows * cols).map(move |index| block[index % rows * cols + index / rows])
        });
        let indices = |of: &[usize]| {
            let narrowed = Vec::from_iter(of.iter().map(|&index| index as i32));
            Tensor::from_slice(queue, [of.len()], &narrowed)
        };
        let transposed = Vec::from_iter(transposed);
        let values = Tensor::from_slice(queue, [columns.len(), cols, rows], &transposed)?;
        Ok(Self { shape, starts: indices(starts)?, columns: indices(columns)?, values })
    }
}

impl<T> SparseWeights<T> {
    /// Its output channels and input channels.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The number of blocks that it holds.
    pub fn blocks(&self) -> usize {
        self.columns.view().len()
    }

    /// The same weights, with their type known only at run time.
    pub fn erase(self) -> SparseWeights<Any> {
        let Self { shape, starts, columns, values } = self;
        SparseWeights { shape, starts, columns, values: values.erase() }
    }
}

impl<T> fmt::Debug for SparseWeights<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SparseWeights")
            .field("shape", &self.shape)
            .field("values", &self.values)
            .finish()
    }
}

/// x·weightsᵀ, for x of `[.., K]`, skipping the blocks of zeros.
///
/// Both have the same float type, or each is i8 or u8, in which case products accumulate exactly in i32. The result
/// is a float unless post-ops quantise it. To add a residual, use [`Post::add`](super::Post::add).
///
/// ```
/// # use manymat::{Device, Tensor, ops::{self, Block, SparseWeights}};
/// # let queue = Device::best()?.queue()?;
/// let dense = [0., 1., 0., 2., 0., 3., 0., 4.];
/// let weights = SparseWeights::<f32>::from_dense(&queue, [4, 2], Block::B4x1, &dense)?;
/// let x = Tensor::<f32>::from_slice(&queue, [1, 2], &[7., 10.])?;
/// assert_eq!(weights.blocks(), 1);
/// assert_eq!(ops::sparse_matmul(&x, &weights).run(&queue)?.to_vec(&queue)?, [10., 20., 30., 40.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn sparse_matmul<'a, T, W>(
    x: impl Into<TensorView<'a, T>>,
    weights: &'a SparseWeights<W>,
) -> Operator<'a, SparseMatmul, Tensor<T>> {
    Operator::new(|call| SparseMatmul {
        x: call.tensor("x", x),
        shape: weights.shape,
        starts: call.tensor("weights", &weights.starts),
        columns: call.tensor("weights", &weights.columns),
        values: call.tensor("weights", &weights.values),
        zero_point: call.scalar(0),
        bias: None,
        scales: None,
    })
}

impl<'a, R> Operator<'a, SparseMatmul, R> {
    /// Sets the zero point, which is subtracted from each element of an 8-bit x.
    pub fn zero_point(self, zero_point: i32) -> Self {
        self.with(|kind, call| call.set(kind.zero_point, zero_point))
    }

    /// Multiplies the product by scales that broadcast to the result, for example one for each channel.
    pub fn scales<U>(self, scales: impl Into<TensorView<'a, U>>) -> Self {
        self.with(|kind, call| kind.scales = Some(call.tensor("scales", scales)))
    }

    /// Adds a bias of shape `[N]`. A float bias is added after the scales. An i32 bias is added to the integer
    /// accumulators, before the scales.
    pub fn bias<U>(self, bias: impl Into<TensorView<'a, U>>) -> Self {
        self.with(|kind, call| kind.bias = Some(call.tensor("bias", bias)))
    }
}

/// [`layer_norm`](super::layer_norm) of `product` + `residual` over the output channels.
///
/// The product is stored in the workspace, in its default output type.
pub fn layernormalized_spmm<'a, R, T>(
    product: Operator<'a, SparseMatmul, R>,
    residual: impl Into<TensorView<'a, T>>,
) -> Operator<'a, Norm, Tensor<T>> {
    let axis = product.call.rank_of(product.kind.x).saturating_sub(1);
    let norm = Operator::new(|call| {
        let x = call.origin("the product", Origin::Result(product.kind.into(), product.call));
        norm_of(call, x, axis)
    });
    norm.residual(residual)
}
