//! A product described ahead, and its plan.

use std::sync::Arc;

use super::checked::Checked;
use super::rehearsal::Outline;
use crate::blas::plan::{Plan, Planned};
use crate::plan::Hardware;
use crate::plan::Request;
use crate::plan::blas::{Prepared, Product};
use crate::problem::blas::Level3;
use crate::tuning::{Choice, Note};
use crate::{Any, Device, Implementation, Queue, Result, View, c64};

/// A routine, the layout of its operands or why they do not fit, and what is asked of the planner.
#[derive(Clone, Debug)]
pub(super) struct Description {
    pub(super) routine: Level3,
    pub(super) outlines: [Outline; 3],
    product: Result<Product>,
    pub(super) request: Request,
}

impl Description {
    pub(super) fn new(routine: Level3, views: &[View<'_, Any>; 3]) -> Self {
        let product = Checked::new(routine, views).map(|checked| checked.product_for_plan());
        let outlines = views.each_ref().map(Outline::of);
        Self { routine, outlines, product, request: Request::default() }
    }

    pub(super) fn product_on(&self, device: &Device) -> Result<Product> {
        let product = self.product.clone()?;
        device.check_supports(product.input_type())?;
        Ok(product)
    }

    pub(super) fn implementations(&self, queue: &Queue) -> Result<Vec<Implementation>> {
        self.product_on(queue.device())?.implementations(queue.device(), queue.asking(self.request))
    }

    pub(super) fn plan<D>(&self, queue: &Queue) -> Result<Plan<D>> {
        let (device, routine, request) = (queue.device(), self.routine, queue.asking(self.request));
        let product = self.product_on(device)?;
        let Choice { prepared, note } = match request != request.unforced() {
            true => Choice { prepared: product.prepare(device, request)?, note: None },
            false => Arc::unwrap_or_clone(device.winners.choose(&product, device, request)?),
        };
        let bytes = prepared.workspace_bytes;
        let planned = PlannedProduct { routine, product, request, prepared, note };
        Plan::new(queue, Planned::Product(planned.into()), bytes)
    }
}

pub(in crate::blas) struct PlannedProduct {
    routine: Level3,
    product: Product,
    request: Request,
    prepared: Arc<Prepared>,
    note: Option<Note>,
}

impl PlannedProduct {
    pub(in crate::blas) fn implementation(&self) -> &Implementation {
        &self.prepared.implementation
    }

    pub(in crate::blas) fn explain(&self, device: &Hardware) -> String {
        let text = match self.note {
            Some(Note::Tuned(_)) => self.product.heading(device, self.implementation()),
            _ => self.product.explain(device, self.request, self.implementation()),
        };
        self.note.iter().fold(text, |text, note| format!("{text}\n  {note}"))
    }
}

impl<D> Plan<D> {
    pub(super) fn run_product(
        &self,
        queue: &Queue,
        scalars: [c64; 2],
        views: &[View<'_, Any>; 3],
    ) -> Result<()> {
        let Planned::Product(planned) = self.planned_on(queue)? else {
            unreachable!("only the descriptions of products run this")
        };
        let PlannedProduct { routine, product, prepared, .. } = &**planned;
        let given = Checked::new(*routine, views)?;
        product.check_runs(given.product, given.call.count, routine.operand_names())?;
        let Some(scalars) = given.check(queue, scalars)? else { return Ok(()) };
        self.workspace.with(|workspace| given.run(queue, product, prepared, scalars, workspace))
    }
}
