use std::ffi::c_void;
use std::sync::Arc;
use std::{ptr, thread};

use cudarc::driver::sys;
use manymat::interop::{self, adopt_cuda_context, adopt_cuda_pointer, adopt_cuda_stream};
use manymat::{
    Any, Backend, Buffer, DType, Device, DeviceError, Error, Queue, Specialize, View, ViewMut, blas,
};

use super::{SMALL, SQUARED, assert_not_adopted, devices_of, small_batch};
use crate::common::{full, rows};

/// Calls the driver with live handles and pointers to locals.
macro_rules! driver {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: as above.
        unsafe { cudarc::driver::sys::$function($($argument),*) }.result().unwrap()
    }};
}
pub(super) use driver;

/// Stands in for another library: it has its own stream, and makes the primary context current.
pub(super) struct Caller {
    pub(super) device: Device,
    pub(super) stream: sys::CUstream,
    allocations: Vec<sys::CUdeviceptr>,
}

impl Caller {
    pub(super) fn new(device: &Device) -> Self {
        let mut stream = ptr::null_mut();
        driver!(cuCtxPushCurrent_v2(interop::cuda_context(device).unwrap().cast()));
        driver!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32));
        Self { device: device.clone(), stream, allocations: Vec::new() }
    }

    pub(super) fn queue(&self) -> Queue {
        // SAFETY: tests drop their queues first.
        unsafe { adopt_cuda_stream(&self.device, self.stream.cast()) }.unwrap()
    }

    pub(super) fn upload(&mut self, values: &[f32]) -> *mut c_void {
        let (mut address, bytes) = (0, size_of_val(values));
        driver!(cuMemAlloc_v2(&mut address, bytes));
        driver!(cuMemcpyHtoDAsync_v2(address, values.as_ptr().cast(), bytes, self.stream));
        driver!(cuStreamSynchronize(self.stream));
        self.allocations.push(address);
        address as _
    }

    pub(super) fn download(&self, pointer: *mut c_void, len: usize) -> Vec<f32> {
        let mut values = vec![0.0f32; len];
        driver!(cuMemcpyDtoHAsync_v2(
            values.as_mut_ptr().cast(),
            pointer as _,
            4 * len,
            self.stream
        ));
        driver!(cuStreamSynchronize(self.stream));
        values
    }

    pub(super) fn adopt(&self, pointer: *mut c_void, len: usize) -> Buffer<Any> {
        // SAFETY: tests pass what `upload` gave, and finish before they drop the caller.
        unsafe { adopt_cuda_pointer(&self.device, pointer, DType::F32, len, ()) }.unwrap()
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        // These fail if manymat has freed them.
        self.allocations.iter().for_each(|&address| driver!(cuMemFree_v2(address)));
        driver!(cuStreamDestroy_v2(self.stream));
        driver!(cuCtxPopCurrent_v2(&mut ptr::null_mut()));
    }
}

fn callers() -> impl Iterator<Item = Caller> {
    devices_of(Backend::Cuda).into_iter().map(Caller::new)
}

#[test]
fn a_product_runs_on_the_callers_stream_and_memory() {
    for mut caller in callers() {
        let (a, c) = (caller.upload(&SMALL), caller.upload(&[f32::NAN; 4]));
        let queue = caller.queue();
        let [left, right, mut result] = [a, a, c].map(|it| small_batch(caller.adopt(it, 4)));
        blas::gemm(&queue, 1.0, &left, &right, 0.0, &mut result).unwrap();
        assert_eq!(interop::cuda_stream(&queue), Some(caller.stream.cast()));
        assert_eq!(interop::cuda_pointer(result.buffer()), Some(c));
        drop((queue, left, right, result));
        assert_eq!(caller.download(c, 4), SQUARED);
    }
}

