//! Where a call runs, and the way of its arrays there and back.

mod inputs;
mod outputs;
mod running;

use std::cell::{Cell, RefCell};

use manymat::{DType, Queue};
pub use outputs::Report;
use pyo3::prelude::*;

use crate::allocator::allocating_from;
use crate::argument::{Argument, Source};
use crate::backlog::Size;
use crate::dlpack::{Lent, Place};
use crate::dtypes::promoted;
use crate::error::{Error, Result};
use crate::library::Library;
use crate::queues::Opened;

/// `CU_STREAM_LEGACY`, with which DLPack orders an array when no stream is named.
const LEGACY_STREAM: usize = 1;

pub struct Call<'a, 'py> {
    py: Python<'py>,
    /// The argument whose kind of array and whose device the results have.
    lead: &'a Argument<'a>,
    opened: &'static Opened,
    queue: Queue,
    /// Whether the arrays' library has streams that we cannot reach, so that work must end before the call does.
    waits: bool,
    size: Cell<Size>,
    /// Whether it `waits` and writes an argument. Ctrl-C must not leave such work running.
    must_finish: Cell<bool>,
    /// If it `waits`, the arrays and capsules that the device works on.
    arrays: RefCell<Vec<Py<PyAny>>>,
}

impl<'a, 'py> Call<'a, 'py> {
    /// NumPy's arrays and lists go with any others. Those others must be of one kind, and on one device.
    pub fn new(
        py: Python<'py>,
        arguments: impl IntoIterator<Item = &'a Argument<'a>>,
    ) -> Result<Self> {
        let numpy = Library::numpy(py)?;
        let is_numpy =
            |it: &Argument<'_>| matches!(&it.source, Source::Foreign(of, _) if of.is(numpy));
        let mut size = Size::default();
        let mut arguments = arguments.into_iter().inspect(|it| size = size.including(it.shape()));
        let mut lead = arguments.next().ok_or_else(|| Error::of_type("no argument is an array"))?;
        for argument in arguments.filter(|argument| !is_numpy(argument)) {
            if is_numpy(lead) {
                lead = argument;
            }
            argument.check_beside(py, lead)?;
        }
        let call = match &lead.source {
            Source::Resident(array) => {
                Self::on(py, lead, array.get().opened, array.get().queue.clone())
            }
            Source::Foreign(library, Lent { place: Place::Cuda(ordinal), array, .. }) => {
                let (opened, current) =
                    (Opened::cuda(py, *ordinal)?, library.stream(py, *ordinal)?);
                // SAFETY: a library keeps this thread's current stream, and the queue ends with the call.
                let mut queue = unsafe { opened.adopt(current.unwrap_or(LEGACY_STREAM)) }?;
                if current.is_some() {
                    // SAFETY: the queue is on that stream.
                    queue = unsafe {
                        allocating_from(queue, library.clone_ref(py), array.clone_ref(py))
                    };
                }
                Self { waits: current.is_none(), ..Self::on(py, lead, opened, queue) }
            }
            Source::Foreign(..) => Self::moving(py, lead, Opened::selected(py, None)?)?,
        };
        call.size.set(size);
        Ok(call)
    }

    /// A call that takes an array of the CPU to the device `opened`.
    pub fn moving(
        py: Python<'py>,
        lead: &'a Argument<'a>,
        opened: &'static Opened,
    ) -> Result<Self> {
        opened.backlog.hold_abandoned_memory();
        Ok(Self::on(py, lead, opened, opened.queue(py)?))
    }

    fn on(py: Python<'py>, lead: &'a Argument<'a>, opened: &'static Opened, queue: Queue) -> Self {
        let (size, must_finish, arrays) = Default::default();
        Self { py, lead, opened, queue, waits: false, size, must_finish, arrays }
    }

    /// The type to compute in, for arrays of `dtypes`.
    pub fn promoted(&self, dtypes: impl IntoIterator<Item = DType>) -> Result<DType> {
        match (promoted(dtypes), &self.lead.source) {
            (dtype, Source::Foreign(library, lent)) if dtype != lent.dtype => {
                library.nearest_type(self.py, dtype)
            }
            (dtype, _) => Ok(dtype),
        }
    }
}
