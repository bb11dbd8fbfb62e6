use std::ffi::OsString;
use std::io::Write;
use std::sync::{LazyLock, OnceLock};

use manymat::interop::bindings::select;
use manymat::{Backend, Batch, Device, DeviceKind, Element, Order, Path, Queue, survey};
use manymat_testkit::table::SPECIALIZED;

/// Prints a line that the test harness does not capture, so that it shows even when the test passes.
pub fn announce(text: &str) {
    std::io::stderr().write_all(format!("{text}\n").as_bytes()).unwrap();
}

/// The environment before any driver is loaded. Some OpenCL loaders truncate their driver list variable in place.
pub static FIRST_ENVIRONMENT: LazyLock<Vec<(OsString, OsString)>> =
    LazyLock::new(|| std::env::vars_os().collect());

/// The devices under test.
pub fn devices() -> &'static [Device] {
    static DEVICES: OnceLock<Vec<Device>> = OnceLock::new();
    DEVICES.get_or_init(|| {
        LazyLock::force(&FIRST_ENVIRONMENT);
        let devices: Vec<_> = match std::env::var("MANYMAT_DEVICE") {
            Ok(selector) if !selector.is_empty() => vec![Device::open(&selector).unwrap()],
            // The survey lists the host with only its widest instruction set.
            _ => (survey().devices.iter().chain(select("host").unwrap().into_iter().skip(1)))
                .map(|info| Device::open(&info.id).unwrap())
                .collect(),
        };
        devices.iter().for_each(|device| announce(&format!("covering {device}")));
        // Ignore the user's tuning file, so that the planner's own choices are tested.
        devices.iter().map(|device| device.with_tuning(None)).collect()
    })
}

pub fn is_host(device: &Device) -> bool {
    device.info().backend == Backend::Host
}

pub fn is_gpu(device: &Device) -> bool {
    device.info().kind == DeviceKind::Gpu
}

/// A new queue on each device under test.
pub fn queues() -> impl Iterator<Item = Queue> {
    devices().iter().map(|device| {
        println!("on {device}");
        device.queue().unwrap()
    })
}

pub fn host() -> Queue {
    Device::open("host").unwrap().queue().unwrap()
}

/// A queue on which every routine runs its reference. It takes the buffers of [`host`].
pub fn reference() -> Queue {
    manymat::reference::device().unwrap().queue().unwrap()
}

/// The paths that the device supports, except aligned-large, which accepts only some sizes.
pub fn paths(queue: &Queue) -> Vec<Path> {
    if is_host(queue.device()) {
        return vec![Path::Host];
    }
    let limits = &queue.device().info().limits;
    let has = |path: &Path| match path {
        Path::AlignedLarge => false,
        Path::Subgroup => !limits.subgroup_widths.is_empty(),
        Path::Tensor => limits.has_tensor_cores(),
        _ => true,
    };
    [Path::Generic].into_iter().chain(SPECIALIZED).filter(has).collect()
}

/// A batch from values in row-major order.
pub fn batch<T: Element>(queue: &Queue, shape: [usize; 3], values: &[T]) -> Batch<T> {
    Batch::from_slice(queue, shape, Order::RowMajor, values).unwrap()
}

pub fn full<T: Element>(queue: &Queue, shape: [usize; 3], value: T) -> Batch<T> {
    batch(queue, shape, &vec![value; shape.iter().product()])
}

/// A batch that holds 0, 1, 2 and so on, in row-major order.
pub fn counting(queue: &Queue, shape: [usize; 3]) -> Batch<f32> {
    batch(
        queue,
        shape,
        &(0..shape.iter().product()).map(|index: usize| index as f32).collect::<Vec<_>>(),
    )
}

/// Downloads a view in row-major order.
pub fn rows<'a, T: Element>(queue: &Queue, view: impl Into<manymat::View<'a, T>>) -> Vec<T> {
    view.into().to_vec(queue, Order::RowMajor).unwrap()
}

#[test]
fn an_opencl_device_is_covered_where_one_is_required() {
    let is_covered = devices().iter().any(|device| device.info().backend == Backend::OpenCl);
    let is_required = std::env::var_os("MANYMAT_TEST_NEEDS_OPENCL").is_some();
    assert!(is_covered || !is_required, "no OpenCL device ran: {:?}", survey().missing);
}
