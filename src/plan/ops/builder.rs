//! Collecting an operator's launches and temporaries, and the one choice among them that the caller may make.

use std::fmt::Display;

use manymat_device::Source;

use super::space::IterSpace;
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;
use crate::plan::lifecycle::{Candidate, Candidates};
use crate::plan::schedule::{Arguments, Schedule};
pub(super) use crate::plan::search::distinct;
use crate::plan::source::Entry;
use crate::plan::{Implementation, Path, Policy, Request};
use crate::problem::ops::{Op, Problem, Stage, Workspace};
use crate::{DeviceKind, Error, Limits, Precision, Result};

pub(super) struct Builder<'a> {
    pub(super) device: &'a Hardware,
    /// The device's limits, without the shuffles that teams must not use.
    pub(super) limits: Limits,
    pub(super) workspace: Workspace,
    pub(super) schedule: Schedule,
    /// The policy and the precision apply to products.
    policy: Policy,
    precision: Precision,
    /// What the caller asks. It is set from the start of the last stage until that stage's first choice.
    pub(super) request: Option<Request>,
    /// Whether that choice is to list all options, and not just the one that it takes.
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
            builder.choose([(request.path.unwrap_or(Path::Elementwise), "nothing to do")])?;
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
        let mut limits = device.limits.clone();
        // PoCL 7 miscompiles some reductions by shuffle, and a CPU gains nothing from them.
        if device.kind == DeviceKind::Cpu {
            limits.subgroup_widths.clear();
        }
        let (workspace, schedule, request, lists, listed) = Default::default();
        Self { device, limits, workspace, schedule, policy, precision, request, lists, listed }
    }

    fn add_stage(&mut self, stage: &Stage) -> Result<()> {
        match stage.op {
            Op::Eltwise(op) => self.copy(stage[op.x], stage.outputs[0], &stage.chain()),
            Op::Binary(op) => self.binary(stage, op),
            Op::Select(op) => self.select(stage, op),
            Op::Iota(op) => self.iota(stage, op),
            Op::Dropout(op) => self.dropout(stage, op),
            Op::Reduce(op) => self.reduce_stage(stage, op),
            Op::Softmax(op) => self.softmax_stage(stage, op),
            Op::SoftmaxBackward(op) => self.softmax_backward_stage(stage, op),
            Op::Norm(op) => self.norm(stage, op),
            Op::NormBackward(op) => self.norm_backward(stage, op),
            Op::DynamicQuant(op) => {
                self.quantize(stage[op.x], [stage.outputs[0], stage.outputs[1]])
            }
            Op::Gather(op) => self.gather(stage, op),
            Op::ScatterAdd(op) => self.scatter_add(stage, op),
            Op::SortIndices(op) => self.sort_stage(stage, op),
            Op::Matmul(op) => self.matmul(stage, op),
            Op::SparseMatmul(op) => self.sparse_matmul(stage, op),
            Op::Attention(op) => self.attention(stage, op),
            Op::AttentionBackward(op) => self.attention_backward(stage, op),
            Op::Rope(op) => self.rope(stage, op),
            Op::KvAppend(op) => self.kv_append(stage, op),
        }
    }

    /// The request that the product engine gets in the next choice.
    pub(super) fn engine_request(&self) -> Request {
        Request {
            policy: self.policy,
            path: self.request.and_then(|request| request.path),
            precision: self.precision,
            ..Request::default()
        }
    }

    /// Takes one of `options`, which are sorted best first. In the last stage's first choice that is the one that
    /// the caller asks for, and otherwise it is the first.
    pub(super) fn choose<V: Display>(
        &mut self,
        options: impl IntoIterator<Item = (Path, V)>,
    ) -> Result<V> {
        let asked = self.request.take();
        let Request { path, index, .. } = asked.unwrap_or_default();
        let mut options =
            options.into_iter().filter(|(own, _)| path.is_none_or(|path| path == *own));
        let describe = |(path, option): &(Path, V)| Implementation::new(*path, option);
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

    /// `entry` for `space`. Only shapes that are meant for a CPU unroll there.
    pub(super) fn source(
        &self,
        entry: &Entry,
        space: &IterSpace,
        group_size: usize,
        suits_cpu: bool,
    ) -> Source {
        entry.computing_in(space.number, &self.limits, group_size, suits_cpu || !self.is_cpu())
    }

    /// Adds the launch of a kernel that takes just `space`, and numbers its work below `indices`.
    pub(super) fn launch(
        &mut self,
        mut source: Source,
        space: &IterSpace,
        groups: usize,
        indices: usize,
    ) {
        let arguments = space.bind(&mut source, indices);
        if groups > 0 {
            self.schedule.launch_fixed(
                source,
                true,
                groups,
                Arguments { list: arguments, real: space.real() },
            );
        }
    }
}

/// Defines each name as its value.
pub(super) fn define<const N: usize>(source: &mut Source, constants: [(&'static str, usize); N]) {
    constants.into_iter().for_each(|(name, value)| source.define("", name, value as i64));
}
