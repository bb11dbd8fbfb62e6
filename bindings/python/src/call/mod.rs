//! Chooses where a call runs, and makes its arrays available to that device.

mod inputs;
mod outputs;
mod running;

use std::cell::{Cell, RefCell};

use manymat::{Backend, DType, Queue};
pub use outputs::Report;
use pyo3::prelude::*;

use crate::allocator::allocating_from;
use crate::argument::{Argument, Source};
use crate::backlog::Size;
use crate::dlpack::{Exported, Location};
use crate::dtypes::promoted;
use crate::error::{Error, Result};
use crate::library::Library;
use crate::options;
use crate::queues::DeviceContext;

/// `CU_STREAM_LEGACY`. If no stream is named, a DLPack producer makes its array ready for this one.
const LEGACY_STREAM: usize = 1;

pub struct Call<'a, 'py> {
    py: Python<'py>,
    /// The argument that determines the array type and the device of the results.
    primary: &'a Argument<'a>,
    context: &'static DeviceContext,
    queue: Queue,
    /// Whether the work must finish before the call returns, because the arrays' library does not expose its
    /// streams.
    waits: bool,
    size: Cell<Size>,
    /// Whether the call `waits` and also writes to an argument. Ctrl-C must not leave such work running.
    must_finish: Cell<bool>,
    /// If the call `waits`, the arrays and capsules that the device is using. They are kept alive if the wait is
    /// interrupted.
    arrays: RefCell<Vec<Py<PyAny>>>,
}

impl<'a, 'py> Call<'a, 'py> {
    /// NumPy arrays and lists can be mixed with any other arguments. Those others must all be of one library and
    /// on one device.
    pub fn new(
        py: Python<'py>,
        arguments: impl IntoIterator<Item = &'a Argument<'a>>,
    ) -> Result<Self> {
        let numpy = Library::numpy(py)?;
        let is_numpy =
            |it: &Argument<'_>| matches!(&it.source, Source::Foreign(of, _) if of.is(numpy));
        let mut size = Size::default();
        let mut arguments = arguments.into_iter().inspect(|it| size = size.including(it.shape()));
        let mut primary =
            arguments.next().ok_or_else(|| Error::of_type("no argument is an array"))?;
        for argument in arguments.filter(|argument| !is_numpy(argument)) {
            if is_numpy(primary) {
                primary = argument;
            }
            argument.check_compatible(py, primary)?;
        }
        let call = match &primary.source {
            Source::Resident(array) => {
                Self::on(py, primary, array.get().context, array.get().queue.clone())
            }
            Source::Foreign(library, Exported { location: Location::Cuda(ordinal), array, .. }) => {
                let (context, current) =
                    (DeviceContext::cuda(py, *ordinal)?, library.stream(py, *ordinal)?);
                // SAFETY: the library keeps this thread's current stream alive, and the queue is dropped when the
                // call ends.
                let mut queue = unsafe { context.adopt(current.unwrap_or(LEGACY_STREAM)) }?;
                if current.is_some() {
                    // SAFETY: the queue is on that stream.
                    queue = unsafe {
                        allocating_from(queue, library.clone_ref(py), array.clone_ref(py))
                    };
                }
                Self { waits: current.is_none(), ..Self::on(py, primary, context, queue) }
            }
            Source::Foreign(..) => {
                Self::on_device(py, primary, DeviceContext::selected(py, None)?)?
            }
        };
        call.size.set(size);
        Ok(call)
    }

    /// A call on the given device. Arrays in CPU memory are copied to it, unless it is the host.
    pub fn on_device(
        py: Python<'py>,
        primary: &'a Argument<'a>,
        context: &'static DeviceContext,
    ) -> Result<Self> {
        context.backlog.hold_abandoned_memory();
        Ok(Self::on(py, primary, context, context.queue(py)?))
    }

    fn on(
        py: Python<'py>,
        primary: &'a Argument<'a>,
        context: &'static DeviceContext,
        queue: Queue,
    ) -> Self {
        let ((size, must_finish, arrays), queue) = (Default::default(), options::applied_to(queue));
        Self { py, primary, context, queue, waits: false, size, must_finish, arrays }
    }

    pub fn context(&self) -> &'static DeviceContext {
        self.context
    }

    pub fn is_on_host(&self) -> bool {
        self.queue.device().info().backend == Backend::Host
    }

    /// Whether the device can work in the array's own memory. If it cannot, the array is uploaded and downloaded.
    fn can_address(&self, array: &Exported) -> bool {
        array.location != Location::Cpu || self.is_on_host()
    }

    /// The type to compute in, given arguments of the types `dtypes`.
    pub fn promoted(&self, dtypes: impl IntoIterator<Item = DType>) -> Result<DType> {
        match (promoted(dtypes), &self.primary.source) {
            (dtype, Source::Foreign(library, exported)) if dtype != exported.dtype => {
                library.nearest_type(self.py, dtype)
            }
            (dtype, _) => Ok(dtype),
        }
    }
}
