// One matrix of a ragged batch, as a table on the device has it.
#pragma once
#include "team/matrix.h"

typedef struct {
    i64 offset, rows, cols, row_stride, col_stride;
} Place;

#define MATRIX_AT(memory, place) \
    global_matrix((memory) + (place).offset, (place).rows, (place).cols, (place).row_stride, (place).col_stride)