#[test]
fn views_at_any_offset_write_only_their_own_elements() {
    const COUNT: usize = 33;
    for mut caller in callers() {
        let queue = caller.queue().specializing(Specialize::Always);
        for offset in 0..4 {
            let padded =
                |values: [f32; 4]| [vec![-1.0; offset], values.repeat(COUNT), vec![-1.0; 4]];
            let (a, c) = (padded(SMALL).concat(), padded([f32::NAN; 4]).concat());
            let (len, pointers) = (offset + 4 * COUNT, [&a, &c].map(|it| caller.upload(it)));
            let [a, mut c] = pointers.map(|pointer| caller.adopt(pointer, len));
            let a = View::from_parts(&a, offset, [COUNT, 2, 2], [4, 2, 1]).unwrap();
            let c = ViewMut::from_parts(&mut c, offset, [COUNT, 2, 2], [4, 2, 1]).unwrap();
            blas::gemm(&queue, 1.0.into(), a, a, 0.0.into(), c).unwrap();
            assert_eq!(caller.download(pointers[1], len + 4), padded(SQUARED).concat());
        }
    }
}

#[test]
fn default_streams_keep_their_order_on_any_thread() {
    for device in devices_of(Backend::Cuda) {
        for handle in [0, 1, 2] {
            // SAFETY: these are the default streams.
            let queue = unsafe { adopt_cuda_stream(device, handle as _) }.unwrap();
            let [one, mut sum] = [1.0f32, 0.0].map(|value| full(&queue, [1 << 12, 4, 4], value));
            let mut add =
                || (0..10).for_each(|_| blas::axpby(&queue, 1.0, &one, 1.0, &mut sum).unwrap());
            add();
            thread::scope(|scope| scope.spawn(&mut add).join().unwrap());
            add();
            let read_elsewhere = || rows(&device.queue().unwrap(), &sum);
            let sums = thread::scope(|scope| scope.spawn(read_elsewhere).join().unwrap());
            assert!(sums.iter().all(|&value| value == 30.0), "stream {handle}");
        }
    }
}

#[test]
fn our_memory_outlives_the_callers_stream() {
    for caller in callers() {
        let (ours, queue) = (caller.device.queue().unwrap(), caller.queue());
        let mut a = full(&ours, [1 << 12, 4, 4], 0.0f32);
        (0..20).for_each(|_| blas::add_to_diagonal(&queue, 1.0, &mut a).unwrap());
        drop(queue);
        drop(caller);
        assert!(rows(&ours, a.view().diagonal()).iter().all(|&value| value == 20.0));
    }
}

#[test]
fn the_owner_is_dropped_with_the_buffer_and_bad_pointers_are_refused() {
    for mut caller in callers() {
        let (pointer, owner) = (caller.upload(&SMALL), Arc::new(()));
        // SAFETY: no work is given to these buffers.
        let adopt = |pointer, len| unsafe {
            adopt_cuda_pointer(&caller.device, pointer, DType::F32, len, owner.clone())
        };
        let buffer = adopt(pointer, 4).unwrap();
        assert_eq!((buffer.len(), Arc::strong_count(&owner)), (4, 2));
        drop(buffer);
        assert!(adopt(ptr::null_mut(), 0).unwrap().is_empty());
        assert_not_adopted(adopt(ptr::null_mut(), 4), "null");
        assert_not_adopted(adopt(pointer.wrapping_byte_add(4), 3), "multiple of 16");
        assert_not_adopted(adopt(pointer, usize::MAX), "overflows the address space");
        assert_eq!(Arc::strong_count(&owner), 1);
    }
}

#[test]
fn only_the_primary_context_is_adopted() {
    for device in devices_of(Backend::Cuda) {
        // SAFETY: the device keeps its context.
        let adopted = unsafe { adopt_cuda_context(interop::cuda_context(device).unwrap()) };
        assert_eq!(adopted.unwrap().info(), device.info());

        let ordinal = device.info().id.trim_start_matches("cuda:").parse().unwrap();
        let (mut context, mut stream) = (ptr::null_mut(), ptr::null_mut());
        driver!(cuCtxCreate_v4(&mut context, ptr::null_mut(), 0, ordinal));
        driver!(cuStreamCreate(&mut stream, 0));
        // SAFETY: both are live.
        let errors = unsafe {
            [
                adopt_cuda_context(context.cast()).err(),
                adopt_cuda_stream(device, stream.cast()).err(),
            ]
        };
        driver!(cuStreamDestroy_v2(stream));
        driver!(cuCtxDestroy_v2(context));
        for error in errors {
            assert!(matches!(error, Some(Error::Device(DeviceError::NotPrimaryContext { .. }))));
        }
    }
}
