//! An elementwise step of a program that runs as separate routines.

use manymat_device::{Arg, Kernel};

use crate::plan::fit::within_group_limit;
use crate::plan::schedule::launch;
use crate::plan::source::Entry;
use crate::plan::team::{GroupShape, IN_GLOBAL, Needs};
use crate::problem::fused::Function;
use crate::{Any, DType, Device, Queue, Result, View};

static MAP: Entry = Entry::new("fused_map", "fused/map.cl");
const GROUP_SIZE: usize = 128;

/// The one kernel for every function of one type.
#[derive(Clone)]
pub(crate) struct Mapper {
    kernel: Kernel,
    group_size: usize,
}

impl Mapper {
    pub(super) fn new(device: &Device, dtype: DType) -> Result<Self> {
        let needs = Needs { dtype, team_len: 0, spans_group: false };
        within_group_limit(device.hardware(), |info| {
            let group_size = GROUP_SIZE.min(info.limits.max_group_size);
            let group_shape = GroupShape { team_size: 1, teams: group_size };
            let kernel =
                device.raw.kernel(&group_shape.source(&MAP, needs, IN_GLOBAL, false, info))?;
            Ok(Self { kernel, group_size })
        })
    }

    /// `views` are the result and three arguments. A result of `i32` is a status.
    pub(crate) fn launch(
        &self,
        queue: &Queue,
        function: Function,
        views: [View<'_, Any>; 4],
    ) -> Result<()> {
        let (result, count) = (views[0], views[0].count());
        // `Task` of the kernel.
        let mut words = vec![count as i64, function as i64, (result.dtype() == DType::I32).into()];
        for view in views {
            let ([rows, cols], item_stride) =
                (view.matrix_axes(), view.item_stride("input", count, true)?);
            words.extend([
                view.offset() as i64,
                item_stride as i64,
                rows.len as i64,
                cols.len as i64,
            ]);
            words.extend([rows.stride() as i64, cols.stride() as i64, view.is_conjugated().into()]);
        }
        let [result, x, y, z] = views.map(|view| view.memory());
        let task = Arg::Value(bytemuck::cast_slice(&words));
        let groups = views[0].layout().len().div_ceil(self.group_size);
        launch(
            queue,
            &self.kernel,
            groups,
            &[task, Arg::Write(result), Arg::Read(x), Arg::Read(y), Arg::Read(z)],
        )
    }
}
