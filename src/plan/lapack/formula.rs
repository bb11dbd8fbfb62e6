//! A solver that is a formula has the candidates of its fused program, each as one nested schedule.

use std::sync::Arc;

use super::problem::{Problem, STATUS};
use crate::plan::lifecycle::{Candidate, Candidates, Family};
use crate::plan::schedule::{Nested, Schedule, Word};
use crate::plan::{Hardware, Request, fused};
use crate::problem::call::{Operand, Slot};
use crate::problem::formula::Formula;
use crate::problem::fused::Form;
use crate::problem::lapack::Solver;
use crate::{DType, Result};

/// A formula's program, and where its operands are.
pub(super) struct Program {
    problem: Arc<fused::Problem>,
    /// In the program's order. One that is not an operand of the call is unused, and has no slot yet.
    operands: Vec<Operand<Option<Slot>>>,
    usual_count: usize,
}

impl Program {
    pub(super) fn new(formula: Formula, outer: &Problem) -> Result<Self> {
        let [a, b] = outer.shapes();
        let roles = Solver::Formula(formula).roles(a, b);
        let graph = crate::fused::formulas::graph_of(formula, outer.dtype, roles)?;
        let place = |declared: &crate::problem::fused::Operand| {
            let slot =
                roles.iter().position(|role| role.is_some_and(|role| role.name == declared.name));
            let form = slot
                .and_then(|slot| outer.forms[slot])
                .unwrap_or(super::Form::dense(outer.dtype, [1, 1]));
            let operand = Operand::new("operand", slot.map(Slot::Operand), form.dtype)
                .with_strides([form.item_stride])
                .written_if(declared.role.is_written());
            (
                operand,
                Form::of(
                    &Operand { offset: form.alignment, ..operand },
                    &form.axes,
                    form.conjugate,
                ),
            )
        };
        let (mut operands, forms): (Vec<_>, Vec<_>) = graph.operands.iter().map(place).unzip();
        let status = Operand::new("status", Some(Slot::Operand(STATUS)), DType::I32);
        operands.push(status.with_strides([outer.status_stride]).written_if(true));
        let count = outer.usual_count;
        Ok(Self {
            problem: fused::Problem::new(graph, forms, count).into(),
            operands,
            usual_count: count,
        })
    }

    pub(super) fn candidates<'a>(
        self,
        hardware: &Hardware,
        request: Request,
    ) -> Result<Candidates<'a>> {
        let request = Request { index: 0, ..request };
        let allowed = (&*self.problem as &dyn Family).allowed(hardware, request)?;
        let implementations = Vec::from_iter(allowed.map(|candidate| candidate.implementation));
        let program = Arc::new(self);
        Ok(Box::new(implementations.into_iter().enumerate().map(move |(index, implementation)| {
            let program = program.clone();
            Candidate::new(implementation, move |schedule| {
                program.nest(schedule, Request { index, ..request });
                Ok(())
            })
        })))
    }

    fn nest(&self, schedule: &mut Schedule, request: Request) {
        let problem = self.problem.clone();
        let placed = |operand: &Operand<Option<Slot>>| {
            operand
                .in_memory(operand.memory.unwrap_or_else(|| schedule.temporary(operand.dtype, 1)))
        };
        let operands = self.operands.iter().map(placed).collect();
        schedule.nest(Nested {
            lower: Box::new(move |hardware| {
                (&*problem as &dyn Family).choose(hardware, request)?.schedule()
            }),
            operands,
            scalars: vec![Word::Constant(1.0), Word::ALPHA],
            usual_count: self.usual_count,
        });
    }
}
