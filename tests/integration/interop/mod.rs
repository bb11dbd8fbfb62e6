//! Using another library's contexts, streams and memory. Direct driver calls stand in for that library.

mod cuda;
mod graphs;
mod opencl;

use manymat::{Any, Backend, Batch, Buffer, Device, DeviceError, Error, Order, Result};

use crate::common::{announce, devices};

/// The devices of one back end. If there is none, it prints that the test is not covered.
fn devices_of(backend: Backend) -> Vec<&'static Device> {
    let found = Vec::from_iter(devices().iter().filter(|device| device.info().backend == backend));
    if found.is_empty() {
        let test = std::thread::current();
        announce(&format!("not covered, for want of {backend}: {}", test.name().unwrap()));
    }
    found
}

/// A 2×2 matrix and its square, row by row.
const SMALL: [f32; 4] = [0.0, 1.0, 2.0, 3.0];
const SQUARED: [f32; 4] = [2.0, 3.0, 6.0, 11.0];

fn small_batch(buffer: Buffer<Any>) -> Batch<f32> {
    Batch::from_buffer(buffer.typed().unwrap(), [1, 2, 2], Order::RowMajor).unwrap()
}

#[track_caller]
fn assert_not_adopted<T: std::fmt::Debug>(outcome: Result<T>, because: &str) {
    match outcome {
        Err(Error::Device(DeviceError::CannotAdopt { reason, .. })) if reason.contains(because) => {
        }
        other => panic!("expected a refusal with `{because}`, not {other:?}"),
    }
}

#[test]
fn handles_of_another_back_end_are_refused() {
    use manymat::{DType::F32, interop::*};
    let (queue, null) = (crate::common::host(), std::ptr::null_mut());
    let (host, buffer) = (queue.device(), Buffer::<f32>::zeros(&queue, 1).unwrap());
    // SAFETY: null handles are refused.
    unsafe {
        assert_not_adopted(adopt_cuda_stream(host, null), "is for cuda");
        assert_not_adopted(adopt_cuda_pointer(host, null, F32, 0, ()), "is for cuda");
        assert_not_adopted(adopt_opencl_queue(host, null), "is for opencl");
        assert_not_adopted(adopt_opencl_memory(host, null, F32), "is for opencl");
        assert_not_adopted(adopt_cuda_context(null), "null");
        assert_not_adopted(adopt_opencl_context(null, null), "null");
    }
    assert_eq!([cuda_context(host), cuda_stream(&queue), cuda_pointer(&buffer)], [None; 3]);
    assert_eq!([opencl_context(host), opencl_queue(&queue), opencl_memory(&buffer)], [None; 3]);
    assert!(matches!(buffer.erase().typed::<f64>(), Err(Error::Type { .. })));
}
