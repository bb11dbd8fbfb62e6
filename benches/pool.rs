//! The memory that the pool holds while sizes grow, and the time that it costs.
//!
//! Each pass uploads 140 arrays that grow to 35 MiB, takes the softmax of each and reads it back. The host has no
//! pool, so on a machine without a GPU set `MANYMAT_DEVICE=opencl:cpu`.

use std::time::Instant;

use manymat::{Device, Result, Tensor, ops};

const ARRAYS: usize = 140;
const WIDTH: usize = 1024;
/// Each array has this many more rows than the last, which is 256 KiB.
const ROWS_PER_STEP: usize = 64;
const PASSES: usize = 3;

fn mib(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

/// The most memory that the process has had resident, as Linux reports it.
fn peak_resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10)
}

fn main() -> Result<()> {
    let queue = Device::best()?.queue()?;
    let values = vec![1f32; ARRAYS * ROWS_PER_STEP * WIDTH];
    let mut results = values.clone();
    let peak_in_use = 2 * size_of_val(&values[..]) as u64;
    println!("{}: at most {:.0} MiB in use", queue.device(), mib(peak_in_use));
    for pass in 1..=PASSES {
        let (start, mut reserved) = (Instant::now(), 0);
        for rows in (1..=ARRAYS).map(|array| array * ROWS_PER_STEP) {
            let x = Tensor::from_slice(&queue, [rows, WIDTH], &values[..rows * WIDTH])?;
            let y = ops::softmax(&x, -1).run(&queue)?;
            y.view().read(&queue, &mut results[..rows * WIDTH])?;
            reserved = reserved.max(queue.device().reserved_bytes());
        }
        println!(
            "pass {pass}: {:.2} s, at most {:.0} MiB reserved, {:.1} times the peak in use",
            start.elapsed().as_secs_f64(),
            mib(reserved),
            reserved as f64 / peak_in_use as f64
        );
    }
    assert!(results.iter().all(|share| (share * WIDTH as f32 - 1.0).abs() < 1e-6));
    if let Some(bytes) = peak_resident_bytes() {
        println!("the process had at most {:.0} MiB resident", mib(bytes));
    }
    Ok(())
}
