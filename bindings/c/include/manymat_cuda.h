/* manymat.h together with the headers of CUDA's types, which a program that used cublas_v2.h may rely on. */
#ifndef MANYMAT_CUDA_H
#define MANYMAT_CUDA_H

#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <driver_types.h>
#include <library_types.h>
#include <stdint.h>

#include "manymat.h"

#endif
