//! Choosing again when a compiled kernel spills registers, or cannot run in the groups or subgroups that were planned.

use std::iter::zip;

use itertools::Itertools;
use manymat_device::digest;
use tracing::{Level, enabled};

use super::schedule::{Executable, Schedule};
use super::{Hardware, Request};
use crate::{DeviceError, Error, Queue, Result};

/// The margins that are added to the estimate of a work-item's registers, one after another.
const SPARE_REGISTERS: [usize; 3] = [8, 16, 32];

/// The limits on a work-item's registers and on unrolled steps that go with those margins on AMD's and Intel's GPUs. The
/// estimates were made for NVIDIA's compiler, and can be far too low for theirs.
const LIMITS: [[usize; 2]; 3] = [[176, 8], [128, 6], [96, 4]];

/// Whether every choice with fewer registers to spare has spilled.
pub(super) fn is_last_resort(device: &Hardware) -> bool {
    SPARE_REGISTERS.last() == Some(&device.spare_registers)
}

/// Compiles the schedule that `lower` makes for the device of `queue`, and [fits](fitted) it to what the compiler reports.
pub(super) fn compile_fitted<T>(
    queue: &Queue,
    request: Request,
    lower: impl Fn(&Hardware) -> Result<(T, Schedule)>,
) -> Result<(T, Executable)> {
    let compile = |hardware: &Hardware| {
        let (chosen, schedule) = lower(hardware)?;
        let logged = Vec::from_iter(schedule.sources().filter(|_| enabled!(Level::DEBUG)).cloned());
        Ok((chosen, schedule.compile(queue)?, logged))
    };
    let (chosen, executable, logged) =
        fitted(queue.device().hardware(), request, compile, |(_, executable, _)| {
            executable.spills
        })?;
    for source in logged.iter().unique() {
        let (kernel, group_size, id) = (&*source.entry, source.group_size, digest(&source.text()));
        let spills = queue.device().raw.kernel(source)?.spills();
        tracing::debug!(
            kernel,
            id,
            group_size,
            local_bytes = source.local_bytes,
            spills,
            "planned"
        );
    }
    Ok((chosen, executable))
}

/// Runs `compile` for `device`, with smaller groups or without shuffles if the driver cannot run a kernel as planned. If the result `spills`, it tries
/// again with more and more registers to spare, and takes the first result that does not spill. An implementation that
/// was asked for by its index is not replaced.
pub(super) fn fitted<T>(
    device: &Hardware,
    request: Request,
    compile: impl Fn(&Hardware) -> Result<T>,
    spills: impl Fn(&T) -> bool,
) -> Result<T> {
    if request.index > 0 {
        return compile(device);
    }
    let mut device = device.clone();
    let first = loop {
        match compile(&device) {
            // A kernel's own `CL_KERNEL_WORK_GROUP_SIZE` may be below the device's limit, and is known only now.
            Err(Error::Device(DeviceError::GroupTooLarge { allowed, .. }))
                if (1..device.limits.max_group_size).contains(&allowed) =>
            {
                device.limits.max_group_size = allowed;
            }
            Err(Error::Device(DeviceError::SubgroupTooNarrow { .. }))
                if device.limits.shuffle.is_some() =>
            {
                (device.limits.shuffle, device.limits.subgroup_widths) = (None, Vec::new());
            }
            outcome => break outcome?,
        }
    };
    if !spills(&first) {
        return Ok(first);
    }
    let mut retries = zip(SPARE_REGISTERS, LIMITS).map_while(|(spare, [registers, steps])| {
        device.spare_registers = spare;
        if device.limits.microarchitecture.is_some() {
            device.arch.max_item_registers = device.arch.max_item_registers.min(registers);
            device.arch.max_unrolled_steps = steps;
        }
        compile(&device).ok()
    });
    Ok(retries.find(|compiled| !spills(compiled)).unwrap_or(first))
}

#[cfg(test)]
mod tests {
    use manymat_device::Shuffle;

    use super::*;
    use crate::plan::made_up::{gpu, nvidia};

    #[test]
    fn takes_the_fewest_spare_registers_that_end_a_spill() {
        let spare_for = |needed, index| {
            let compile = |device: &Hardware| Ok(device.spare_registers);
            let request = Request { index, ..Request::default() };
            fitted(&nvidia(90), request, compile, |&spare| spare < needed).unwrap()
        };
        assert_eq!([0, 1, 9, 32].map(|needed| spare_for(needed, 0)), [0, 8, 16, 32]);
        assert_eq!(spare_for(33, 0), 0, "no choice helps");
        assert_eq!(spare_for(1, 1), 0, "it was picked by index");
    }

    #[test]
    fn gives_up_shuffles_if_the_driver_makes_subgroups_too_narrow() {
        let compile = |device: &Hardware| match device.limits.subgroup_widths[..] {
            [needed] => {
                Err(DeviceError::SubgroupTooNarrow { kernel: "any".into(), needed, found: 4 }
                    .into())
            }
            _ => Ok(device.limits.shuffle),
        };
        let device = gpu(64, 256, Some(Shuffle::Khronos), &[32]);
        assert_eq!(fitted(&device, Request::default(), compile, |_| false).unwrap(), None);
    }
}
