//! Two kernels that serve the library itself. Each has one work-item for each element.

use std::fmt;

use manymat_device::{Arg, Source};

use crate::plan::lifecycle::{Candidate, Candidates, Family};
use crate::plan::schedule::Schedule;
use crate::plan::source::Entry;
use crate::plan::{Hardware, Implementation, Path, Request};
use crate::problem::call::Slot;
use crate::{DType, Error, Result};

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
    pub(super) fn source(self, hardware: &Hardware) -> Source {
        let (limits, group_size) =
            (&hardware.limits, GROUP_SIZE.min(hardware.limits.max_group_size));
        match self {
            Self::AnyFailure => ANY_FAILURE.computing_in(DType::I32, limits, group_size, false),
            Self::CopyListed { dtype, .. } => {
                let mut source = COPY_LISTED.computing_in(dtype, limits, group_size, true);
                source.define("", "ELEMENT_BYTES", dtype.size() as i64);
                source
            }
        }
    }

    fn lower(self, hardware: &Hardware, schedule: &mut Schedule) {
        let source = self.source(hardware);
        let group_size = source.group_size;
        schedule.launch(source, false, move |chunk, launcher| {
            let (operands, count) = (chunk.call.operands, chunk.call.count());
            let (task, elements) = match self {
                Self::AnyFailure => (vec![count], count),
                Self::CopyListed { shape: [rows, cols], leading, scatters, .. } => (
                    vec![operands[0].offset, count, rows, cols, leading, scatters.into()],
                    count * rows * cols,
                ),
            };
            let task = Vec::from_iter(task.into_iter().map(|word| word as i64));
            let [first, second] = [0, 1]
                .map(|index| chunk.argument(Slot::Operand(index), operands[index].is_written));
            launcher.launch(
                elements.div_ceil(group_size),
                &[Arg::Value(bytemuck::cast_slice(&task)), first, second],
            )
        });
    }
}

impl Family for Utility {
    fn dtype(&self) -> DType {
        if let Self::CopyListed { dtype, .. } = self { *dtype } else { DType::I32 }
    }

    fn candidates<'a>(&'a self, hardware: &'a Hardware, _: Request) -> Result<Candidates<'a>> {
        let lower = |schedule: &mut Schedule| {
            self.lower(hardware, schedule);
            Ok(())
        };
        Ok(Candidate::new(
            Implementation::new(Path::Elementwise, "a work-item to each element"),
            lower,
        )
        .alone())
    }

    fn lower_for_host(&self, schedule: &mut Schedule) {
        let utility = *self;
        schedule.on_host(move |chunk| {
            let ([infos, flag], Self::AnyFailure) = (chunk.call.operands, utility) else {
                return Err(Error::NoImplementation {
                    reason: "only CUDA memory has addresses".into(),
                });
            };
            let has_failed = infos.memory.read_on_host(|bytes| bytes.iter().any(|&byte| byte != 0))
                == Some(true);
            flag.memory
                .write_on_host(|bytes| bytes.copy_from_slice(&i32::from(has_failed).to_ne_bytes()));
            Ok(())
        });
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
