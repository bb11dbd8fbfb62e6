//! Collecting a program's launches and temporaries, and the one choice that the caller may make in it.

use std::fmt::Display;

use manymat_device::Source;

use super::launch::{Argument, Launch};
use super::space::IterSpace;
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;
pub(super) use crate::plan::search::distinct;
use crate::plan::source::Entry;
use crate::plan::{Implementation, Path, Policy, Request};
use crate::problem::ops::{Op, Problem, Stage, Workspace};
use crate::{Backend, DType, DeviceKind, Error, Limits, Precision, Result};

pub(super) struct Builder<'a> {
    pub(super) device: &'a Hardware,
    /// The device's, as teams may use them.
    pub(super) limits: Limits,
    pub(super) workspace: Workspace,
    /// For products.
    policy: Policy,
    precision: Precision,
    launches: Vec<Launch>,
    stage: usize,
    /// What the caller asks, from the start of the last stage until its first choice.
    request: Option<Request>,
    /// Whether that choice is to list all options, and not just the one that it takes.
    lists: bool,
    listed: Vec<Implementation>,
}

impl<'a> Builder<'a> {
    /// The implementation, the bytes of workspace and the launches.
    pub(super) fn lower(
        problem: &Problem,
        device: &'a Hardware,
        request: Request,
    ) -> Result<(Implementation, usize, Vec<Launch>)> {
        let mut builder = Self::new(problem, device, request, false);
        builder.add_stages(problem, request)?;
        Ok((builder.listed.remove(0), builder.workspace.bytes, builder.launches))
    }

    pub(super) fn list(
        problem: &Problem,
        device: &'a Hardware,
        request: Request,
    ) -> Result<Vec<Implementation>> {
        let mut builder = Self::new(problem, device, request, true);
        match builder.add_stages(problem, Request { index: 0, ..request }) {
            Ok(()) | Err(Error::NoImplementation { .. }) => Ok(builder.listed),
            Err(error) => Err(error),
        }
    }

    fn new(problem: &Problem, device: &'a Hardware, request: Request, lists: bool) -> Self {
        let mut limits = device.limits.clone();
        // PoCL 7 miscompiles some reductions by shuffle, and a CPU gains nothing from them.
        if device.kind == DeviceKind::Cpu {
            limits.subgroup_widths.clear();
        }
        let (workspace, Request { policy, precision, .. }) = (problem.workspace, request);
        Self {
            device,
            limits,
            workspace,
            policy,
            precision,
            launches: Vec::new(),
            stage: 0,
            request: None,
            lists,
            listed: Vec::new(),
        }
    }

    fn add_stages(&mut self, problem: &Problem, request: Request) -> Result<()> {
        if self.device.backend == Backend::Host {
            self.request = Some(request);
            return self.choose([(Path::Host, "the reference, in double precision")]).map(drop);
        }
        for (index, stage) in problem.stages.iter().enumerate() {
            self.stage = index;
            self.request = (index + 1 == problem.stages.len()).then_some(request);
            if !stage.is_empty() {
                self.add_stage(stage)?;
            }
        }
        // If there was no choice to make, there was nothing to compute, which any path can do.
        self.choose([(request.path.unwrap_or(Path::Elementwise), "nothing to do")]).map(drop)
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

    /// What the product engine is held to in the next choice.
    pub(super) fn engine_request(&self) -> Request {
        Request {
            policy: self.policy,
            path: self.request.and_then(|request| request.path),
            precision: self.precision,
            ..Request::default()
        }
    }

    /// One of `options`, which are best first: the caller's in the last stage's first choice, and
    /// otherwise the first.
    pub(super) fn choose<V: Display>(
        &mut self,
        options: impl IntoIterator<Item = (Path, V)>,
    ) -> Result<V> {
        let asked = self.request.take();
        let Request { path, index, .. } = asked.unwrap_or_default();
        let mut options =
            options.into_iter().filter(|(own, _)| path.is_none_or(|path| path == *own));
        let describe =
            |(path, option): &(Path, V)| Implementation { path: *path, tiles: option.to_string() };
        let skipped = options.by_ref().take(index).count();
        let Some(taken) = options.next() else {
            let reason = match path.filter(|_| skipped == 0) {
                Some(path) => format!("the {path} path cannot run this problem on {}", self.device),
                None => format!("entry {index} was asked for, but the list has {skipped}"),
            };
            return Err(Error::NoImplementation { reason });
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

    /// `wanted`, a power of two, or as near as the device allows.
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
        self.launch_with(source, groups, arguments, space.real());
    }

    pub(super) fn launch_with(
        &mut self,
        source: Source,
        groups: usize,
        arguments: Vec<Argument>,
        real: DType,
    ) {
        if groups > 0 {
            self.launches.push(Launch { source, groups, arguments, real, stage: self.stage });
        }
    }
}

/// Defines each name as its value.
pub(super) fn define<const N: usize>(source: &mut Source, constants: [(&'static str, usize); N]) {
    constants.into_iter().for_each(|(name, value)| source.define("", name, value as i64));
}
