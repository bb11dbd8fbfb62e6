//! From a fused program and the layout of its operands to one kernel, if there is room for that.

mod allocation;
mod choose;
mod cost;
mod map;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

use bytemuck::cast_slice;
use manymat_device::{Arg, Buffer, Kernel};
pub(crate) use map::Mapper;

use self::choose::Fusion;
use super::fit::fitted;
use super::schedule::launch;
use super::source::scalar_bytes;
use super::{Implementation, Path, Request};
use crate::plan::Hardware;
use crate::problem::fused::{Graph, Node, Operation};
use crate::{Any, Backend, DType, Device, Error, Queue, Result, View, c64};

/// Every step is inlined into the kernel, and compilers take more than linear time in its length.
const MAX_KERNEL_STEPS: usize = 128;
/// A product's micro-tile is unrolled, which makes it the slowest step to compile.
const MAX_KERNEL_PRODUCTS: usize = 64;

/// What a kernel fixes of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    strides: [isize; 2],
    is_conjugated: bool,
    is_interleaved: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Problem {
    pub(crate) graph: Arc<Graph>,
    forms: Vec<Form>,
}

/// The operands and scalars of one run, in the graph's order.
pub(crate) struct Call<'a> {
    pub(crate) count: usize,
    pub(crate) views: Vec<View<'a, Any>>,
    pub(crate) item_strides: Vec<isize>,
    pub(crate) scalars: Vec<c64>,
}

#[derive(Clone, Debug)]
enum Way {
    Host,
    Kernel(Fusion),
    /// With the reason.
    Separate(String),
}

pub(crate) enum Compiled {
    Host,
    Kernel(Fused),
    Separate(Mapper),
}

pub(crate) struct Fused {
    kernel: Kernel,
    teams: usize,
}

pub(crate) struct Prepared {
    pub(crate) implementation: Implementation,
    pub(crate) compiled: Compiled,
}

impl Way {
    fn describe(&self) -> Implementation {
        let (path, tiles) = match self {
            Self::Host => (Path::Host, "the reference, in double precision on all cores".into()),
            Self::Kernel(fusion) => (fusion.path(), fusion.to_string()),
            Self::Separate(reason) => (Path::Composed, format!("separate routines{reason}")),
        };
        Implementation { path, tiles }
    }
}

impl Problem {
    pub(crate) fn new(graph: &Arc<Graph>, call: &Call<'_>) -> Self {
        let form = |(view, &item_stride): (&View<'_, Any>, &isize)| {
            let axes = view.matrix_axes();
            let strides = axes.map(|axis| if axis.len > 1 { axis.stride() } else { 0 });
            let is_farther = |stride: &isize| stride.abs() > item_stride.abs() || *stride == 0;
            let is_interleaved = item_stride != 0 && strides.iter().all(is_farther);
            Form { strides, is_conjugated: view.is_conjugated(), is_interleaved }
        };
        Self {
            graph: graph.clone(),
            forms: call.views.iter().zip(&call.item_strides).map(form).collect(),
        }
    }

    /// Refuses operands that a kernel for this problem would misread. Interleaving changes only its speed.
    pub(crate) fn admit(&self, given: &Self) -> Result<()> {
        let mut forms = self.forms.iter().zip(&given.forms).zip(&self.graph.operands);
        let outline = |form: &Form| (form.strides, form.is_conjugated);
        match forms.find(|((own, given), _)| outline(own) != outline(given)) {
            None => Ok(()),
            Some((_, operand)) => Err(Error::PlanMismatch {
                difference: format!(
                    "`{}` has other strides or is conjugated otherwise",
                    operand.name
                ),
            }),
        }
    }

    fn compiles_quickly(&self) -> bool {
        let is_product =
            |node: &&Node| matches!(node.operation, Operation::Product { .. } | Operation::Gram(_));
        self.graph.steps() <= MAX_KERNEL_STEPS
            && self.graph.nodes.iter().filter(is_product).count() <= MAX_KERNEL_PRODUCTS
    }

    fn ways(&self, device: &Hardware, path: Option<Path>) -> Vec<Way> {
        // The caller can insist on one kernel, however long that takes to compile.
        let insists = matches!(path, Some(Path::Item | Path::Packed));
        let fusions = if insists || self.compiles_quickly() {
            choose::fusions(self, device)
        } else {
            Err(format!(
                "a kernel of more than {MAX_KERNEL_STEPS} steps or {MAX_KERNEL_PRODUCTS} products is slow to compile"
            ))
        };
        let mut ways = match fusions {
            _ if device.backend == Backend::Host => vec![Way::Host],
            Ok(all) => {
                all.into_iter().map(Way::Kernel).chain([Way::Separate(String::new())]).collect()
            }
            Err(reason) => vec![Way::Separate(format!(", since {reason}"))],
        };
        ways.retain(|way| path.is_none_or(|path| path == way.describe().path));
        ways
    }

    /// Those that `request`'s path allows, best first.
    pub(crate) fn implementations(
        &self,
        device: &Hardware,
        request: Request,
    ) -> Vec<Implementation> {
        self.ways(device, request.path).iter().map(Way::describe).collect()
    }

    /// The implementation that `request` picks, from the device's cache if it is there.
    pub(crate) fn prepare(&self, device: &Device, request: Request) -> Result<Arc<Prepared>> {
        let compile = |info: &Hardware| {
            let way = request.pick(self.ways(info, request.path), info)?;
            let compiled = match way {
                Way::Host => Compiled::Host,
                Way::Separate(_) => Compiled::Separate(Mapper::new(device, self.graph.dtype)?),
                Way::Kernel(fusion) => {
                    let kernel = device.raw.kernel(&write::source(self, fusion, info))?;
                    Compiled::Kernel(Fused { kernel, teams: fusion.group_shape.teams })
                }
            };
            Ok(Arc::new(Prepared { implementation: way.describe(), compiled }))
        };
        let spills = |prepared: &Arc<Prepared>| matches!(&prepared.compiled, Compiled::Kernel(fused) if fused.kernel.spills());
        let key = (self.clone(), request);
        device.plans.fused.get_or_make(&key, || fitted(device.hardware(), request, compile, spills))
    }
}

impl Fused {
    pub(crate) fn launch(
        &self,
        queue: &Queue,
        graph: &Graph,
        call: &Call<'_>,
        status: &Buffer,
    ) -> Result<()> {
        let groups = call.count.div_ceil(self.teams);
        // `Arguments` of `fused/steps.h`.
        let places = call.views.iter().map(View::offset).zip(call.item_strides.iter().copied());
        let items =
            places.chain([(0, 1)]).flat_map(|(offset, stride)| [offset as i64, 0, stride as i64]);
        let words: Vec<_> = [call.count as i64, groups as i64].into_iter().chain(items).collect();
        let pair = if graph.dtype.real() == DType::F64 { DType::C64 } else { DType::C32 };
        let scalars = if call.scalars.is_empty() { &[c64::ZERO][..] } else { &call.scalars };
        let mut arguments = cast_slice(&words).to_vec();
        arguments.extend(scalars.iter().flat_map(|&scalar| scalar_bytes(pair, scalar)));

        let memory = graph.operands.iter().zip(&call.views).map(|(operand, view)| {
            (if operand.role.is_written() { Arg::Write } else { Arg::Read })(view.memory())
        });
        let args: Vec<_> = [Arg::Value(&arguments)]
            .into_iter()
            .chain(memory)
            .chain([Arg::Write(status)])
            .collect();
        launch(queue, &self.kernel, groups, &args)
    }
}
