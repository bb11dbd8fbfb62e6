//! Choosing again when a compiled kernel spills registers, or cannot run in groups as large as were planned.

use super::schedule::{Executable, Schedule};
use super::{Hardware, Request};
use crate::{DeviceError, Error, Queue, Result};

/// The margins that are added to the estimate of a work-item's registers, one after another.
const SPARE_REGISTERS: [usize; 3] = [8, 16, 32];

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
        Ok((chosen, schedule.compile(queue)?))
    };
    fitted(queue.device().hardware(), request, compile, |(_, executable)| executable.spills)
}

/// Runs `compile` for `device`, with smaller groups if the driver refuses a kernel's. If the result `spills`, it tries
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
            outcome => break outcome?,
        }
    };
    if !spills(&first) {
        return Ok(first);
    }
    let mut retries = SPARE_REGISTERS.into_iter().map_while(|spare| {
        device.spare_registers = spare;
        compile(&device).ok()
    });
    Ok(retries.find(|compiled| !spills(compiled)).unwrap_or(first))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::made_up::nvidia;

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
}
