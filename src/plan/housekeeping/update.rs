//! Elementwise updates such as copy, fill and axpby, which run on the operators' elementwise kernel.

use std::fmt;

use super::Layouts;
use crate::plan::lifecycle::{Candidates, Family};
use crate::plan::schedule::{Schedule, Word};
use crate::plan::{Hardware, Request, ops};
use crate::problem::blas::Update as Kind;
use crate::problem::call::Slot;
use crate::problem::ops::{PACKET_BYTES, Place};
use crate::reference::batch;
use crate::view::Axis;
use crate::{Any, DType, Layout, Result, View};

/// A call has X and Y, and the scalars α and β. An update without an input is given Y as X too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Update {
    kind: Kind,
    layouts: Layouts<2>,
    /// The position of each operand's first element within a packet. The call has the rest of the offset.
    pub(crate) within_packet: [usize; 2],
}

impl Update {
    pub(crate) fn new(kind: Kind, views: [&View<'_, Any>; 2], batch: &[Axis<2>]) -> Self {
        let within_packet = views.map(|view| view.offset() % (PACKET_BYTES / view.dtype().size()));
        Self { kind, layouts: Layouts::new(views, batch), within_packet }
    }

    fn place(&self, operand: usize) -> Result<Place> {
        let layout = Layout::from_leaves(self.layouts.axes_of(operand).into_iter().rev())?;
        let (dtype, offset) = (self.layouts.dtypes[operand], self.within_packet[operand]);
        Ok(Place { memory: Slot::Operand(operand), dtype, offset, layout })
    }
}

impl Family for Update {
    fn dtype(&self) -> DType {
        self.layouts.dtypes[1]
    }

    fn candidates<'a>(
        &'a self,
        hardware: &'a Hardware,
        request: Request,
    ) -> Result<Candidates<'a>> {
        let places = [self.place(0)?, self.place(1)?];
        ops::update_candidates(self.kind, places, self.layouts.conjugates[0], hardware, request)
    }

    fn lower_to_reference(&self, schedule: &mut Schedule) {
        let Self { kind, layouts, within_packet } = self.clone();
        schedule.on_host(move |chunk| {
            let operands = [0, 1].map(|operand| {
                let mut matrices = layouts.on_host(&chunk.call, operand);
                matrices.offset += within_packet[operand];
                matrices
            });
            batch::update(kind, [Word::ALPHA, Word::BETA].map(|word| word.value(chunk)), &operands)
        });
    }

    fn key(&self, _: Request) -> String {
        format!("{self}, from {:?}{}", self.within_packet, self.layouts.key())
    }
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {} {:?}", self.kind, self.dtype(), self.layouts.shape())
    }
}
