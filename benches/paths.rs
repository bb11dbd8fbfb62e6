//! gemm on each path, at a size that suits it, on the best device.

use criterion::{Criterion, Throughput};
use manymat::blas::Gemm;
use manymat::{Batch, Device, Order, Path};

/// The elements of each operand. The three together are several times the size of a GPU's L2 cache.
const ELEMENTS: usize = 1 << 24;

fn main() -> manymat::Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let queue = Device::best()?.queue()?;
    println!("{}", queue.device());
    let mut rng = fastrand::Rng::with_seed(1);
    let values: Vec<_> = (0..ELEMENTS).map(|_| rng.f32() - 0.5).collect();

    let mut group = criterion.benchmark_group("gemm f32");
    let small =
        [Path::Host, Path::Generic, Path::Item, Path::Packed, Path::Subgroup].map(|path| (path, 8));
    for (path, n) in small.into_iter().chain([
        (Path::Packed, 32),
        (Path::RegisterTiled, 127),
        (Path::AlignedLarge, 128),
    ]) {
        let count = ELEMENTS / (n * n);
        let new =
            || Batch::from_slice(&queue, [count, n, n], Order::ColMajor, &values[..count * n * n]);
        let (a, b, mut c) = (new()?, new()?, new()?);
        let plan = match Gemm::new(&a, &b, &c).path(path).plan(&queue) {
            Err(refusal @ manymat::Error::NoImplementation { .. }) => {
                println!("{refusal}");
                continue;
            }
            plan => plan?,
        };
        group.throughput(Throughput::Bytes((3 * count * n * n * size_of::<f32>()) as u64));
        group.bench_function(format!("{path}/{n}"), |bencher| {
            bencher.iter_custom(|calls| {
                let start = queue.record().unwrap();
                (0..calls).for_each(|_| plan.run(&queue, 1.0, &a, &b, 0.0, &mut c).unwrap());
                queue.record().unwrap().since(&start).unwrap()
            });
        });
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
