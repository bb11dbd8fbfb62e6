//! The operators on the host's SIMD kernels.
//!
//! Each operator views its tensors as [grids](Grid) over common axes, and divides those into tiles. One thread takes a
//! tile from its inputs through its post-ops to its output, and reads all of the tile before it writes any of it. An
//! elementwise input may therefore be the output.

mod attention;
mod attention_backward;
mod attention_ranges;
pub(super) mod context;
pub(super) mod elementwise;
mod index;
mod matmul;
mod norm;
pub(super) mod passes;
mod position;
mod post;
mod rows;
pub(super) mod space;
mod sparse;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use manymat_cpu::ops::Grid;
use manymat_device::InstructionSet;

use self::context::Context;
use crate::problem::call::Chunk;
use crate::problem::ops::{Id, Op, Place, Problem, Scalar, ScalarId, Stage, Workspace};
use crate::{DType, Result};

/// The size of the workspace, which holds the results of inner stages and then the last stage's partial sums.
pub(crate) fn workspace_bytes(problem: &Problem) -> Result<usize> {
    let mut workspace = problem.workspace;
    if let Some(stage @ Stage { op: Op::NormBackward(kind), .. }) = problem.stages.last() {
        norm::partial_sums(stage, kind.forward, &mut workspace)?;
    }
    Ok(workspace.bytes)
}

/// Runs the stages in turn.
pub(crate) fn run(problem: &Problem, set: InstructionSet, chunk: &Chunk<'_>) -> Result<()> {
    problem.stages.iter().filter(|stage| !stage.is_empty()).try_for_each(|stage| {
        let scalars = &chunk.call.scalars[stage.first_scalar..];
        Job { stage, scalars, chunk, set, workspace: problem.workspace }.run()
    })
}

/// A stage with its scalars and memory.
struct Job<'a> {
    stage: &'a Stage,
    scalars: &'a [Scalar],
    chunk: &'a Chunk<'a>,
    set: InstructionSet,
    /// The part of the workspace that is in use.
    workspace: Workspace,
}

impl<'a> Job<'a> {
    fn run(&self) -> Result<()> {
        match self.stage.op {
            Op::Eltwise(kind) => elementwise::eltwise(self, kind),
            Op::EltwiseBackward(kind) => elementwise::eltwise_backward(self, kind),
            Op::Binary(kind) => elementwise::binary(self, kind),
            Op::Select(kind) => elementwise::select(self, kind),
            Op::Iota(kind) => elementwise::iota(self, kind),
            Op::Dropout(kind) => elementwise::dropout(self, kind),
            Op::Reduce(kind) => rows::reduce(self, kind),
            Op::Softmax(kind) => rows::softmax(self, kind),
            Op::SoftmaxBackward(kind) => rows::softmax_backward(self, kind),
            Op::DynamicQuant(kind) => rows::dynamic_quant(self, kind),
            Op::Norm(kind) => norm::forward(self, kind),
            Op::NormBackward(kind) => norm::backward(self, kind),
            Op::Gather(kind) => index::gather(self, kind),
            Op::ScatterAdd(kind) => index::scatter_add(self, kind),
            Op::SortIndices(kind) => index::sort_indices(self, kind),
            Op::Matmul(kind) => matmul::run(self, kind),
            Op::MatmulBackward(_) => {
                unreachable!("a problem has the stages that it is composed of")
            }
            Op::SparseMatmul(kind) => sparse::run(self, kind),
            Op::Attention(kind) => attention::run(self, kind),
            Op::AttentionBackward(kind) => attention_backward::run(self, kind),
            Op::Rope(kind) => position::rope(self, kind),
            Op::KvAppend(kind) => position::kv_append(self, kind),
        }
    }

    /// The context for computing on elements of `dtype`.
    fn context(&self, dtype: DType) -> Context<'a> {
        Context::new(self.chunk, self.set, dtype)
    }

    /// The first output.
    fn out(&self) -> Place {
        self.stage.outputs[0]
    }

    /// An operand, broadcast to the first output.
    fn broadcast(&self, id: Id) -> Result<Place> {
        self.stage.broadcast(id, &self.out().shape())
    }

    /// The grid of an optional operand, once that is broadcast to the first output.
    fn optional(
        &self,
        id: Option<Id>,
        grid: &dyn Fn(Place) -> Result<Grid>,
    ) -> Result<Option<Grid>> {
        id.map(|id| grid(self.broadcast(id)?)).transpose()
    }

    fn real(&self, id: ScalarId) -> f64 {
        self.scalars[id.0].real()
    }

    fn integer(&self, id: ScalarId) -> i128 {
        self.scalars[id.0].integer()
    }

    /// Sets the flag, which is output `index`, if the caller gave one and a task has found an invalid index.
    fn report(&self, index: usize, is_any_invalid: &AtomicBool) -> Result<()> {
        let Some(&flag) = self.stage.outputs.get(index).filter(|_| is_any_invalid.load(Relaxed))
        else {
            return Ok(());
        };
        Ok(self.context(flag.dtype).set_integer(flag, 1)?)
    }
}
