//! The Rust side of `python/manymat/_libraries.py`, which knows each library of arrays.

use manymat::interop::bindings::current_cuda_device;
use manymat::{DType, c64};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt, PyString, PyTuple};

use crate::dlpack::{Lent, Place, refusal};
use crate::dtypes::{name_of, named};
use crate::error::Result;

const MODULE: &str = "manymat._libraries";

/// Its methods are those of the Python class.
pub struct Library(Py<PyAny>);

macro_rules! interned {
    ($($name:ident),*) => {
        /// The names of the methods that most calls use. `intern!` could not make them all at import.
        struct Names {
            $($name: Py<PyString>),*
        }

        fn names(py: Python<'_>) -> &'static Names {
            static NAMES: PyOnceLock<Names> = PyOnceLock::new();
            NAMES.get_or_init(py, || Names { $($name: PyString::intern(py, stringify!($name)).unbind()),* })
        }
    };
}
interned!(
    check,
    check_writable,
    empty,
    is_capturing,
    is_conjugated,
    lend,
    lend_output,
    note_written,
    stream,
    workspace
);

static LIBRARY_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

impl Library {
    /// Fills the cells that are in this file.
    pub fn load(py: Python<'_>) -> Result<()> {
        names(py);
        LIBRARY_OF.import(py, MODULE, "library_of")?;
        Self::numpy(py).map(drop)
    }

    pub fn of(array: &Bound<'_, PyAny>) -> Result<Self> {
        let library_of = LIBRARY_OF.import(array.py(), MODULE, "library_of")?;
        Ok(Self(library_of.call1((array.get_type(),))?.unbind()))
    }

    pub fn numpy(py: Python<'_>) -> Result<&'static Self> {
        static NUMPY: PyOnceLock<Library> = PyOnceLock::new();
        NUMPY.get_or_try_init(py, || Ok(Self(py.import(MODULE)?.getattr("NUMPY")?.unbind())))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.0.is(&other.0)
    }

    pub fn clone_ref(&self, py: Python<'_>) -> Self {
        Self(self.0.clone_ref(py))
    }

    pub fn check(&self, array: &Bound<'_, PyAny>) -> Result<()> {
        self.0.call_method1(array.py(), names(array.py()).check.bind(array.py()), (array,))?;
        Ok(())
    }

    pub fn lend(&self, array: &Bound<'_, PyAny>) -> Result<Lent> {
        self.lend_by(names(array.py()).lend.bind(array.py()), array)
    }

    pub fn lend_output(&self, array: &Bound<'_, PyAny>) -> Result<Lent> {
        let lent = self.lend_by(names(array.py()).lend_output.bind(array.py()), array)?;
        if lent.is_copy {
            return Err(refusal("it is to be written, but its library lends only a copy"));
        }
        Ok(lent)
    }

    fn lend_by(&self, method: &Bound<'_, PyString>, array: &Bound<'_, PyAny>) -> Result<Lent> {
        let (py, library) = (array.py(), self.0.bind(array.py()));
        let capsule = library.call_method1(method, (array,))?;
        let mut lent = Lent::new(array, capsule.cast_into().map_err(PyErr::from)?)?;
        lent.is_conjugated = lent.dtype.is_complex()
            && library.call_method1(names(py).is_conjugated.bind(py), (array,))?.is_truthy()?;
        if lent.is_managed {
            let named: Option<i32> = library.call_method1("managed_device", (array,))?.extract()?;
            lent.place = Place::Cuda(named.map_or_else(|| py.detach(current_ordinal), Ok)?);
        }
        Ok(lent)
    }

    fn lend_new(&self, array: &Bound<'_, PyAny>) -> Result<Lent> {
        match self.lend_output(array)? {
            lent if lent.is_read_only => Err(refusal("its library's new arrays are read-only")),
            lent => Ok(lent),
        }
    }

    pub fn empty(&self, like: &Bound<'_, PyAny>, shape: &[usize], dtype: DType) -> Result<Lent> {
        let py = like.py();
        let arguments = (like, PyTuple::new(py, shape)?, name_of(dtype));
        self.lend_new(&self.0.bind(py).call_method1(names(py).empty.bind(py), arguments)?)
    }

    pub fn workspace(&self, like: &Bound<'_, PyAny>, bytes: usize) -> Result<Option<Lent>> {
        let py = like.py();
        let array = self.0.bind(py).call_method1(names(py).workspace.bind(py), (like, bytes))?;
        (!array.is_none()).then(|| self.lend_new(&array)).transpose()
    }

    /// If the copy `is_written`, it is lent as an output.
    pub fn copy(&self, array: &Bound<'_, PyAny>, dtype: DType, is_written: bool) -> Result<Lent> {
        let copy = self.0.bind(array.py()).call_method1("copy", (array, name_of(dtype)))?;
        if is_written { self.lend_new(&copy) } else { self.lend(&copy) }
    }

    pub fn nearest_type(&self, py: Python<'_>, dtype: DType) -> Result<DType> {
        named(self.0.bind(py).call_method1("nearest_type", (name_of(dtype),))?.extract()?)
    }

    pub fn stream(&self, py: Python<'_>, ordinal: i32) -> Result<Option<usize>> {
        Ok(self.0.bind(py).call_method1(names(py).stream.bind(py), (ordinal,))?.extract()?)
    }

    pub fn is_capturing(&self, py: Python<'_>, ordinal: i32) -> Result<bool> {
        Ok(self
            .0
            .bind(py)
            .call_method1(names(py).is_capturing.bind(py), (ordinal,))?
            .is_truthy()?)
    }

    pub fn check_writable(&self, array: &Bound<'_, PyAny>) -> Result<()> {
        self.0.call_method1(
            array.py(),
            names(array.py()).check_writable.bind(array.py()),
            (array,),
        )?;
        Ok(())
    }

    pub fn note_written(&self, array: &Bound<'_, PyAny>) -> Result<()> {
        self.0.call_method1(
            array.py(),
            names(array.py()).note_written.bind(array.py()),
            (array,),
        )?;
        Ok(())
    }
}

/// The device whose CUDA context is current on this thread, or else the first.
fn current_ordinal() -> Result<i32> {
    let device = current_cuda_device()?;
    let ordinal = device.and_then(|it| it.info().id.strip_prefix("cuda:")?.parse().ok());
    Ok(ordinal.unwrap_or(0))
}

/// A scalar argument. It may be an array of one element, unless that has a mask or a derivative.
pub fn scalar(object: &Bound<'_, PyAny>) -> PyResult<c64> {
    // The general conversion finds that a real number has no `__complex__` only by a slow exception.
    if object.is_exact_instance_of::<PyInt>() || object.is_exact_instance_of::<PyFloat>() {
        return object.extract::<f64>().map(c64::from);
    }
    Library::of(object)?.check(object)?;
    object.extract()
}

/// The same for an argument that must be real.
pub fn real_scalar(object: &Bound<'_, PyAny>) -> PyResult<f64> {
    if !object.is_exact_instance_of::<PyFloat>() {
        Library::of(object)?.check(object)?;
    }
    object.extract()
}
