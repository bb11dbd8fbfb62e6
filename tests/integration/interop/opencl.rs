use std::ptr;

use manymat::interop::{self, adopt_opencl_context, adopt_opencl_memory, adopt_opencl_queue};
use manymat::{
    Any, Backend, Buffer, DType, Device, DeviceError, DeviceInfo, Error, Queue, Result, blas,
};
use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::memory::{
    self, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR,
    CL_MEM_WRITE_ONLY, ClMem,
};
use opencl3::types::CL_BLOCKING;

use super::{SMALL, SQUARED, assert_not_adopted, devices_of, small_batch};
use crate::common::{batch, rows};
use crate::process::in_new_process;

/// Stands in for another library: its own context, and the manymat device that has adopted that context.
struct Caller {
    context: Context,
    queue: CommandQueue,
    device: Device,
}

impl Caller {
    fn new(ours: &Device) -> Self {
        let id = interop::opencl_device(ours).unwrap();
        let context = Context::from_device(&opencl3::device::Device::new(id)).unwrap();
        let queue = CommandQueue::create_default(&context, 0).unwrap();
        // SAFETY: both are live.
        let device = unsafe { adopt_opencl_context(context.get(), id) }.unwrap().with_tuning(None);
        Self { context, queue, device }
    }

    fn upload(&self, flags: u64, mut values: [f32; 4]) -> memory::Buffer<f32> {
        let (flags, values) = (flags | CL_MEM_COPY_HOST_PTR, values.as_mut_ptr().cast());
        // SAFETY: four values are copied.
        unsafe { memory::Buffer::create(&self.context, flags, 4, values) }.unwrap()
    }

    fn download(&self, buffer: &memory::Buffer<f32>) -> [f32; 4] {
        let mut values = [0.0; 4];
        // SAFETY: the call blocks.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut values, &[]) }
            .unwrap();
        values
    }

    fn adopt_queue(&self, queue: &CommandQueue) -> Result<Queue> {
        // SAFETY: it is live.
        unsafe { adopt_opencl_queue(&self.device, queue.get()) }
    }

    fn adopt(&self, buffer: &memory::Buffer<f32>) -> Result<Buffer<Any>> {
        // SAFETY: it is live, and no test writes what it reads.
        unsafe { adopt_opencl_memory(&self.device, buffer.get(), DType::F32) }
    }
}

#[test]
fn a_product_runs_in_the_callers_context_and_releases_every_reference() {
    for caller in devices_of(Backend::OpenCl).into_iter().map(Caller::new) {
        let a = caller.upload(CL_MEM_READ_ONLY, SMALL);
        let [c, idle] = [(); 2].map(|()| caller.upload(CL_MEM_READ_WRITE, [f32::NAN; 4]));
        let queue = caller.adopt_queue(&caller.queue).unwrap();
        let [left, right, mut result] =
            [&a, &a, &c].map(|it| small_batch(caller.adopt(it).unwrap()));
        // manymat now holds the only reference.
        drop(a);
        blas::gemm(&queue, 1.0, &left, &right, 0.0, &mut result).unwrap();
        assert_eq!(interop::opencl_context(&caller.device), Some(caller.context.get()));
        assert_eq!(interop::opencl_queue(&queue), Some(caller.queue.get()));
        assert_eq!(interop::opencl_memory(result.buffer()), Some(c.get()));
        drop((queue, left, right, result));
        assert_eq!(caller.download(&c), SQUARED);

        // Count references on unused objects, because drivers retain those that have been used.
        let unused = CommandQueue::create_default(&caller.context, 0).unwrap();
        let counts = || [idle.reference_count().unwrap(), unused.reference_count().unwrap()];
        let (before, adopted) = (counts(), (caller.adopt(&idle), caller.adopt_queue(&unused)));
        assert_eq!(counts(), before.map(|count| count + 1));
        drop(adopted);
        assert_eq!(counts(), before);
    }
}

