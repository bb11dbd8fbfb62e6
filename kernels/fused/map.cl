// One elementwise step of a program that runs as separate routines rather than as one kernel. Each work-item computes
// one element.
#include "team/map.h"

typedef struct {
    i64 offset, item_stride, rows, cols, row_stride, col_stride, conjugate;
} Operand;

// If `is_status` is set, the result has one int per item.
typedef struct {
    i64 count, function, is_status;
    Operand result, x, y, z;
} Task;

INLINE Matrix item_of(GLOBAL const number* memory, Operand operand, i64 item) {
    const Matrix m = global_matrix(memory + operand.offset + item * operand.item_stride, operand.rows, operand.cols,
                                   operand.row_stride, operand.col_stride);
    return conjugated_if(operand.conjugate != 0, m);
}

KERNEL fused_map(Task task, GLOBAL number* result, GLOBAL const number* x, GLOBAL const number* y,
                 GLOBAL const number* z, i64 first_group) {
    const i64 nth = (first_group + group_id()) * GROUP_SIZE + local_id(), rows = task.result.rows;
    const i64 item = nth / (rows * task.result.cols), i = nth % rows, j = nth / rows % task.result.cols;
    if (item >= task.count) return;
    const number value = map_element((int)task.function, i, j, rows, item_of(x, task.x, item),
                                     item_of(y, task.y, item), item_of(z, task.z, item));
    if (task.is_status) ((GLOBAL int*)result)[task.result.offset + item * task.result.item_stride] = real_part(value);
    else set(item_of(result, task.result, item), i, j, value);
}
