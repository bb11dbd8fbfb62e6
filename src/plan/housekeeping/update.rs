//! Elementwise updates such as copy, fill and axpby, which run on the operators' elementwise kernel.

use std::fmt;

use manymat_device::InstructionSet;

use super::Layouts;
use crate::plan::lifecycle::{Candidates, Family};
use crate::plan::schedule::{Schedule, Word};
use crate::plan::{Hardware, Request, ops};
use crate::problem::blas::Update as Kind;
use crate::problem::ops::{PACKET_BYTES, Place};
use crate::reference::batch;
use crate::view::Axis;
use crate::{Any, DType, Result, View, cpu};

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

    fn places(&self) -> Result<[Place; 2]> {
        let [x, y] = [0, 1].map(|operand| self.layouts.place(operand, self.within_packet[operand]));
        Ok([x?, y?])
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
        let is_conjugated = self.layouts.conjugates[0];
        ops::update_candidates(self.kind, self.places()?, is_conjugated, hardware, request)
    }

    fn host_candidates(&self, set: InstructionSet) -> Candidates<'_> {
        ops::in_tiles(set, move |schedule| {
            let (kind, places, is_conjugated) =
                (self.kind, self.places()?, self.layouts.conjugates[0]);
            schedule.on_host(move |chunk| {
                let scalars = [Word::ALPHA, Word::BETA].map(|word| word.value(chunk));
                cpu::housekeeping::update(kind, scalars, places, is_conjugated, set, chunk)
            });
            Ok(())
        })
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
