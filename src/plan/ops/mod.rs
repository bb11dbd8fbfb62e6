//! Planning operators. Each stage of a problem is lowered to a few launches, with its temporaries in the workspace.

mod attention;
mod builder;
mod chain;
mod indexed;
mod map;
mod map_numbers;
mod matmul;
mod norm;
mod reduce;
mod rows;
mod scatter;
mod sort;
mod space;
mod sparse;
#[cfg(test)]
mod tests;

use std::fmt;

use itertools::Itertools;
use manymat_device::InstructionSet;
pub(super) use map_numbers::update_candidates;

use self::builder::Builder;
use super::lifecycle::{Candidate, Candidates, Family};
use super::schedule::Schedule;
use super::{Hardware, Implementation, Path, Request};
use crate::problem::ops::{Problem, Stage};
use crate::{DType, Result, cpu, reference};

/// The host's only candidate for an operator or a housekeeping routine.
pub(super) fn in_tiles<'a>(
    set: InstructionSet,
    lower: impl FnOnce(&mut Schedule) -> Result<()> + 'a,
) -> Candidates<'a> {
    let tiles = format!("{set}, on tiles that stay in cache");
    Candidate::new(Implementation::new(Path::Host, tiles), lower).alone()
}

impl Family for Problem {
    fn dtype(&self) -> DType {
        self.stages.last().map_or(DType::F32, |stage| stage.outputs[0].dtype)
    }

    fn candidates<'a>(
        &'a self,
        hardware: &'a Hardware,
        request: Request,
    ) -> Result<Candidates<'a>> {
        Builder::candidates(hardware, request, |builder, request| builder.add_stages(self, request))
    }

    fn host_candidates(&self, set: InstructionSet) -> Candidates<'_> {
        let lower = move |schedule: &mut Schedule| {
            let problem = self.clone();
            schedule.workspace.fixed_bytes = cpu::ops::workspace_bytes(self)?;
            schedule.on_host(move |chunk| cpu::ops::run(&problem, set, chunk));
            Ok(())
        };
        in_tiles(set, lower)
    }

    fn lower_to_reference(&self, schedule: &mut Schedule) {
        let problem = self.clone();
        schedule.workspace.fixed_bytes = problem.workspace.bytes;
        schedule.on_host(move |chunk| reference::ops::run(&problem, chunk));
    }

    fn key(&self, request: Request) -> String {
        let stage = |stage: &Stage| {
            let tensors = stage.operands.iter().chain(&stage.outputs);
            let mut tensors =
                tensors.map(|it| format!("{} {} from {}", it.dtype, it.layout, it.offset));
            let options = format!("{:?} {:?} {:?}", stage.op, stage.post, request.precision);
            let options = manymat_device::digest(&options);
            format!("{}, options {options}; {}", stage.op.name(), tensors.join("; "))
        };
        format!("operator {}", self.stages.iter().map(stage).join(", then "))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stages = self.stages.iter().format_with(", then ", |stage, write| {
            let (name, result) = (stage.op.name(), stage.outputs[0]);
            write(&format_args!("{name} to {} {:?}", result.dtype, result.shape()))
        });
        stages.fmt(f)
    }
}
