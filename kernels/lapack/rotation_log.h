// The log through which chase.cl tells rotate.cl what to do to the n columns of a matrix of vectors. It is a list of
// reals:
//
//     for each sweep    a header with its `first` and `last`, and then tan(angle / 2) of its `last - first` rotations
//     a header of zero
//     n factors         by which the columns are then multiplied
//     n indices         with which they are then swapped in turn, as by laswp
//
// The angles are at most a right angle, so the tangents are at most one.
#pragma once
#include "team/staged_batch.h"

// A header is `last` times this, plus `first`. n must not exceed it.
#define HEADER_BASE 256

// The log of the group's item `team`. Logs are never staged.
INLINE GLOBAL real* log_of(StagedBatch logs, int team) { return (GLOBAL real*)logs.start + team * logs.item_stride; }
