//! The steps that scale huge matrices down before a sequence of reflections, and back after it.
//!
//! Nearly all matrices are only read, so the teams are shaped to stream them.

use super::block::Block;
use super::lower::Lowering;
use super::task::{Rescaling, Routine, Task};
use super::teams::{Placement, Teams};
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;
use crate::view::Axis;

const GROUP_SIZE: usize = 256;
const CPU_GROUP_SIZE: usize = 16;
/// There are few sizes, so that there are few kernels.
/// Each is given with the most elements that it takes. A larger matrix has a whole group.
const TEAM_SIZES: [(usize, usize); 3] = [(1, 32), (8, 512), (32, 8192)];

impl Lowering<'_> {
    /// Scales `a` down if it needs that. Its factor goes to `factor`, or else to a new block, and it gives that block.
    pub(super) fn scale_down(&mut self, a: Block, factor: Option<Block>) -> Block {
        let factor = factor.unwrap_or_else(|| self.placed(Block::scratch(a.form.dtype, [1, 1])));
        self.rescale(Task::new(Routine::Rescale(Rescaling::Down), in_memory_order(a)), factor);
        factor
    }

    pub(super) fn rescale(&mut self, task: Task, factors: Block) {
        self.launch(Task { list: Some(factors), ..task }, teams(&task, self.device), 1);
    }
}

/// The same elements, with columns that run along memory, and as one column if there are no gaps.
fn in_memory_order(block: Block) -> Block {
    let is_turned = block.rows() == 1 || (block.cols() > 1 && !block.is_by_cols());
    let mut block = if is_turned { block.t() } else { block };
    let [down, across] = block.form.axes;
    if down.stride().checked_mul(down.len as isize) == Some(across.stride()) {
        block.form.axes = [Axis::new(down.len * across.len, down.stride()), Axis::new(1, 0)];
    }
    block
}

fn teams(task: &Task, device: &Hardware) -> Teams {
    let (elements, largest) = (task.a.rows() * task.a.cols(), largest_group(&device.limits));
    let fitting =
        TEAM_SIZES.into_iter().find_map(|(size, most)| (elements <= most).then_some(size));
    let [size, group_size] = match device.kind {
        DeviceKind::Cpu => [1, CPU_GROUP_SIZE],
        _ => [fitting.unwrap_or(GROUP_SIZE), GROUP_SIZE],
    }
    .map(|size| size.min(largest));
    Teams {
        grid: [size, 1],
        per_group: group_size / size,
        placement: Placement::Generic,
        is_staged: false,
        panel: None,
    }
}
