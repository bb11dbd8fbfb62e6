//! Two kernels that serve the library itself. Each has one work-item for each element.

use std::fmt;

use manymat_device::InstructionSet;

use crate::plan::lifecycle::{Candidate, Candidates, Family};
use crate::plan::schedule::{Argument, Arguments, Schedule, Word};
use crate::plan::source::Entry;
use crate::plan::{Hardware, Implementation, Path, Request, ops};
use crate::problem::call::Slot;
use crate::{DType, Error, Result, cpu};

static ANY_FAILURE: Entry = Entry::new("any_failure", "lapack/any_failure.cl");
static COPY_LISTED: Entry = Entry::new("copy_listed", "blas/listed.cl");
const GROUP_SIZE: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Utility {
    /// Sets the second operand to one if any item of the first, which is a status, is not zero.
    AnyFailure,
    /// Copies between the matrices at the addresses in the first operand and the batch in the second. All are
    /// column-major, and the columns of those at the addresses are `leading` elements apart.
    CopyListed { dtype: DType, shape: [usize; 2], leading: usize, scatters: bool },
}

impl Utility {
    fn lower(self, Hardware { limits, .. }: &Hardware, schedule: &mut Schedule) -> Result<()> {
        let ([first, second], group_size) =
            ([0, 1].map(Slot::Operand), GROUP_SIZE.min(limits.max_group_size));
        let (source, task, target, item_len) = match self {
            Self::AnyFailure => {
                let source = ANY_FAILURE.computing_in(DType::I32, limits, group_size, false);
                (source, vec![Word::Count], Argument::Write(second), 1)
            }
            Self::CopyListed { dtype, shape: [rows, cols], leading, scatters } => {
                let mut source = COPY_LISTED.computing_in(dtype, limits, group_size, true);
                source.define("", "ELEMENT_BYTES", dtype.size() as i64);
                let sizes = [rows, cols, leading, scatters.into()].map(|it| Word::Fixed(it as i64));
                let task = [&[Word::Offset(first, 0), Word::Count][..], &sizes].concat();
                let batch = if scatters { Argument::Read(second) } else { Argument::Write(second) };
                (source, task, batch, rows * cols)
            }
        };
        let list = vec![Argument::Words(task), Argument::Read(first), target];
        let arguments = Arguments { list, real: DType::F32 };
        schedule.launch(source, false, move |chunk, launcher| {
            let groups = (chunk.call.count() * item_len).div_ceil(group_size);
            arguments.launch(chunk, launcher, groups, &[])
        });
        Ok(())
    }

    fn lower_for_host(self, set: InstructionSet, schedule: &mut Schedule) {
        schedule.on_host(move |chunk| match self {
            Self::AnyFailure => cpu::housekeeping::find_any_failure(set, chunk),
            Self::CopyListed { .. } => {
                Err(Error::NoImplementation { reason: "only CUDA memory has addresses".into() })
            }
        });
    }
}

impl Family for Utility {
    fn dtype(&self) -> DType {
        if let Self::CopyListed { dtype, .. } = self { *dtype } else { DType::I32 }
    }

    fn candidates<'a>(&'a self, hardware: &'a Hardware, _: Request) -> Result<Candidates<'a>> {
        let only = Implementation::new(Path::Elementwise, "a work-item to each element");
        Ok(Candidate::new(only, |schedule| self.lower(hardware, schedule)).alone())
    }

    fn host_candidates(&self, set: InstructionSet) -> Candidates<'_> {
        ops::in_tiles(set, move |schedule| {
            self.lower_for_host(set, schedule);
            Ok(())
        })
    }

    /// Neither utility does any arithmetic, so the reference device runs the host's code.
    fn lower_to_reference(&self, schedule: &mut Schedule) {
        self.lower_for_host(InstructionSet::Portable, schedule);
    }
}

impl fmt::Display for Utility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AnyFailure => f.write_str("the search of a status for a failure"),
            Self::CopyListed { dtype, shape: [rows, cols], .. } => {
                write!(f, "a copy of {rows}×{cols} {dtype} matrices at listed addresses")
            }
        }
    }
}
