//! The steps that scale huge matrices down before a sequence of reflections, and back after it.
//!
//! Most matrices need no scaling and are only read, so the teams are shaped for memory bandwidth.

use super::auxiliary::slices_of;
use super::block::Block;
use super::lower::Lowering;
use super::routine::{Rescaling, Routine};
use super::task::Task;
use super::teams::Teams;
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;
use crate::view::Axis;

const GROUP_SIZE: usize = 256;
const CPU_GROUP_SIZE: usize = 16;
/// Each team size, with the most elements that it is used for. A larger matrix gets a whole group. The list is short so
/// that few kernels are compiled.
const TEAM_SIZES: [(usize, usize); 3] = [(1, 32), (8, 512), (32, 8192)];

impl Lowering<'_> {
    /// Scales `a` down if necessary. Returns the block that holds the scale factor, which is `factor` if that is given.
    pub(super) fn scale_down(&mut self, a: Block, factor: Option<Block>) -> Block {
        let factor = factor.unwrap_or_else(|| self.temporary(a.form.dtype, [1, 1]));
        let mut down = Task::new(Routine::Rescale(Rescaling::Down), in_memory_order(a));
        let slices = slices_of(a);
        if slices > 1 {
            down.b = Some(self.temporary(a.form.dtype, [slices, 1]));
            self.rescale(
                Task { routine: Routine::Rescale(Rescaling::Search), slices, ..down },
                factor,
            );
        }
        self.rescale(down, factor);
        factor
    }

    pub(super) fn rescale(&mut self, task: Task, factors: Block) {
        self.launch(task.with_list(factors), teams(&task, self.device));
    }
}

/// A column-major view of the same elements, which is a single column if they are contiguous.
fn in_memory_order(block: Block) -> Block {
    let is_row_major = block.rows() == 1 || (block.cols() > 1 && !block.is_col_major());
    let mut block = if is_row_major { block.t() } else { block };
    let [down, across] = block.form.axes;
    if down.stride().checked_mul(down.len as isize) == Some(across.stride()) {
        block.form.axes = [Axis::new(down.len * across.len, down.stride()), Axis::new(1, 0)];
    }
    block
}

fn teams(task: &Task, device: &Hardware) -> Teams {
    let (elements, largest) = (task.a.rows() * task.a.cols(), largest_group(&device.limits));
    let fitting =
        TEAM_SIZES.into_iter().find_map(|(size, limit)| (elements <= limit).then_some(size));
    let [size, group_size] = match device.kind {
        DeviceKind::Cpu => [1, CPU_GROUP_SIZE],
        _ => [fitting.unwrap_or(GROUP_SIZE), GROUP_SIZE],
    }
    .map(|size| size.min(largest));
    Teams::generic([size, 1], group_size / size)
}
