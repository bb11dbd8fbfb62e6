use std::fmt;
use std::marker::PhantomData;

use super::call::Call;
use super::checked::Checked;
use super::outputs::{Outputs, Results};
use super::{Description, Post, kind};
use crate::plan::Described;
use crate::problem::ops::{Op, Output, SortIndices};
use crate::{Any, DType, Error, Queue, Result, Tensor, TensorMut, TensorView};

/// An operator with its inputs and options, which does nothing until it is run.
///
/// `K` is its [kind](super::kind), and `R` what [`run`](Self::run) returns.
#[must_use = "an operator does nothing until it is run"]
pub struct Operator<'a, K, R> {
    pub(super) kind: K,
    pub(super) call: Call<'a>,
    pub(super) results: PhantomData<fn() -> R>,
}

mod sealed {
    pub trait Kind: Copy + Into<crate::problem::ops::Op> {}

    impl<K: Copy + Into<crate::problem::ops::Op>> Kind for K {}
}

/// Every kind of [`Operator`].
pub trait Kind: sealed::Kind {}

/// The kinds that take [post-ops](Operator::then).
pub trait TakesPost: Kind {}

macro_rules! implement {
    ($Trait:ident for $($Kind:ident),*) => {
        $(impl $Trait for kind::$Kind {})*
    };
}
implement!(Kind for SoftmaxBackward, NormBackward, DynamicQuant, ScatterAdd, AttentionBackward, Rope, KvAppend);
implement!(Kind for EltwiseBackward, MatmulBackward);
impl Kind for SortIndices {}
implement!(Kind for Eltwise, Binary, Select, Iota, Dropout, Reduce, Softmax, Norm, Gather, Matmul, SparseMatmul, Attention);
implement!(TakesPost for Eltwise, Binary, Select, Iota, Dropout, Reduce, Softmax, Norm, Gather, Matmul, SparseMatmul, Attention);

impl<'a, K: TakesPost, R> Operator<'a, K, R> {
    /// Adds a step to the chain that the result goes through before it is stored, in the same kernel.
    /// A chain holds up to eight steps and four tensors.
    pub fn then(self, post: Post<'a>) -> Self {
        self.with(|_, call| post.append_to(call))
    }
}

impl<K: Kind, R> Operator<'_, K, R> {
    /// Enqueues the operator, with its result in a new row-major tensor.
    pub fn run(&self, queue: &Queue) -> Result<R>
    where
        R: Results,
    {
        self.run_as(queue)
    }

    /// Like [`run`](Self::run), for a result of another type or with the optional outputs.
    ///
    /// ```
    /// # use manymat::{Device, Tensor, bf16, ops};
    /// # let queue = Device::best()?.queue()?;
    /// let x = Tensor::<f32>::from_slice(&queue, [2], &[1.5, -2.])?;
    /// let narrow: Tensor<bf16> = ops::eltwise(&x).run_as(&queue)?;
    /// assert_eq!(narrow.to_vec(&queue)?, [1.5, -2.].map(bf16::from_f32));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn run_as<S: Results>(&self, queue: &Queue) -> Result<S> {
        let tensors = run_allocating(queue, self.kind.into(), &self.call, &S::dtypes())?;
        S::take(&mut tensors.into_iter())
            .ok_or_else(|| Error::argument("outputs", "there are too few"))
    }

    /// Enqueues the operator, with its result in `outputs`.
    pub fn run_into<'b>(&self, queue: &Queue, outputs: impl Outputs<'b>) -> Result<()> {
        self.check(&outputs.into_views())?.call(queue)
    }

    /// Takes the layout of the inputs and of `outputs`, to make a [`Plan`](super::Plan) for them. If
    /// they do not fit together, planning reports the error.
    pub fn describe<'b>(&self, outputs: impl Outputs<'b>) -> Description {
        let problem = self.check(&outputs.into_views()).map(|checked| checked.problem);
        Description { described: Described::new(problem, 1) }
    }

    pub(super) fn check<'b>(&'b self, outputs: &[TensorView<'b, Any>]) -> Result<Checked<'b>> {
        Checked::of(self.kind.into(), &self.call, outputs)
    }
}

/// An operator of any kind, for a binding that allocates the outputs itself.
pub struct AnyOperator<'a> {
    op: Op,
    call: Call<'a>,
}

/// What an output of an [`AnyOperator`] must be.
pub struct OutputForm {
    /// Its type, unless the caller asks for another.
    pub dtype: DType,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// Whether the operator may leave some elements unwritten, so that a new output must be zeroed.
    pub is_updated: bool,
}

impl<'a, K: Kind, R> From<Operator<'a, K, R>> for AnyOperator<'a> {
    fn from(operator: Operator<'a, K, R>) -> Self {
        Self { op: operator.kind.into(), call: operator.call }
    }
}

impl AnyOperator<'_> {
    /// Checks the inputs, and describes the first `count` outputs.
    pub fn outputs(&self, count: usize) -> Result<Vec<OutputForm>> {
        let pending = Checked::default().begin(self.op, &self.call, &[], count)?;
        let form = |Output { dtype, shape, is_updated, .. }: Output| OutputForm {
            dtype,
            shape: shape.to_vec(),
            is_updated,
        };
        Ok(pending.outputs.into_iter().map(form).collect())
    }

    /// As [`Operator::run_into`].
    pub fn run_into(&self, queue: &Queue, outputs: Vec<TensorMut<'_, Any>>) -> Result<()> {
        let views = Vec::from_iter(outputs.into_iter().map(|output| output.0));
        Checked::of(self.op, &self.call, &views)?.call(queue)
    }
}

fn run_allocating(
    queue: &Queue,
    op: Op,
    call: &Call<'_>,
    dtypes: &[Option<DType>],
) -> Result<Vec<Tensor<Any>>> {
    let mut checked = Checked::default();
    let pending = checked.begin(op, call, &[], dtypes.len())?;
    let allocate = |(output, dtype): (&Output, &Option<DType>)| {
        let dtype = dtype.unwrap_or(output.dtype);
        output.check_type(dtype)?;
        let tensor = Tensor::<Any>::allocate(queue, dtype, &output.shape)?;
        if output.is_updated { tensor.zeroed(queue) } else { Ok(tensor) }
    };
    let tensors = pending.outputs.iter().zip(dtypes).map(allocate).collect::<Result<Vec<_>>>()?;
    let places = checked.bind_outputs(&tensors.iter().map(Tensor::view).collect::<Vec<_>>());
    checked.finish(pending, places)?;
    checked.call(queue)?;
    Ok(tensors)
}

impl<K: Copy, R> Clone for Operator<'_, K, R> {
    fn clone(&self) -> Self {
        Self { call: self.call.clone(), ..*self }
    }
}

impl<K: Kind, R> fmt::Debug for Operator<'_, K, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Operator").field(&self.kind.into().name()).field(&self.call).finish()
    }
}
