//! Collecting an operator's launches and temporaries.
//!
//! Each launch chooses a tiling. Only the first choice of the last stage is offered to the caller as candidates.

use std::fmt::Display;

use manymat_device::Source;

use super::space::IterSpace;
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;
use crate::plan::lifecycle::{Candidate, Candidates};
use crate::plan::schedule::{Arguments, Schedule, Word};
pub(super) use crate::plan::search::distinct;
use crate::plan::source::Entry;
use crate::plan::{Implementation, Path, Request};
use crate::problem::ops::{Op, Problem, Stage, Workspace};
use crate::{DeviceKind, Error, Limits, Result};

/// The registers that a work-item needs for its part of a row, in a reduction, a softmax or a norm.
const ROW_REGISTERS: usize = 64;

/// The device's limits for kernels whose work-items need `registers`.
fn limits_for(registers: usize, device: &Hardware) -> Limits {
    let mut limits = device.limits_for(registers);
    // PoCL 7 miscompiles some reductions by shuffle, and a CPU gains nothing from them.
    if device.kind == DeviceKind::Cpu {
        limits.subgroup_widths.clear();
    }
    limits
}

pub(super) struct Builder<'a> {
    pub(super) device: &'a Hardware,
    /// The device's limits, with the subgroup widths that suit the current stage.
    pub(super) limits: Limits,
    pub(super) workspace: Workspace,
    pub(super) schedule: Schedule,
    /// The policy and the precision that apply to every product.
    for_products: Request,
    /// The caller's request. It is set from the start of the last stage until that stage's first choice.
    pub(super) request: Option<Request>,
    /// Whether that choice adds all of its options to `listed`, and not just the one that it takes.
    lists: bool,
    listed: Vec<Implementation>,
}

