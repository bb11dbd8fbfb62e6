// Gathers column-major matrices from an array of pointers into a contiguous batch, or scatters them back. This serves
// the pointer-array form of batched BLAS. Each work-item copies one element.
//
// Given: ELEMENT_BYTES, the size of an element.
#include "dialect/packet.h"

typedef struct {
    i64 first, count, rows, cols, leading, scatters;
} Task;

KERNEL copy_listed(Task task, GLOBAL const u64* addresses, GLOBAL u8* batch, i64 first_group) {
    const u64 nth = (first_group + group_id()) * GROUP_SIZE + local_id();
    const u64 column = nth / task.rows, item = column / task.cols;
    if (item >= task.count) return;
    const u64 within = nth - column * task.rows + (column - item * task.cols) * task.leading;
    GLOBAL u8* const listed = (GLOBAL u8*)addresses[task.first + item] + within * ELEMENT_BYTES;
    GLOBAL u8* const packed = batch + nth * ELEMENT_BYTES;
    store_packet(task.scatters ? listed : packed, load_packet(task.scatters ? packed : listed, ELEMENT_BYTES),
                 ELEMENT_BYTES);
}