#[test]
fn each_context_is_one_device() {
    for ours in devices_of(Backend::OpenCl) {
        let caller = Caller::new(ours);
        for device in [ours, &caller.device] {
            let [context, id] = [interop::opencl_context(device), interop::opencl_device(device)];
            // SAFETY: the device keeps both.
            let again = unsafe { adopt_opencl_context(context.unwrap(), id.unwrap()) }.unwrap();
            let a = batch(&device.queue().unwrap(), [1, 2, 2], &SMALL);
            assert_eq!(rows(&again.queue().unwrap(), &a), SMALL);
        }
        let mut elsewhere = batch(&ours.queue().unwrap(), [1, 2, 2], &SMALL);
        let outcome = blas::fill(&caller.device.queue().unwrap(), 1.0, &mut elsewhere);
        assert!(matches!(outcome, Err(Error::Device(DeviceError::WrongDevice { .. }))));
    }
}

#[test]
fn kernels_of_one_device_in_a_context_of_two_are_cached() {
    let cache = tempfile::tempdir().unwrap();
    let variables = [
        ("POCL_DEVICES", "pthread pthread"),
        ("MANYMAT_CACHE_DIR", cache.path().to_str().unwrap()),
    ];
    let has_pthreads = |device: &Device| {
        device.info().driver.contains("PoCL") && device.info().name.starts_with("pthread")
    };
    in_new_process(has_pthreads, &variables, || {
        let listed = manymat::survey().devices.iter().filter(|info| info.driver.contains("PoCL"));
        let id = |info: &DeviceInfo| interop::opencl_device(&Device::open(&info.id).unwrap());
        let ids = Vec::from_iter(listed.filter_map(id));
        let context = Context::from_devices(&ids, &[], None, ptr::null_mut()).unwrap();
        // The second device compiles the kernel, and the first then loads the cached binary.
        for id in [ids[1], ids[0]] {
            // SAFETY: both are live.
            let queue =
                unsafe { adopt_opencl_context(context.get(), id) }.unwrap().queue().unwrap();
            let [a, mut c] = [SMALL; 2].map(|values| batch(&queue, [1, 2, 2], &values));
            blas::gemm(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
            assert_eq!(rows(&queue, &c), SQUARED);
            let folder = std::env::var("MANYMAT_CACHE_DIR").unwrap();
            assert_eq!(std::fs::read_dir(folder).unwrap().count(), 1);
        }
    });
}

#[test]
fn unsuitable_queues_and_buffers_are_refused() {
    #[repr(align(16))]
    struct Aligned([f32; 8]);
    for ours in devices_of(Backend::OpenCl) {
        let mut on_host = Aligned([0.0; 8]);
        let [caller, other] = [(); 2].map(|()| Caller::new(ours));
        assert_not_adopted(caller.adopt_queue(&other.queue), "another context");
        assert_not_adopted(caller.adopt(&other.upload(0, SMALL)), "another context");
        assert_not_adopted(caller.adopt(&caller.upload(CL_MEM_WRITE_ONLY, SMALL)), "WRITE_ONLY");
        let any_order = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        let unordered = CommandQueue::create_default(&caller.context, any_order).unwrap();
        assert_not_adopted(caller.adopt_queue(&unordered), "out-of-order");
        // SAFETY: null is refused, and the host's array outlives the buffer over it.
        unsafe {
            assert_not_adopted(adopt_opencl_queue(ours, ptr::null_mut()), "null");
            assert_not_adopted(adopt_opencl_memory(ours, ptr::null_mut(), DType::F32), "null");
            let odd = on_host.0[1..].as_mut_ptr().cast();
            let odd = memory::Buffer::create(&caller.context, CL_MEM_USE_HOST_PTR, 4, odd).unwrap();
            assert_not_adopted(caller.adopt(&odd), "multiple of 16");
        }

        let (queue, input) =
            (caller.device.queue().unwrap(), caller.upload(CL_MEM_READ_ONLY, SMALL));
        let outcome = blas::fill(&queue, 1.0, &mut small_batch(caller.adopt(&input).unwrap()));
        assert!(matches!(outcome, Err(Error::Device(DeviceError::ReadOnly { .. }))));
        assert_eq!(caller.download(&input), SMALL);
    }
}
