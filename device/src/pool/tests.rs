use std::cell::Cell;

use super::*;

const MIB: usize = 1 << 20;

struct FakeMemory;

impl Memory for FakeMemory {
    fn handle(&self) -> usize {
        0
    }
}

/// A pool on a device of 80 GiB, whose allocations are counted and take no memory.
struct CountingPool {
    pool: Pool,
    allocations: Cell<usize>,
    max_reserved: Cell<u64>,
}

impl CountingPool {
    fn new() -> Self {
        Self { pool: Pool::new(Some(20 << 30)), allocations: 0.into(), max_reserved: 0.into() }
    }

    fn take(&self, bytes: usize) -> Block {
        let allocate = |_| {
            self.allocations.set(self.allocations.get() + 1);
            Ok(Some(DriverObject::new(Backend::Host, Box::new(FakeMemory) as _)))
        };
        let block = self.pool.take(bytes, allocate).unwrap().unwrap();
        assert!(block.bytes >= bytes);
        self.max_reserved.set(self.max_reserved.get().max(self.pool.reserved_bytes()));
        block
    }

    /// Simulates calls that each hold blocks of the given sizes at once. Returns the number of driver allocations.
    fn run(&self, calls: &[Vec<usize>]) -> usize {
        let before = self.allocations.get();
        for sizes in calls {
            let blocks = Vec::from_iter(sizes.iter().map(|&bytes| self.take(bytes)));
            blocks.into_iter().for_each(|block| self.pool.put(block));
        }
        self.allocations.get() - before
    }

    fn assert_within_three_times_the_peak_of(&self, calls: &[Vec<usize>]) {
        let peak: usize = calls.iter().map(|sizes| sizes.iter().sum()).max().unwrap();
        assert!(self.max_reserved.get() <= 3 * peak as u64, "{:?} for {peak}", self.max_reserved);
    }
}

/// An input, an output and a status, for 140 sizes up to 35 MiB in the order that `stride` gives.
fn many_sizes(stride: usize) -> Vec<Vec<usize>> {
    let bytes = (0..140).map(|call| (call * stride % 140 + 1) * MIB / 4);
    bytes.map(|bytes| vec![bytes, bytes, bytes / 256]).collect()
}

#[test]
fn growing_sizes_stay_within_three_times_the_peak() {
    let (pool, calls) = (CountingPool::new(), many_sizes(1));
    pool.run(&calls);
    pool.assert_within_three_times_the_peak_of(&calls);
}

#[test]
fn a_loop_within_the_budget_asks_the_driver_only_in_its_first_pass() {
    let calls =
        [vec![40 * MIB, 10 * MIB, 16], vec![25 * MIB, 25 * MIB], vec![3 * MIB; 8], vec![16]];
    let pool = CountingPool::new();
    assert_eq!([(); 3].map(|()| pool.run(&calls)), [13, 0, 0]);
}

#[test]
fn a_loop_over_many_sizes_settles_in_two_passes_within_the_budget() {
    // Ascending, descending, and shuffled in several ways.
    for stride in [1, 139, 3, 11, 37, 53, 81, 101] {
        let (pool, calls) = (CountingPool::new(), many_sizes(stride));
        let allocations = [(); 6].map(|()| pool.run(&calls));
        assert_eq!(allocations[2..], [0; 4], "with stride {stride}: {allocations:?}");
        pool.assert_within_three_times_the_peak_of(&calls);
    }
}

#[test]
fn long_lived_small_buffers_do_not_hold_large_blocks() {
    let (pool, mut kept) = (CountingPool::new(), Vec::new());
    for call in many_sizes(1) {
        pool.run(&[call]);
        kept.push(pool.take(16));
    }
    pool.pool.empty();
    assert_eq!(pool.pool.reserved_bytes(), 140 * 16);
}

#[test]
fn emptying_resets_the_peak() {
    let (pool, calls) = (CountingPool::new(), many_sizes(1));
    pool.run(&[vec![1000 * MIB]]);
    pool.pool.empty();
    pool.max_reserved.set(0);
    pool.run(&calls);
    pool.assert_within_three_times_the_peak_of(&calls);
}
