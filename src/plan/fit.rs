//! Choosing again when a compiled kernel spills registers, or cannot run in groups as large as were planned.

use std::borrow::Cow;

use super::Request;
use crate::plan::Hardware;
use crate::{DeviceError, Error, Limits, Result};

/// What is added to the estimates of a work-item's registers, in turn.
const SPARE_REGISTERS: [usize; 3] = [8, 16, 32];

/// Whether every choice with fewer registers to spare has spilled.
pub(super) fn is_last_resort(limits: &Limits) -> bool {
    SPARE_REGISTERS.last() == Some(&limits.spare_registers)
}

/// What `compile` makes for `device`. If that `spills`, it is the first that does not with registers to
/// spare, if any. An implementation that was picked by its index is not replaced.
pub(super) fn fitted<T>(
    device: &Hardware,
    request: Request,
    compile: impl Fn(&Hardware) -> Result<T>,
    spills: impl Fn(&T) -> bool,
) -> Result<T> {
    if request.index > 0 {
        return compile(device);
    }
    let (first, mut device) =
        within_group_limit(device, |device| Ok((compile(device)?, device.clone())))?;
    if !spills(&first) {
        return Ok(first);
    }
    let mut roomier = SPARE_REGISTERS.into_iter().map_while(|spare| {
        device.limits.spare_registers = spare;
        compile(&device).ok()
    });
    Ok(roomier.find(|compiled| !spills(compiled)).unwrap_or(first))
}

/// Runs `compile` for `device`, and again with a lower limit on groups whenever the driver refuses a kernel's.
///
/// A kernel's own `CL_KERNEL_WORK_GROUP_SIZE` may be below the device's limit, and is known only once it is
/// compiled. So every OpenCL kernel of the library must be planned through this or [`fitted`].
pub(super) fn within_group_limit<T>(
    device: &Hardware,
    compile: impl Fn(&Hardware) -> Result<T>,
) -> Result<T> {
    let mut device = Cow::Borrowed(device);
    loop {
        match compile(&device) {
            Err(Error::Device(DeviceError::GroupTooLarge { allowed, .. }))
                if (1..device.limits.max_group_size).contains(&allowed) =>
            {
                device.to_mut().limits.max_group_size = allowed;
            }
            outcome => return outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::made_up::nvidia;

    #[test]
    fn takes_the_fewest_spare_registers_that_end_a_spill() {
        let spare_for = |needed, index| {
            let compile = |device: &Hardware| Ok(device.limits.spare_registers);
            let request = Request { index, ..Request::default() };
            fitted(&nvidia(90), request, compile, |&spare| spare < needed).unwrap()
        };
        assert_eq!([0, 1, 9, 32].map(|needed| spare_for(needed, 0)), [0, 8, 16, 32]);
        assert_eq!(spare_for(33, 0), 0, "no choice helps");
        assert_eq!(spare_for(1, 1), 0, "it was picked by index");
    }
}
