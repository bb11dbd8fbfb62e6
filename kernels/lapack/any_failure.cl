// Sets a flag if any matrix of the batch has a nonzero status (LAPACK's INFO). Each work-item checks one matrix.
#include "dialect/core.h"

KERNEL any_failure(i64 count, GLOBAL const int* infos, GLOBAL int* flag, i64 first_group) {
    const i64 item = (first_group + group_id()) * GROUP_SIZE + local_id();
    if (item < count && infos[item] != 0) raise_flag(flag);
}
