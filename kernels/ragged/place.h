// The offset, sizes and strides of one matrix of a ragged batch, as they are stored in a job table on the device.
#pragma once
#include "team/matrix.h"

typedef struct {
    i64 offset, rows, cols, row_stride, col_stride;
} Place;

#define MATRIX_AT(memory, place) \
    global_matrix((memory) + (place).offset, (place).rows, (place).cols, (place).row_stride, (place).col_stride)