impl<'a> Builder<'a> {
    /// The candidates of whatever `add` lowers. That must set the builder's `request` before the choice that is the
    /// caller's to make.
    ///
    /// The choice is made in the middle of lowering. So the default is lowered at once, and the other options are
    /// listed by lowering again, only if they are asked for.
    pub(super) fn candidates(
        device: &'a Hardware,
        request: Request,
        add: impl Fn(&mut Self, Request) -> Result<()> + Copy + 'a,
    ) -> Result<Candidates<'a>> {
        let lower = move |index, lists| {
            let mut builder = Self { lists, ..Self::new(device, request) };
            add(&mut builder, Request { index, ..request })?;
            // If there was no choice to make, there was nothing to compute, which any path can do.
            builder.only_option(request.path.unwrap_or(Path::Elementwise), "nothing to do")?;
            builder.schedule.workspace.fixed_bytes = builder.workspace.bytes;
            Ok((builder.listed, builder.schedule))
        };
        let (mut taken, lowered) = lower(0, false)?;
        let default = Candidate::new(taken.remove(0), |schedule| {
            *schedule = lowered;
            Ok(())
        });
        let listed =
            std::iter::once_with(move || lower(0, true)).flatten().flat_map(|(listed, _)| listed);
        let others = listed.enumerate().skip(1).map(move |(index, implementation)| {
            Candidate::new(implementation, move |schedule| {
                lower(index, false).map(|(_, own)| *schedule = own)
            })
        });
        Ok(Box::new(default.alone().chain(others)))
    }

    pub(super) fn add_stages(&mut self, problem: &Problem, request: Request) -> Result<()> {
        self.workspace = problem.workspace;
        for (index, stage) in problem.stages.iter().enumerate() {
            self.schedule.scope.first_scalar = stage.first_scalar;
            self.request = (index + 1 == problem.stages.len()).then_some(request);
            if !stage.is_empty() {
                self.add_stage(stage)?;
            }
        }
        Ok(())
    }

    pub(super) fn new(device: &'a Hardware, Request { policy, precision, .. }: Request) -> Self {
        let limits = limits_for(ROW_REGISTERS, device);
        let (workspace, schedule, request, lists, listed) = Default::default();
        let for_products = Request { policy, precision, ..Request::default() };
        Self { device, limits, workspace, schedule, for_products, request, lists, listed }
    }

    fn add_stage(&mut self, stage: &Stage) -> Result<()> {
        let holds_tiles = matches!(stage.op, Op::Attention(_) | Op::AttentionBackward(_));
        let registers =
            if holds_tiles { self.device.arch.max_item_registers } else { ROW_REGISTERS };
        self.limits = limits_for(registers, self.device);
        match stage.op {
            Op::Eltwise(op) => self.copy(stage[op.x], stage.outputs[0], &stage.chain()),
            Op::EltwiseBackward(op) => self.eltwise_backward(stage, op),
            Op::Binary(op) => self.binary(stage, op),
            Op::Select(op) => self.select(stage, op),
            Op::Iota(op) => self.iota(stage, op),
            Op::Dropout(op) => self.dropout(stage, op),
            Op::Reduce(op) => self.reduce_stage(stage, op),
            Op::Softmax(op) => self.softmax_stage(stage, op),
            Op::SoftmaxBackward(op) => {
                let operands = [stage[op.y], stage[op.dy], stage.outputs[0]];
                self.softmax_backward(operands, op.axis, Word::Scalar(op.scale), op.is_log)
            }
            Op::Norm(op) => self.norm(stage, op),
            Op::NormBackward(op) => self.norm_backward(stage, op),
            Op::DynamicQuant(op) => {
                self.quantize(stage[op.x], [stage.outputs[0], stage.outputs[1]])
            }
            Op::Gather(op) => self.gather(stage, op),
            Op::ScatterAdd(op) => self.scatter_add(stage, op),
            Op::SortIndices(op) => self.sort_stage(stage, op),
            Op::Matmul(op) => self.matmul(stage, op),
            Op::MatmulBackward(_) => {
                unreachable!("a problem has the stages that it is composed of")
            }
            Op::SparseMatmul(op) => self.sparse_matmul(stage, op),
            Op::Attention(op) => self.attention(stage, op),
            Op::AttentionBackward(op) => self.attention_backward(stage, op),
            Op::Rope(op) => self.rope(stage, op),
            Op::KvAppend(op) => self.kv_append(stage, op),
        }
    }

    /// The request that the product engine gets in the next choice.
    pub(super) fn engine_request(&self) -> Request {
        Request { path: self.request.and_then(|request| request.path), ..self.for_products }
    }

    /// Takes one of `options`, which are sorted best first. In the last stage's first choice that is the one that
    /// the caller asks for, and otherwise it is the first.
    pub(super) fn choose<V: Display>(
        &mut self,
        options: impl IntoIterator<Item = (Path, V)>,
    ) -> Result<V> {
        self.choose_with(options, V::to_string)
    }

    /// Like `choose`, for a step that has only one implementation.
    pub(super) fn only_option(&mut self, path: Path, description: &str) -> Result<()> {
        self.choose([(path, description)]).map(drop)
    }

    /// Like `choose`, where `describe` gives the text of an option.
    pub(super) fn choose_with<V>(
        &mut self,
        options: impl IntoIterator<Item = (Path, V)>,
        describe: impl Fn(&V) -> String,
    ) -> Result<V> {
        let asked = self.request.take();
        let Request { path, index, .. } = asked.unwrap_or_default();
        let mut options =
            options.into_iter().filter(|(own, _)| path.is_none_or(|path| path == *own));
        let describe = |(path, option): &(Path, V)| Implementation::new(*path, describe(option));
        let Some(taken) = options.nth(index) else {
            let which = path.map_or("no path can".into(), |path| format!("the {path} path cannot"));
            return Err(Error::NoImplementation {
                reason: format!("{which} run this problem on {}", self.device),
            });
        };
        if asked.is_some() {
            self.listed.push(describe(&taken));
            if self.lists {
                self.listed.extend(options.map(|option| describe(&option)));
            }
        }
        Ok(taken.1)
    }

    pub(super) fn is_cpu(&self) -> bool {
        self.device.kind == DeviceKind::Cpu
    }

    /// The group size `wanted`, which is a power of two, or the largest that the device allows.
    pub(super) fn group_size(&self, wanted: usize) -> usize {
        wanted.min(largest_group(&self.limits))
    }

    /// The source of `entry` for `space`. On a CPU, its loops are unrolled only if the tiling `suits_cpu`.
    pub(super) fn source(
        &self,
        entry: &Entry,
        space: &IterSpace,
        group_size: usize,
        suits_cpu: bool,
    ) -> Source {
        entry.computing_in(space.number, &self.limits, group_size, suits_cpu || !self.is_cpu())
    }

    /// Adds the launch of a kernel whose only argument is `space`. Its linear indices are all below `indices`.
    pub(super) fn launch(
        &mut self,
        mut source: Source,
        space: &IterSpace,
        groups: usize,
        indices: usize,
    ) {
        let arguments = Arguments { list: space.bind(&mut source, indices), real: space.real() };
        if groups > 0 {
            self.schedule.launch_fixed(source, true, groups, arguments);
        }
    }
}
