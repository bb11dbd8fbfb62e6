//! The part of XLA's foreign function interface that the handlers use. The layouts are those of version 0.3 of
//! `xla/ffi/api/c_api.h`, which jaxlib installs. Later versions only add fields at the end.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use std::slice;

use manymat::DType;

const VERSION: [c_int; 2] = [0, 3];
const METADATA_EXTENSION: c_int = 1;
const SCALAR_ATTRIBUTE: c_int = 3;
const UNKNOWN_ERROR: c_int = 2;
const U64: c_int = 9;

/// An error that XLA owns. A function returns `None` if it has succeeded.
pub(super) type Failure = Option<NonNull<c_void>>;
type Context = *mut c_void;
type Function<T> = unsafe extern "C" fn(*mut Extensible<T>) -> Failure;
type Unused = *const c_void;

/// Most of the interface's structures begin with their size and a list of extensions.
#[repr(C)]
pub(super) struct Extensible<T> {
    size: usize,
    extension: *mut Extension,
    fields: T,
}

#[repr(C)]
struct Extension {
    size: usize,
    kind: c_int,
    next: *mut Extension,
    /// Only the metadata extension has this field.
    metadata: *mut Metadata,
}

#[repr(C)]
struct Metadata {
    size: usize,
    version: Extensible<[c_int; 2]>,
    traits: u32,
}

#[repr(C)]
struct Message(*const c_char, c_int);

/// The arguments of a function that reads one value from the context.
#[repr(C)]
struct Query<T>(Context, T);

#[repr(C)]
struct Allocation {
    context: Context,
    size: usize,
    alignment: usize,
    address: *mut c_void,
}

#[repr(C)]
struct Deallocation {
    context: Context,
    size: usize,
    address: *mut c_void,
}

#[repr(C)]
struct Api {
    version: Extensible<[c_int; 2]>,
    _internal: Unused,
    create_error: Function<Message>,
    _message: Unused,
    destroy_error: unsafe extern "C" fn(*mut Extensible<NonNull<c_void>>),
    _register: Unused,
    stream: Function<Query<*mut c_void>>,
    _types_and_states: [Unused; 4],
    allocate: Function<Allocation>,
    free: Function<Deallocation>,
    _threads_futures_and_run: [Unused; 6],
    device_ordinal: Function<Query<i32>>,
}

/// A row-major array.
#[repr(C)]
pub(super) struct Array {
    dtype: c_int,
    pub(super) address: *mut c_void,
    rank: usize,
    lengths: *const usize,
}

#[repr(C)]
struct Arrays {
    count: usize,
    _kinds: Unused,
    arrays: *const *const Extensible<Array>,
}

#[repr(C)]
struct Scalar {
    dtype: c_int,
    value: *const u64,
}

#[repr(C)]
struct Attributes {
    count: usize,
    kinds: *const c_int,
    _names: Unused,
    values: *const *const Scalar,
}

#[repr(C)]
pub(super) struct Fields {
    api: *const Extensible<Api>,
    context: Context,
    _stage: c_int,
    arguments: Extensible<Arrays>,
    results: Extensible<Arrays>,
    attributes: Extensible<Attributes>,
}

/// One call of a handler. Only XLA makes these, so all of their pointers are valid during the call.
pub(super) type Frame = Extensible<Fields>;

// SAFETY: the methods only read the frame, and XLA's functions may be called from any thread.
unsafe impl Sync for Frame {}

/// # Safety
/// Unless `len` is zero, `start` must point to that many values.
unsafe fn listed<'a, T>(start: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller guarantees it.
    if len == 0 { &[] } else { unsafe { slice::from_raw_parts(start, len) } }
}

fn extensible<T>(fields: T) -> Extensible<T> {
    Extensible { size: size_of::<Extensible<T>>(), extension: ptr::null_mut(), fields }
}

impl Array {
    pub(super) fn shape(&self) -> &[usize] {
        // SAFETY: there is a length for each axis. XLA runs only where `usize` has 64 bits.
        unsafe { listed(self.lengths, self.rank) }
    }

