//! Our implementations of each workload.

use anyhow::{Result, ensure};
use manymat::fused::{self, Builder, Program};
use manymat::group::{Arg, Routine, Routines};
use manymat::lapack::Status;
use manymat::ragged::{self, Shapes};
use manymat::{DeviceKind, Field, Float, Order, Path, Queue, c64};

use super::samples::{NOISE, Operand, Sample};
use super::{Operands, Workload};
use crate::bench::for_field;

/// No workload has more implementations than this.
pub const MAX_COUNT: usize = 16;
const MAX_TEAM_SIZE: usize = 256;

const GEMM_KERNEL: &str = "
MM_KERNEL product(MM_VIEW(a), MM_VIEW(b), MM_VIEW(c), MM_LAUNCH) {
    MM_BEGIN(team);
    gemm(team, mm_from_real(1), MM_MATRIX(team, a), MM_MATRIX(team, b), mm_from_real(0), MM_MATRIX(team, c));
}";

type Call = dyn FnMut(&Queue, &mut Operands<'_>) -> Result<()>;

pub struct Runnable {
    pub path: String,
    pub text: String,
    pub call: Box<Call>,
}

/// Implementation `index`, where the default is the first, or `None` if there are not so many.
pub fn nth(
    queue: &Queue,
    operands: &mut Operands<'_>,
    path: Option<Path>,
    index: usize,
) -> Result<Option<Runnable>> {
    let (workload, sample) = (operands.cell.workload, &operands.cell.sample);
    let is_fused = matches!(workload, Workload::Kalman | Workload::Galerkin);
    ensure!(is_fused || path.is_none(), "it has no paths to choose from");
    let dtype = operands.cell.dtype;
    match workload {
        Workload::Kalman | Workload::Galerkin => {
            for_field!(dtype, fused_program(queue, operands, path, index))
        }
        Workload::GroupGemm => {
            for_field!(dtype, group_kernel(queue, sample.operands[0].shape(0)[0], index))
        }
        _ => (index == 0).then(|| ragged_call(operands)).transpose(),
    }
}

fn kalman<T: Field + Float>(sample: &Sample) -> manymat::Result<Program<T>> {
    let (builder, [measured, state]) = (Builder::new(), sample.operands[1].shape(0));
    let (f, h) = (builder.shared("f", [state, state]), builder.shared("h", [measured, state]));
    let (z, x) = (builder.input("z", [measured, 1]), f * builder.state("x", [state, 1]));
    let p = f * builder.state("p", [state, state]) * f.adjoint() + NOISE * builder.identity(state);
    let hp = h * p;
    let innovation = hp * h.adjoint() + NOISE * builder.identity(measured);
    let (gain, is_measured) = (innovation.cholesky().solve(hp).adjoint(), (z.t() * z).is_finite());
    builder.update("x", is_measured.select(x + gain * (z - h * x), x));
    builder.update("p", is_measured.select(p - gain * hp, p));
    builder.build()
}

fn galerkin<T: Field + Float>(sample: &Sample) -> manymat::Result<Program<T>> {
    let (builder, operands) = (Builder::new(), &sample.operands);
    let shared = |it: &Operand| builder.shared(it.name, it.shape(0));
    let input = |it: &Operand| builder.input(it.name, it.shape(0));
    let q = input(&operands[6]);
    let [x, y, z] = [0, 1, 2].map(|axis| shared(&operands[axis]) * q * input(&operands[3 + axis]));
    builder.output("sum", x + y + z);
    builder.build()
}

fn named<'a, T: Float>(operands: &'a mut Operands<'_>) -> Result<fused::Operands<'a, T>> {
    let mut names = operands.cell.sample.operands.iter().map(|operand| operand.name);
    let ((read, written), mut all) = (operands.views()?, fused::Operands::new());
    for (view, name) in read.into_iter().zip(&mut names) {
        all = all.input(name, view.typed()?);
    }
    for (view, name) in written.into_iter().zip(names) {
        all = all.output(name, view.typed()?);
    }
    Ok(all)
}

fn fused_program<T: Field + Float>(
    queue: &Queue,
    operands: &mut Operands<'_>,
    path: Option<Path>,
    index: usize,
) -> Result<Option<Runnable>> {
    let program = if operands.cell.workload == Workload::Kalman { kalman::<T> } else { galerkin };
    let description = program(&operands.cell.sample)?.describe(&named(operands)?);
    let description = path.into_iter().fold(description, fused::Description::path);
    if index >= description.implementations(queue)?.len().max(1) {
        return Ok(None);
    }
    let plan = description.implementation(index).plan(queue)?;
    let mut status = Status::new(queue, operands.count())?;
    Ok(Some(Runnable {
        path: plan.path().to_string(),
        text: plan.implementation().to_string(),
        call: Box::new(move |queue, all| Ok(plan.run(queue, &mut named(all)?, &mut status)?)),
    }))
}

/// The implementations after the default force each team size in turn, from the largest.
fn group_kernel<T: Field + Float>(
    queue: &Queue,
    n: usize,
    index: usize,
) -> Result<Option<Runnable>> {
    let routines = Routines::<T>::new().with("gemm", Routine::gemm(n, n, n));
    let has_teams = queue.device().info().kind != DeviceKind::Cpu;
    let module = match index.checked_sub(1).map(|halvings| MAX_TEAM_SIZE >> halvings) {
        None => routines.module(queue)?,
        Some(size) if size > 0 && has_teams => routines.team_size(size).module(queue)?,
        Some(_) => return Ok(None),
    };
    let kernel = module.compile("product", GEMM_KERNEL)?;
    let call = move |queue: &Queue, operands: &mut Operands<'_>| {
        let (count, (read, written)) = (operands.count(), operands.views()?);
        let args = read.into_iter().map(Arg::view).chain(written.into_iter().map(Arg::view_mut));
        // SAFETY: the kernel takes three views of n×n, and writes only the third.
        Ok(unsafe { kernel.launch(queue, count, &Vec::from_iter(args)) }?)
    };
    let text = format!("teams of {} in groups of {}", module.team_size(), module.group_size());
    Ok(Some(Runnable { path: "group".into(), text, call: Box::new(call) }))
}

fn ragged_call(operands: &Operands<'_>) -> Result<Runnable> {
    let shapes_of = |operand: &Operand| {
        let items = (0..operand.before.len()).cycle().take(operands.count());
        Shapes::packed(items.map(|item| operand.shape(item)), Order::ColMajor)
    };
    let shapes: Vec<_> =
        operands.cell.sample.operands.iter().map(shapes_of).collect::<Result<_, _>>()?;
    let call = move |queue: &Queue, operands: &mut Operands<'_>| {
        let (read, [written]) = operands.buffers.split_at_mut(shapes.len() - 1) else {
            unreachable!("each operand has a buffer");
        };
        let written = ragged::ViewMut::from_parts(written, &shapes[read.len()])?;
        let factor = |slot: usize| ragged::View::from_parts(&read[slot], &shapes[slot]);
        match read {
            [] => drop(ragged::invert(queue, written)?),
            _ => ragged::gemm(queue, c64::ONE, factor(0)?, factor(1)?, c64::ZERO, written)?,
        }
        Ok(())
    };
    let text = "a kernel for each class of size".into();
    Ok(Runnable { path: "ragged".into(), text, call: Box::new(call) })
}
