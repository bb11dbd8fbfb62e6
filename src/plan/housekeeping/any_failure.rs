//! A kernel that serves the library itself. It has one work-item for each element.

use std::fmt;

use manymat_device::InstructionSet;

use crate::plan::lifecycle::{Candidate, Candidates, Family};
use crate::plan::schedule::{Argument, Arguments, Schedule, Word};
use crate::plan::source::Entry;
use crate::plan::{Hardware, Implementation, Path, Request, ops};
use crate::problem::call::Slot;
use crate::{DType, Result, cpu};

static ENTRY: Entry = Entry::new("any_failure", "lapack/any_failure.cl");
const GROUP_SIZE: usize = 256;

/// Sets the second operand to one if any item of the first, which is a status, is not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AnyFailure;

fn lower(Hardware { limits, .. }: &Hardware, schedule: &mut Schedule) -> Result<()> {
    let ([status, flag], group_size) =
        ([0, 1].map(Slot::Operand), GROUP_SIZE.min(limits.max_group_size));
    let source = ENTRY.computing_in(DType::I32, limits, group_size, false);
    let list =
        vec![Argument::Words(vec![Word::Count]), Argument::Read(status), Argument::Write(flag)];
    let arguments = Arguments { list, real: DType::F32 };
    schedule.launch(source, false, move |chunk, launcher| {
        arguments.launch(chunk, launcher, chunk.call.count().div_ceil(group_size), &[])
    });
    Ok(())
}

fn lower_for_host(set: InstructionSet, schedule: &mut Schedule) {
    schedule.on_host(move |chunk| cpu::housekeeping::find_any_failure(set, chunk));
}

impl Family for AnyFailure {
    fn dtype(&self) -> DType {
        DType::I32
    }

    fn candidates<'a>(&'a self, hardware: &'a Hardware, _: Request) -> Result<Candidates<'a>> {
        let only = Implementation::new(Path::Elementwise, "a work-item to each element");
        Ok(Candidate::new(only, |schedule| lower(hardware, schedule)).alone())
    }

    fn host_candidates(&self, set: InstructionSet) -> Candidates<'_> {
        ops::in_tiles(set, move |schedule| {
            lower_for_host(set, schedule);
            Ok(())
        })
    }

    /// It does no arithmetic, so the reference device runs the host's code.
    fn lower_to_reference(&self, schedule: &mut Schedule) {
        lower_for_host(InstructionSet::Portable, schedule);
    }
}

impl fmt::Display for AnyFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the search of a status for a failure")
    }
}