    pub(super) fn dtype(&self) -> Option<DType> {
        Some(match self.dtype {
            1 | 6 => DType::U8,
            4 => DType::I32,
            5 => DType::I64,
            10 => DType::F16,
            11 => DType::F32,
            12 => DType::F64,
            15 => DType::C32,
            16 => DType::BF16,
            18 => DType::C64,
            _ => return None,
        })
    }
}

impl Arrays {
    fn iter(&self) -> impl Iterator<Item = &Array> {
        // SAFETY: the list belongs to a frame.
        unsafe { listed(self.arrays, self.count).iter().map(|&array| &(*array).fields) }
    }
}

impl Frame {
    /// If XLA only asks which version the handler was written for, this answers and returns true.
    pub(super) fn answers_query(&self) -> bool {
        // SAFETY: every extension has a kind, and that says whether it has metadata to fill in.
        unsafe {
            let is_query =
                !self.extension.is_null() && (*self.extension).kind == METADATA_EXTENSION;
            if is_query {
                let metadata = (*self.extension).metadata;
                ((*metadata).version, (*metadata).traits) = (extensible(VERSION), 0);
            }
            is_query
        }
    }

    pub(super) fn arguments(&self) -> impl Iterator<Item = &Array> {
        self.fields.arguments.fields.iter()
    }

    pub(super) fn results(&self) -> impl Iterator<Item = &Array> {
        self.fields.results.fields.iter()
    }

    /// The value of the call's only attribute, if that is an unsigned 64-bit integer.
    pub(super) fn attribute(&self) -> Option<u64> {
        let Attributes { count, kinds, values, .. } = self.fields.attributes.fields;
        // SAFETY: each tag is checked before the value that it describes is read.
        unsafe {
            let is_integer = count == 1 && *kinds == SCALAR_ATTRIBUTE && (**values).dtype == U64;
            is_integer.then(|| (**values).value.read_unaligned())
        }
    }

    fn api(&self) -> &Api {
        // SAFETY: it belongs to the frame. XLA calls a handler only if it supports the handler's version.
        unsafe { &(*self.fields.api).fields }
    }

    /// Returns the `arguments` as `function` has left them, or `None` if it has failed.
    fn call<T>(&self, function: Function<T>, arguments: T) -> Option<T> {
        let mut arguments = extensible(arguments);
        // SAFETY: the function is XLA's, and takes this structure. An error is destroyed once.
        unsafe {
            let Some(error) = function(&mut arguments) else { return Some(arguments.fields) };
            (self.api().destroy_error)(&mut extensible(error));
        }
        None
    }

    pub(super) fn failure(&self, message: &str) -> Failure {
        let text = CString::new(message.replace('\0', " ")).unwrap_or_default();
        // SAFETY: XLA copies the text.
        unsafe { (self.api().create_error)(&mut extensible(Message(text.as_ptr(), UNKNOWN_ERROR))) }
    }

    pub(super) fn stream(&self) -> Option<*mut c_void> {
        Some(self.call(self.api().stream, Query(self.fields.context, ptr::null_mut()))?.1)
    }

    pub(super) fn device_ordinal(&self) -> Option<i32> {
        Some(self.call(self.api().device_ordinal, Query(self.fields.context, 0))?.1)
    }

    pub(super) fn allocate(&self, size: usize, alignment: usize) -> Option<*mut c_void> {
        let (context, address) = (self.fields.context, ptr::null_mut());
        let request = Allocation { context, size, alignment, address };
        Some(self.call(self.api().allocate, request)?.address)
    }

    /// XLA reuses the memory only for work that is later on its stream.
    ///
    /// # Safety
    /// The memory must come from [`allocate`](Self::allocate), and no more work may be enqueued on it.
    pub(super) unsafe fn free(&self, address: *mut c_void, size: usize) {
        self.call(self.api().free, Deallocation { context: self.fields.context, size, address });
    }
}
