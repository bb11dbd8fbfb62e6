! manymat: batched BLAS and LAPACK on CUDA and OpenCL. Generated from bindings/c/src; docs/c.md is its manual.
!
! This module has the same functions as manymat.h. Handles, shapes, streams and device pointers are type(c_ptr).
module manymat
  use, intrinsic :: iso_c_binding
  implicit none
  private :: from_c_string

  integer(c_int), parameter :: MANYMAT_STATUS_SUCCESS = 0
  integer(c_int), parameter :: MANYMAT_STATUS_NOT_INITIALIZED = 1
  integer(c_int), parameter :: MANYMAT_STATUS_ALLOC_FAILED = 3
  integer(c_int), parameter :: MANYMAT_STATUS_INVALID_VALUE = 7
  integer(c_int), parameter :: MANYMAT_STATUS_ARCH_MISMATCH = 8
  integer(c_int), parameter :: MANYMAT_STATUS_MAPPING_ERROR = 11
  integer(c_int), parameter :: MANYMAT_STATUS_EXECUTION_FAILED = 13
  integer(c_int), parameter :: MANYMAT_STATUS_INTERNAL_ERROR = 14
  integer(c_int), parameter :: MANYMAT_STATUS_NOT_SUPPORTED = 15
  integer(c_int), parameter :: MANYMAT_STATUS_LICENSE_ERROR = 16
  integer(c_int), parameter :: MANYMAT_STATUS_MATRIX_TYPE_NOT_SUPPORTED = 108
  integer(c_int), parameter :: MANYMAT_STATUS_ZERO_PIVOT = 110
  integer(c_int), parameter :: MANYMAT_STATUS_INVALID_LICENSE = 111
  integer(c_int), parameter :: MANYMAT_STATUS_INVALID_WORKSPACE = 131
  integer(c_int), parameter :: MANYMAT_OP_N = 0
  integer(c_int), parameter :: MANYMAT_OP_T = 1
  integer(c_int), parameter :: MANYMAT_OP_C = 2
  integer(c_int), parameter :: MANYMAT_FILL_MODE_LOWER = 0
  integer(c_int), parameter :: MANYMAT_FILL_MODE_UPPER = 1
  integer(c_int), parameter :: MANYMAT_SIDE_LEFT = 0
  integer(c_int), parameter :: MANYMAT_SIDE_RIGHT = 1
  integer(c_int), parameter :: MANYMAT_DIAG_NON_UNIT = 0
  integer(c_int), parameter :: MANYMAT_DIAG_UNIT = 1
  integer(c_int), parameter :: MANYMAT_EIG_MODE_NOVECTOR = 0
  integer(c_int), parameter :: MANYMAT_EIG_MODE_VECTOR = 1
  integer(c_int), parameter :: MANYMAT_NORM_ONE = 0
  integer(c_int), parameter :: MANYMAT_NORM_TWO = 1
  integer(c_int), parameter :: MANYMAT_NORM_INFINITY = 2
  integer(c_int), parameter :: MANYMAT_NORM_FROBENIUS = 3
  integer(c_int), parameter :: MANYMAT_SPECIALIZE_BY_SIZE = 0
  integer(c_int), parameter :: MANYMAT_SPECIALIZE_ALWAYS = 1
  integer(c_int), parameter :: MANYMAT_SPECIALIZE_NEVER = 2
  integer(c_int), parameter :: MANYMAT_POINTER_MODE_HOST = 0
  integer(c_int), parameter :: MANYMAT_POINTER_MODE_DEVICE = 1
  integer(c_int), parameter :: MANYMAT_DEFAULT_MATH = 0
  integer(c_int), parameter :: MANYMAT_TENSOR_OP_MATH = 1
  integer(c_int), parameter :: MANYMAT_PEDANTIC_MATH = 2
  integer(c_int), parameter :: MANYMAT_TF32_TENSOR_OP_MATH = 3
  integer(c_int), parameter :: MANYMAT_FP32_EMULATED_BF16X9_MATH = 4
  integer(c_int), parameter :: MANYMAT_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
  integer(c_int), parameter :: MANYMAT_R_16F = 2
  integer(c_int), parameter :: MANYMAT_R_16BF = 14
  integer(c_int), parameter :: MANYMAT_R_32F = 0
  integer(c_int), parameter :: MANYMAT_R_64F = 1
  integer(c_int), parameter :: MANYMAT_C_32F = 4
  integer(c_int), parameter :: MANYMAT_C_64F = 5
  integer(c_int), parameter :: MANYMAT_R_8I = 3
  integer(c_int), parameter :: MANYMAT_R_32I = 10
  integer(c_int), parameter :: MANYMAT_COMPUTE_16F = 64
  integer(c_int), parameter :: MANYMAT_COMPUTE_16F_PEDANTIC = 65
  integer(c_int), parameter :: MANYMAT_COMPUTE_32F = 68
  integer(c_int), parameter :: MANYMAT_COMPUTE_32F_PEDANTIC = 69
  integer(c_int), parameter :: MANYMAT_COMPUTE_32F_FAST_16F = 74
  integer(c_int), parameter :: MANYMAT_COMPUTE_32F_FAST_16BF = 75
  integer(c_int), parameter :: MANYMAT_COMPUTE_32F_FAST_TF32 = 77
  integer(c_int), parameter :: MANYMAT_COMPUTE_32F_EMULATED_16BFX9 = 78
  integer(c_int), parameter :: MANYMAT_COMPUTE_64F = 70
  integer(c_int), parameter :: MANYMAT_COMPUTE_64F_PEDANTIC = 71
  integer(c_int), parameter :: MANYMAT_COMPUTE_32I = 72
  integer(c_int), parameter :: MANYMAT_COMPUTE_32I_PEDANTIC = 73
  integer(c_int), parameter :: MANYMAT_GEMM_DEFAULT = -1
  integer(c_int), parameter :: MANYMAT_GEMM_DFALT = -1
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO0 = 0
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO1 = 1
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO2 = 2
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO3 = 3
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO4 = 4
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO5 = 5
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO6 = 6
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO7 = 7
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO8 = 8
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO9 = 9
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO10 = 10
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO11 = 11
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO12 = 12
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO13 = 13
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO14 = 14
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO15 = 15
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO16 = 16
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO17 = 17
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO18 = 18
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO19 = 19
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO20 = 20
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO21 = 21
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO22 = 22
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO23 = 23
  integer(c_int), parameter :: MANYMAT_GEMM_DEFAULT_TENSOR_OP = 99
  integer(c_int), parameter :: MANYMAT_GEMM_DFALT_TENSOR_OP = 99
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO0_TENSOR_OP = 100
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO1_TENSOR_OP = 101
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO2_TENSOR_OP = 102
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO3_TENSOR_OP = 103
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO4_TENSOR_OP = 104
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO5_TENSOR_OP = 105
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO6_TENSOR_OP = 106
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO7_TENSOR_OP = 107
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO8_TENSOR_OP = 108
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO9_TENSOR_OP = 109
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO10_TENSOR_OP = 110
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO11_TENSOR_OP = 111
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO12_TENSOR_OP = 112
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO13_TENSOR_OP = 113
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO14_TENSOR_OP = 114
  integer(c_int), parameter :: MANYMAT_GEMM_ALGO15_TENSOR_OP = 115
  integer(c_int), parameter :: MANYMAT_GEMM_AUTOTUNE = 999
  integer(c_int), parameter :: MANYMAT_CAUSAL_NONE = 0
  integer(c_int), parameter :: MANYMAT_CAUSAL_TOP_LEFT = 1
  integer(c_int), parameter :: MANYMAT_CAUSAL_BOTTOM_RIGHT = 2

  interface
    ! Creates a handle on the calling thread's current CUDA device, and fails if that GPU cannot be used. If the
    ! thread has no current device, it uses the one that MANYMAT_DEVICE names, or else the best one. On CUDA, a
    ! new handle uses the default stream.
    integer(c_int) function manymatCreate(handle) &
        bind(c, name="manymatCreate")
      import
      type(c_ptr), intent(out) :: handle
    end function

    ! Creates a handle on the device that a selector names, such as "cuda:1", "opencl:gpu" or "host".
    integer(c_int) function manymatCreateOnDevice(handle, selector) &
        bind(c, name="manymatCreateOnDevice")
      import
      type(c_ptr), intent(out) :: handle
      character(kind=c_char), dimension(*), intent(in) :: selector
    end function

    ! Creates a handle on the device for this process's rank within its node, as set by an MPI launcher, Slurm
    ! or torchrun.
    integer(c_int) function manymatCreateForLocalRank(handle) &
        bind(c, name="manymatCreateForLocalRank")
      import
      type(c_ptr), intent(out) :: handle
    end function

    ! Creates a handle that uses your in-order OpenCL queue. The handle retains the queue.
    integer(c_int) function manymatCreateOnOpenCLQueue(handle, context, device, queue) &
        bind(c, name="manymatCreateOnOpenCLQueue")
      import
      type(c_ptr), intent(out) :: handle
      type(c_ptr), value :: context, device, queue
    end function

    ! Destroys a handle. Work that it has enqueued continues, and memory from manymatMalloc remains valid.
    integer(c_int) function manymatDestroy(handle) &
        bind(c, name="manymatDestroy")
      import
      type(c_ptr), value :: handle
    end function

    ! Gets the selector and name of the handle's device, for display. The string is valid until the handle is
    ! destroyed.
    integer(c_int) function manymatGetDeviceName(handle, name) &
        bind(c, name="manymatGetDeviceName")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(out) :: name
    end function

    ! Sets the stream for later work. It must belong to the device's primary context. Null is the default
    ! stream, which is the only one on devices other than CUDA's.
    integer(c_int) function manymatSetStream(handle, stream) &
        bind(c, name="manymatSetStream")
      import
      type(c_ptr), value :: handle, stream
    end function

    ! Gets the stream that was last set.
    integer(c_int) function manymatGetStream(handle, stream) &
        bind(c, name="manymatGetStream")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(out) :: stream
    end function

    ! Sets which calls compile a kernel that is specialised for their exact sizes. By default, large calls do,
    ! such as those whose operands total 1 MiB or more.
    integer(c_int) function manymatSetSpecialization(handle, rule) &
        bind(c, name="manymatSetSpecialization")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: rule
    end function

    ! Sets whether alpha, beta and rcond are in host memory, which is the default, or in device memory. To read
    ! them from device memory, a routine waits for the handle's earlier work, so a graph cannot capture it.
    integer(c_int) function manymatSetPointerMode(handle, mode) &
        bind(c, name="manymatSetPointerMode")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: mode
    end function

    ! Gets the pointer mode.
    integer(c_int) function manymatGetPointerMode(handle, mode) &
        bind(c, name="manymatGetPointerMode")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(out) :: mode
    end function

    ! MANYMAT_TF32_TENSOR_OP_MATH and MANYMAT_TENSOR_OP_MATH allow single-precision products to round their
    ! inputs to TF32 for NVIDIA's tensor cores. In all other modes, products use every bit of their inputs.
    integer(c_int) function manymatSetMathMode(handle, mode) &
        bind(c, name="manymatSetMathMode")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: mode
    end function

    ! Gets the math mode.
    integer(c_int) function manymatGetMathMode(handle, mode) &
        bind(c, name="manymatGetMathMode")
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(out) :: mode
    end function

    ! Waits until all the handle's work has finished.
    integer(c_int) function manymatSynchronize(handle) &
        bind(c, name="manymatSynchronize")
      import
      type(c_ptr), value :: handle
    end function

    ! Allocates zeroed memory on the handle's device, and waits for the handle's work. On CUDA, the result is an
    ! ordinary device pointer. On other devices, you can add an offset to it and pass it to manymat, but you
    ! cannot use it in any other way.
    integer(c_int) function manymatMalloc(handle, pointer, bytes) &
        bind(c, name="manymatMalloc")
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(out) :: pointer
      integer(c_size_t), value :: bytes
    end function

    ! Gets a pointer that represents your OpenCL buffer. The buffer is retained until you pass that pointer to
    ! manymatFree.
    integer(c_int) function manymatAdoptOpenCLMemory(handle, pointer, memory) &
        bind(c, name="manymatAdoptOpenCLMemory")
      import
      type(c_ptr), value :: handle, memory
      type(c_ptr), intent(out) :: pointer
    end function

    ! Waits for the handle's work, and then releases a pointer from manymatMalloc or manymatAdoptOpenCLMemory. A
    ! null pointer is ignored.
    integer(c_int) function manymatFree(handle, pointer) &
        bind(c, name="manymatFree")
      import
      type(c_ptr), value :: handle, pointer
    end function

    ! Copies bytes from the host to the device after the handle's earlier work, and waits for the copy.
    integer(c_int) function manymatUpload(handle, to, from, bytes) &
        bind(c, name="manymatUpload")
      import
      type(c_ptr), value :: handle, to
      type(*), dimension(*), intent(in) :: from
      integer(c_size_t), value :: bytes
    end function

    ! Copies bytes from the device to the host after the handle's earlier work, and waits for the copy.
    integer(c_int) function manymatDownload(handle, to, from, bytes) &
        bind(c, name="manymatDownload")
      import
      type(c_ptr), value :: handle, from
      type(*), dimension(*), intent(inout) :: to
      integer(c_size_t), value :: bytes
    end function

    ! Enqueues a copy of bytes within the handle's device. The two ranges must not overlap.
    integer(c_int) function manymatCopy(handle, to, from, bytes) &
        bind(c, name="manymatCopy")
      import
      type(c_ptr), value :: handle, to, from
      integer(c_size_t), value :: bytes
    end function

    ! Copies a matrix from the host to the device on the default stream, and waits for the copy. The device memory
    ! must come from manymat, or belong to the calling thread's current CUDA device.
    integer(c_int) function manymatSetMatrix(rows, cols, element_size, from, ld_from, to, ld_to) &
        bind(c, name="manymatSetMatrix")
      import
      integer(c_int), value :: rows, cols, element_size, ld_from, ld_to
      type(*), dimension(*), intent(in) :: from
      type(c_ptr), value :: to
    end function

    ! The same from the device to the host.
    integer(c_int) function manymatGetMatrix(rows, cols, element_size, from, ld_from, to, ld_to) &
        bind(c, name="manymatGetMatrix")
      import
      integer(c_int), value :: rows, cols, element_size, ld_from, ld_to
      type(c_ptr), value :: from
      type(*), dimension(*), intent(inout) :: to
    end function

    ! manymatSetMatrix for a vector of n elements. The increments must be positive.
    integer(c_int) function manymatSetVector(n, element_size, from, inc_from, to, inc_to) &
        bind(c, name="manymatSetVector")
      import
      integer(c_int), value :: n, element_size, inc_from, inc_to
      type(*), dimension(*), intent(in) :: from
      type(c_ptr), value :: to
    end function

    ! manymatGetMatrix for a vector of n elements. The increments must be positive.
    integer(c_int) function manymatGetVector(n, element_size, from, inc_from, to, inc_to) &
        bind(c, name="manymatGetVector")
      import
      integer(c_int), value :: n, element_size, inc_from, inc_to
      type(c_ptr), value :: from
      type(*), dimension(*), intent(inout) :: to
    end function

    ! manymatSetMatrix on a stream, after its earlier work. Unlike in cuBLAS, it still waits for the copy, so a
    ! graph cannot capture it.
    integer(c_int) function manymatSetMatrixAsync(rows, cols, element_size, from, ld_from, to, ld_to, stream) &
        bind(c, name="manymatSetMatrixAsync")
      import
      integer(c_int), value :: rows, cols, element_size, ld_from, ld_to
      type(*), dimension(*), intent(in) :: from
      type(c_ptr), value :: to, stream
    end function

    ! The same for manymatGetMatrix.
    integer(c_int) function manymatGetMatrixAsync(rows, cols, element_size, from, ld_from, to, ld_to, stream) &
        bind(c, name="manymatGetMatrixAsync")
      import
      integer(c_int), value :: rows, cols, element_size, ld_from, ld_to
      type(c_ptr), value :: from, stream
      type(*), dimension(*), intent(inout) :: to
    end function

    ! The same for manymatSetVector.
    integer(c_int) function manymatSetVectorAsync(n, element_size, from, inc_from, to, inc_to, stream) &
        bind(c, name="manymatSetVectorAsync")
      import
      integer(c_int), value :: n, element_size, inc_from, inc_to
      type(*), dimension(*), intent(in) :: from
      type(c_ptr), value :: to, stream
    end function

    ! The same for manymatGetVector.
    integer(c_int) function manymatGetVectorAsync(n, element_size, from, inc_from, to, inc_to, stream) &
        bind(c, name="manymatGetVectorAsync")
      import
      integer(c_int), value :: n, element_size, inc_from, inc_to
      type(c_ptr), value :: from, stream
      type(*), dimension(*), intent(inout) :: to
    end function

    ! C = alpha op(A) op(B) + beta C.
    integer(c_int) function manymatSgemmStridedBatched(handle, transa, transb, m, n, k, alpha, a, lda, stride_a, b, &
        ldb, stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatSgemmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: transa, transb, m, n, k, lda, ldb, ldc, count
      real(c_float), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatDgemmStridedBatched(handle, transa, transb, m, n, k, alpha, a, lda, stride_a, b, &
        ldb, stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatDgemmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: transa, transb, m, n, k, lda, ldb, ldc, count
      real(c_double), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatCgemmStridedBatched(handle, transa, transb, m, n, k, alpha, a, lda, stride_a, b, &
        ldb, stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatCgemmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: transa, transb, m, n, k, lda, ldb, ldc, count
      complex(c_float_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatZgemmStridedBatched(handle, transa, transb, m, n, k, alpha, a, lda, stride_a, b, &
        ldb, stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatZgemmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: transa, transb, m, n, k, lda, ldb, ldc, count
      complex(c_double_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function

    ! y = alpha op(A) x + beta y, where A is m by n. As in BLAS, y is left unchanged if A is empty.
    integer(c_int) function manymatSgemvStridedBatched(handle, trans, m, n, alpha, a, lda, stride_a, x, incx, &
        stride_x, beta, y, incy, stride_y, count) &
        bind(c, name="manymatSgemvStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, y
      integer(c_int), value :: trans, m, n, lda, incx, incy, count
      real(c_float), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_x, stride_y
    end function
    integer(c_int) function manymatDgemvStridedBatched(handle, trans, m, n, alpha, a, lda, stride_a, x, incx, &
        stride_x, beta, y, incy, stride_y, count) &
        bind(c, name="manymatDgemvStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, y
      integer(c_int), value :: trans, m, n, lda, incx, incy, count
      real(c_double), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_x, stride_y
    end function
    integer(c_int) function manymatCgemvStridedBatched(handle, trans, m, n, alpha, a, lda, stride_a, x, incx, &
        stride_x, beta, y, incy, stride_y, count) &
        bind(c, name="manymatCgemvStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, y
      integer(c_int), value :: trans, m, n, lda, incx, incy, count
      complex(c_float_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_x, stride_y
    end function
    integer(c_int) function manymatZgemvStridedBatched(handle, trans, m, n, alpha, a, lda, stride_a, x, incx, &
        stride_x, beta, y, incy, stride_y, count) &
        bind(c, name="manymatZgemvStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, y
      integer(c_int), value :: trans, m, n, lda, incx, incy, count
      complex(c_double_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_x, stride_y
    end function

    ! C = alpha A B + beta C (left side) or alpha B A + beta C (right side), where A is symmetric. Only the
    ! triangle uplo of A is read.
    integer(c_int) function manymatSsymmStridedBatched(handle, side, uplo, m, n, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatSsymmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: side, uplo, m, n, lda, ldb, ldc, count
      real(c_float), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatDsymmStridedBatched(handle, side, uplo, m, n, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatDsymmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: side, uplo, m, n, lda, ldb, ldc, count
      real(c_double), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatCsymmStridedBatched(handle, side, uplo, m, n, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatCsymmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: side, uplo, m, n, lda, ldb, ldc, count
      complex(c_float_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatZsymmStridedBatched(handle, side, uplo, m, n, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatZsymmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: side, uplo, m, n, lda, ldb, ldc, count
      complex(c_double_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function

    ! C = alpha A B + beta C (left side) or alpha B A + beta C (right side), where A is Hermitian. Only the
    ! triangle uplo of A is read.
    integer(c_int) function manymatChemmStridedBatched(handle, side, uplo, m, n, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatChemmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: side, uplo, m, n, lda, ldb, ldc, count
      complex(c_float_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatZhemmStridedBatched(handle, side, uplo, m, n, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatZhemmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: side, uplo, m, n, lda, ldb, ldc, count
      complex(c_double_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function

    ! C = alpha op(A) op(A)^T + beta C. Only the triangle uplo of C is updated.
    integer(c_int) function manymatSsyrkStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, beta, c, &
        ldc, stride_c, count) &
        bind(c, name="manymatSsyrkStridedBatched")
      import
      type(c_ptr), value :: handle, a, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldc, count
      real(c_float), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_c
    end function
    integer(c_int) function manymatDsyrkStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, beta, c, &
        ldc, stride_c, count) &
        bind(c, name="manymatDsyrkStridedBatched")
      import
      type(c_ptr), value :: handle, a, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldc, count
      real(c_double), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_c
    end function
    integer(c_int) function manymatCsyrkStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, beta, c, &
        ldc, stride_c, count) &
        bind(c, name="manymatCsyrkStridedBatched")
      import
      type(c_ptr), value :: handle, a, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldc, count
      complex(c_float_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_c
    end function
    integer(c_int) function manymatZsyrkStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, beta, c, &
        ldc, stride_c, count) &
        bind(c, name="manymatZsyrkStridedBatched")
      import
      type(c_ptr), value :: handle, a, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldc, count
      complex(c_double_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_c
    end function

    ! C = alpha op(A) op(A)^H + beta C. Only the triangle uplo of C is updated.
    integer(c_int) function manymatCherkStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, beta, c, &
        ldc, stride_c, count) &
        bind(c, name="manymatCherkStridedBatched")
      import
      type(c_ptr), value :: handle, a, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldc, count
      real(c_float), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_c
    end function
    integer(c_int) function manymatZherkStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, beta, c, &
        ldc, stride_c, count) &
        bind(c, name="manymatZherkStridedBatched")
      import
      type(c_ptr), value :: handle, a, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldc, count
      real(c_double), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_c
    end function

    ! C = alpha op(A) op(B)^T + alpha op(B) op(A)^T + beta C. Only the triangle uplo of C is updated.
    integer(c_int) function manymatSsyr2kStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatSsyr2kStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldb, ldc, count
      real(c_float), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatDsyr2kStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatDsyr2kStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldb, ldc, count
      real(c_double), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatCsyr2kStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatCsyr2kStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldb, ldc, count
      complex(c_float_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatZsyr2kStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatZsyr2kStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldb, ldc, count
      complex(c_double_complex), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function

    ! C = alpha op(A) op(B)^H + conj(alpha) op(B) op(A)^H + beta C. Only the triangle uplo of C is updated.
    integer(c_int) function manymatCher2kStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatCher2kStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldb, ldc, count
      complex(c_float_complex), intent(in) :: alpha
      integer(c_long_long), value :: stride_a, stride_b, stride_c
      real(c_float), intent(in) :: beta
    end function
    integer(c_int) function manymatZher2kStridedBatched(handle, uplo, trans, n, k, alpha, a, lda, stride_a, b, ldb, &
        stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatZher2kStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: uplo, trans, n, k, lda, ldb, ldc, count
      complex(c_double_complex), intent(in) :: alpha
      integer(c_long_long), value :: stride_a, stride_b, stride_c
      real(c_double), intent(in) :: beta
    end function

    ! C = alpha op(A) B (left side) or alpha B op(A) (right side), where A is triangular. To work in place, pass
    ! B as C too.
    integer(c_int) function manymatStrmmStridedBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, &
        stride_a, b, ldb, stride_b, c, ldc, stride_c, count) &
        bind(c, name="manymatStrmmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, ldc, count
      real(c_float), intent(in) :: alpha
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatDtrmmStridedBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, &
        stride_a, b, ldb, stride_b, c, ldc, stride_c, count) &
        bind(c, name="manymatDtrmmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, ldc, count
      real(c_double), intent(in) :: alpha
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatCtrmmStridedBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, &
        stride_a, b, ldb, stride_b, c, ldc, stride_c, count) &
        bind(c, name="manymatCtrmmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, ldc, count
      complex(c_float_complex), intent(in) :: alpha
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatZtrmmStridedBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, &
        stride_a, b, ldb, stride_b, c, ldc, stride_c, count) &
        bind(c, name="manymatZtrmmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, ldc, count
      complex(c_double_complex), intent(in) :: alpha
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function

    ! B = alpha op(A)^-1 B (left side) or alpha B op(A)^-1 (right side), where A is triangular.
    integer(c_int) function manymatStrsmStridedBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, &
        stride_a, b, ldb, stride_b, count) &
        bind(c, name="manymatStrsmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, count
      real(c_float), intent(in) :: alpha
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatDtrsmStridedBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, &
        stride_a, b, ldb, stride_b, count) &
        bind(c, name="manymatDtrsmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, count
      real(c_double), intent(in) :: alpha
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatCtrsmStridedBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, &
        stride_a, b, ldb, stride_b, count) &
        bind(c, name="manymatCtrsmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, count
      complex(c_float_complex), intent(in) :: alpha
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatZtrsmStridedBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, &
        stride_a, b, ldb, stride_b, count) &
        bind(c, name="manymatZtrsmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, count
      complex(c_double_complex), intent(in) :: alpha
      integer(c_long_long), value :: stride_a, stride_b
    end function

    ! gemm for element types that are arguments. A and B have the same type. C has that type too, except that
    ! MANYMAT_R_16F, MANYMAT_R_16BF and MANYMAT_R_32F may be mixed. alpha and beta have the precision of
    ! compute_type, and are complex if the matrices are. Half types are always summed in single precision. The
    ! FAST compute types allow TF32, and algo has no effect.
    integer(c_int) function manymatGemmStridedBatchedEx(handle, transa, transb, m, n, k, alpha, a, type_a, lda, &
        stride_a, b, type_b, ldb, stride_b, beta, c, type_c, ldc, stride_c, count, compute_type, algo) &
        bind(c, name="manymatGemmStridedBatchedEx")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: transa, transb, m, n, k, type_a, lda, type_b, ldb, type_c, ldc, count, compute_type, &
        algo
      type(*), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function

    ! gemm in which the matrices, alpha and beta are all MANYMAT_R_16F. The sums are in single precision.
    integer(c_int) function manymatHgemmStridedBatched(handle, transa, transb, m, n, k, alpha, a, lda, stride_a, b, &
        ldb, stride_b, beta, c, ldc, stride_c, count) &
        bind(c, name="manymatHgemmStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: transa, transb, m, n, k, lda, ldb, ldc, count
      type(*), intent(in) :: alpha, beta
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function

    ! Cholesky factorisation A = L L^H or U^H U of a positive definite A. The factor overwrites the triangle
    ! uplo of A.
    integer(c_int) function manymatSpotrfStridedBatched(handle, uplo, n, a, lda, stride_a, info, count) &
        bind(c, name="manymatSpotrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatDpotrfStridedBatched(handle, uplo, n, a, lda, stride_a, info, count) &
        bind(c, name="manymatDpotrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatCpotrfStridedBatched(handle, uplo, n, a, lda, stride_a, info, count) &
        bind(c, name="manymatCpotrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatZpotrfStridedBatched(handle, uplo, n, a, lda, stride_a, info, count) &
        bind(c, name="manymatZpotrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a
    end function

    ! Solves A X = B, given the Cholesky factor from potrf. X overwrites B.
    integer(c_int) function manymatSpotrsStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        count) &
        bind(c, name="manymatSpotrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatDpotrsStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        count) &
        bind(c, name="manymatDpotrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatCpotrsStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        count) &
        bind(c, name="manymatCpotrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatZpotrsStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        count) &
        bind(c, name="manymatZpotrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function

    ! Solves A X = B for a positive definite A, by potrf followed by potrs. The factor overwrites A, and X
    ! overwrites B.
    integer(c_int) function manymatSposvStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatSposvStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatDposvStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatDposvStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatCposvStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatCposvStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatZposvStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatZposvStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function

    ! LU factorisation P A = L U with partial pivoting. The factors overwrite A, and each item has n pivots. If
    ! pivots is null, the factorisation does not pivot.
    integer(c_int) function manymatSgetrfStridedBatched(handle, n, a, lda, stride_a, pivots, info, count) &
        bind(c, name="manymatSgetrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatDgetrfStridedBatched(handle, n, a, lda, stride_a, pivots, info, count) &
        bind(c, name="manymatDgetrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatCgetrfStridedBatched(handle, n, a, lda, stride_a, pivots, info, count) &
        bind(c, name="manymatCgetrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatZgetrfStridedBatched(handle, n, a, lda, stride_a, pivots, info, count) &
        bind(c, name="manymatZgetrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: n, lda, count
      integer(c_long_long), value :: stride_a
    end function

    ! The same for an m by n A. Each item has min(m, n) pivots, and pivots must not be null.
    integer(c_int) function manymatSgetrfRectangularStridedBatched(handle, m, n, a, lda, stride_a, pivots, info, &
        count) &
        bind(c, name="manymatSgetrfRectangularStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatDgetrfRectangularStridedBatched(handle, m, n, a, lda, stride_a, pivots, info, &
        count) &
        bind(c, name="manymatDgetrfRectangularStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatCgetrfRectangularStridedBatched(handle, m, n, a, lda, stride_a, pivots, info, &
        count) &
        bind(c, name="manymatCgetrfRectangularStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatZgetrfRectangularStridedBatched(handle, m, n, a, lda, stride_a, pivots, info, &
        count) &
        bind(c, name="manymatZgetrfRectangularStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function

    ! Solves op(A) X = B, given the factors and pivots from getrf. X overwrites B. Pass null pivots if getrf did
    ! not pivot.
    integer(c_int) function manymatSgetrsStridedBatched(handle, trans, n, nrhs, a, lda, stride_a, pivots, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatSgetrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: trans, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatDgetrsStridedBatched(handle, trans, n, nrhs, a, lda, stride_a, pivots, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatDgetrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: trans, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatCgetrsStridedBatched(handle, trans, n, nrhs, a, lda, stride_a, pivots, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatCgetrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: trans, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatZgetrsStridedBatched(handle, trans, n, nrhs, a, lda, stride_a, pivots, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatZgetrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: trans, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function

    ! Solves A X = B, by getrf followed by getrs. The factors overwrite A, and X overwrites B. pivots must not
    ! be null.
    integer(c_int) function manymatSgesvStridedBatched(handle, n, nrhs, a, lda, stride_a, pivots, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatSgesvStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b, info
      integer(c_int), value :: n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatDgesvStridedBatched(handle, n, nrhs, a, lda, stride_a, pivots, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatDgesvStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b, info
      integer(c_int), value :: n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatCgesvStridedBatched(handle, n, nrhs, a, lda, stride_a, pivots, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatCgesvStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b, info
      integer(c_int), value :: n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatZgesvStridedBatched(handle, n, nrhs, a, lda, stride_a, pivots, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatZgesvStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b, info
      integer(c_int), value :: n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function

    ! Computes C = A^-1, given the factors and pivots from getrf. Pass null pivots if getrf did not pivot.
    integer(c_int) function manymatSgetriStridedBatched(handle, n, a, lda, stride_a, pivots, c, ldc, stride_c, info, &
        count) &
        bind(c, name="manymatSgetriStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, c, info
      integer(c_int), value :: n, lda, ldc, count
      integer(c_long_long), value :: stride_a, stride_c
    end function
    integer(c_int) function manymatDgetriStridedBatched(handle, n, a, lda, stride_a, pivots, c, ldc, stride_c, info, &
        count) &
        bind(c, name="manymatDgetriStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, c, info
      integer(c_int), value :: n, lda, ldc, count
      integer(c_long_long), value :: stride_a, stride_c
    end function
    integer(c_int) function manymatCgetriStridedBatched(handle, n, a, lda, stride_a, pivots, c, ldc, stride_c, info, &
        count) &
        bind(c, name="manymatCgetriStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, c, info
      integer(c_int), value :: n, lda, ldc, count
      integer(c_long_long), value :: stride_a, stride_c
    end function
    integer(c_int) function manymatZgetriStridedBatched(handle, n, a, lda, stride_a, pivots, c, ldc, stride_c, info, &
        count) &
        bind(c, name="manymatZgetriStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, c, info
      integer(c_int), value :: n, lda, ldc, count
      integer(c_long_long), value :: stride_a, stride_c
    end function

    ! QR factorisation A = Q R of an m by n A. R and the Householder reflectors overwrite A, and each item has
    ! min(m, n) elements of tau.
    integer(c_int) function manymatSgeqrfStridedBatched(handle, m, n, a, lda, stride_a, tau, info, count) &
        bind(c, name="manymatSgeqrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatDgeqrfStridedBatched(handle, m, n, a, lda, stride_a, tau, info, count) &
        bind(c, name="manymatDgeqrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatCgeqrfStridedBatched(handle, m, n, a, lda, stride_a, tau, info, count) &
        bind(c, name="manymatCgeqrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatZgeqrfStridedBatched(handle, m, n, a, lda, stride_a, tau, info, count) &
        bind(c, name="manymatZgeqrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function

    ! Forms the first n columns of the m by m matrix Q, given its k reflectors from geqrf in A and tau.
    integer(c_int) function manymatSorgqrStridedBatched(handle, m, n, k, a, lda, stride_a, tau, q, ldq, stride_q, &
        count) &
        bind(c, name="manymatSorgqrStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, q
      integer(c_int), value :: m, n, k, lda, ldq, count
      integer(c_long_long), value :: stride_a, stride_q
    end function
    integer(c_int) function manymatDorgqrStridedBatched(handle, m, n, k, a, lda, stride_a, tau, q, ldq, stride_q, &
        count) &
        bind(c, name="manymatDorgqrStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, q
      integer(c_int), value :: m, n, k, lda, ldq, count
      integer(c_long_long), value :: stride_a, stride_q
    end function
    integer(c_int) function manymatCungqrStridedBatched(handle, m, n, k, a, lda, stride_a, tau, q, ldq, stride_q, &
        count) &
        bind(c, name="manymatCungqrStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, q
      integer(c_int), value :: m, n, k, lda, ldq, count
      integer(c_long_long), value :: stride_a, stride_q
    end function
    integer(c_int) function manymatZungqrStridedBatched(handle, m, n, k, a, lda, stride_a, tau, q, ldq, stride_q, &
        count) &
        bind(c, name="manymatZungqrStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, q
      integer(c_int), value :: m, n, k, lda, ldq, count
      integer(c_long_long), value :: stride_a, stride_q
    end function

    ! C = op(Q) C (left side) or C op(Q) (right side), where C is m by n. Q is given by its k reflectors from
    ! geqrf in A and tau.
    integer(c_int) function manymatSormqrStridedBatched(handle, side, trans, m, n, k, a, lda, stride_a, tau, c, ldc, &
        stride_c, count) &
        bind(c, name="manymatSormqrStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, c
      integer(c_int), value :: side, trans, m, n, k, lda, ldc, count
      integer(c_long_long), value :: stride_a, stride_c
    end function
    integer(c_int) function manymatDormqrStridedBatched(handle, side, trans, m, n, k, a, lda, stride_a, tau, c, ldc, &
        stride_c, count) &
        bind(c, name="manymatDormqrStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, c
      integer(c_int), value :: side, trans, m, n, k, lda, ldc, count
      integer(c_long_long), value :: stride_a, stride_c
    end function
    integer(c_int) function manymatCunmqrStridedBatched(handle, side, trans, m, n, k, a, lda, stride_a, tau, c, ldc, &
        stride_c, count) &
        bind(c, name="manymatCunmqrStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, c
      integer(c_int), value :: side, trans, m, n, k, lda, ldc, count
      integer(c_long_long), value :: stride_a, stride_c
    end function
    integer(c_int) function manymatZunmqrStridedBatched(handle, side, trans, m, n, k, a, lda, stride_a, tau, c, ldc, &
        stride_c, count) &
        bind(c, name="manymatZunmqrStridedBatched")
      import
      type(c_ptr), value :: handle, a, tau, c
      integer(c_int), value :: side, trans, m, n, k, lda, ldc, count
      integer(c_long_long), value :: stride_a, stride_c
    end function

    ! Computes the least-squares solution of A X = B for an m by n A of full rank, or the minimum-norm solution
    ! if m < n. A is overwritten. B has max(m, n) rows, and X overwrites the first n of them.
    integer(c_int) function manymatSgelsStridedBatched(handle, m, n, nrhs, a, lda, stride_a, b, ldb, stride_b, info, &
        count) &
        bind(c, name="manymatSgelsStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: m, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatDgelsStridedBatched(handle, m, n, nrhs, a, lda, stride_a, b, ldb, stride_b, info, &
        count) &
        bind(c, name="manymatDgelsStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: m, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatCgelsStridedBatched(handle, m, n, nrhs, a, lda, stride_a, b, ldb, stride_b, info, &
        count) &
        bind(c, name="manymatCgelsStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: m, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatZgelsStridedBatched(handle, m, n, nrhs, a, lda, stride_a, b, ldb, stride_b, info, &
        count) &
        bind(c, name="manymatZgelsStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: m, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function

    ! Computes the minimum-norm least-squares solution of A X = B for an m by n A of any rank. A is overwritten.
    ! B has max(m, n) rows, and X overwrites the first n of them. Singular values up to rcond times the largest
    ! are treated as zero, and rank receives the number of the others for each item. A negative rcond selects
    ! the default: max(m, n) times the machine epsilon, capped in single precision at 1024 times the epsilon.
    integer(c_int) function manymatSgelsdStridedBatched(handle, m, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        rcond, rank, info, count) &
        bind(c, name="manymatSgelsdStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, rank, info
      integer(c_int), value :: m, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
      real(c_float), intent(in) :: rcond
    end function
    integer(c_int) function manymatDgelsdStridedBatched(handle, m, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        rcond, rank, info, count) &
        bind(c, name="manymatDgelsdStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, rank, info
      integer(c_int), value :: m, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
      real(c_double), intent(in) :: rcond
    end function
    integer(c_int) function manymatCgelsdStridedBatched(handle, m, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        rcond, rank, info, count) &
        bind(c, name="manymatCgelsdStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, rank, info
      integer(c_int), value :: m, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
      real(c_float), intent(in) :: rcond
    end function
    integer(c_int) function manymatZgelsdStridedBatched(handle, m, n, nrhs, a, lda, stride_a, b, ldb, stride_b, &
        rcond, rank, info, count) &
        bind(c, name="manymatZgelsdStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, rank, info
      integer(c_int), value :: m, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
      real(c_double), intent(in) :: rcond
    end function

    ! Eigendecomposition A = Z diag(w) Z^H of a symmetric or Hermitian A. Only the triangle uplo of A is read.
    ! Each item has n eigenvalues w, in ascending order. With MANYMAT_EIG_MODE_NOVECTOR, Z is ignored.
    integer(c_int) function manymatSsyevStridedBatched(handle, jobz, uplo, n, a, lda, stride_a, w, z, ldz, stride_z, &
        info, count) &
        bind(c, name="manymatSsyevStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, z, info
      integer(c_int), value :: jobz, uplo, n, lda, ldz, count
      integer(c_long_long), value :: stride_a, stride_z
    end function
    integer(c_int) function manymatDsyevStridedBatched(handle, jobz, uplo, n, a, lda, stride_a, w, z, ldz, stride_z, &
        info, count) &
        bind(c, name="manymatDsyevStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, z, info
      integer(c_int), value :: jobz, uplo, n, lda, ldz, count
      integer(c_long_long), value :: stride_a, stride_z
    end function
    integer(c_int) function manymatCheevStridedBatched(handle, jobz, uplo, n, a, lda, stride_a, w, z, ldz, stride_z, &
        info, count) &
        bind(c, name="manymatCheevStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, z, info
      integer(c_int), value :: jobz, uplo, n, lda, ldz, count
      integer(c_long_long), value :: stride_a, stride_z
    end function
    integer(c_int) function manymatZheevStridedBatched(handle, jobz, uplo, n, a, lda, stride_a, w, z, ldz, stride_z, &
        info, count) &
        bind(c, name="manymatZheevStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, z, info
      integer(c_int), value :: jobz, uplo, n, lda, ldz, count
      integer(c_long_long), value :: stride_a, stride_z
    end function

    ! Thin singular value decomposition A = U diag(s) V^H of an m by n A. With k = min(m, n), each item has k
    ! singular values s in descending order, an m by k U and an n by k V. With MANYMAT_EIG_MODE_NOVECTOR, U and
    ! V are ignored.
    integer(c_int) function manymatSgesvdStridedBatched(handle, jobz, m, n, a, lda, stride_a, s, u, ldu, stride_u, v, &
        ldv, stride_v, info, count) &
        bind(c, name="manymatSgesvdStridedBatched")
      import
      type(c_ptr), value :: handle, a, s, u, v, info
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, count
      integer(c_long_long), value :: stride_a, stride_u, stride_v
    end function
    integer(c_int) function manymatDgesvdStridedBatched(handle, jobz, m, n, a, lda, stride_a, s, u, ldu, stride_u, v, &
        ldv, stride_v, info, count) &
        bind(c, name="manymatDgesvdStridedBatched")
      import
      type(c_ptr), value :: handle, a, s, u, v, info
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, count
      integer(c_long_long), value :: stride_a, stride_u, stride_v
    end function
    integer(c_int) function manymatCgesvdStridedBatched(handle, jobz, m, n, a, lda, stride_a, s, u, ldu, stride_u, v, &
        ldv, stride_v, info, count) &
        bind(c, name="manymatCgesvdStridedBatched")
      import
      type(c_ptr), value :: handle, a, s, u, v, info
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, count
      integer(c_long_long), value :: stride_a, stride_u, stride_v
    end function
    integer(c_int) function manymatZgesvdStridedBatched(handle, jobz, m, n, a, lda, stride_a, s, u, ldu, stride_u, v, &
        ldv, stride_v, info, count) &
        bind(c, name="manymatZgesvdStridedBatched")
      import
      type(c_ptr), value :: handle, a, s, u, v, info
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, count
      integer(c_long_long), value :: stride_a, stride_u, stride_v
    end function

    ! Solves a tridiagonal system with partial pivoting. d has n elements, and dl and du have n - 1. They are not
    ! modified, and the strides between their items may be zero. X overwrites B.
    integer(c_int) function manymatSgtsvStridedBatched(handle, n, nrhs, dl, stride_dl, d, stride_d, du, stride_du, b, &
        ldb, stride_b, info, count) &
        bind(c, name="manymatSgtsvStridedBatched")
      import
      type(c_ptr), value :: handle, dl, d, du, b, info
      integer(c_int), value :: n, nrhs, ldb, count
      integer(c_long_long), value :: stride_dl, stride_d, stride_du, stride_b
    end function
    integer(c_int) function manymatDgtsvStridedBatched(handle, n, nrhs, dl, stride_dl, d, stride_d, du, stride_du, b, &
        ldb, stride_b, info, count) &
        bind(c, name="manymatDgtsvStridedBatched")
      import
      type(c_ptr), value :: handle, dl, d, du, b, info
      integer(c_int), value :: n, nrhs, ldb, count
      integer(c_long_long), value :: stride_dl, stride_d, stride_du, stride_b
    end function
    integer(c_int) function manymatCgtsvStridedBatched(handle, n, nrhs, dl, stride_dl, d, stride_d, du, stride_du, b, &
        ldb, stride_b, info, count) &
        bind(c, name="manymatCgtsvStridedBatched")
      import
      type(c_ptr), value :: handle, dl, d, du, b, info
      integer(c_int), value :: n, nrhs, ldb, count
      integer(c_long_long), value :: stride_dl, stride_d, stride_du, stride_b
    end function
    integer(c_int) function manymatZgtsvStridedBatched(handle, n, nrhs, dl, stride_dl, d, stride_d, du, stride_du, b, &
        ldb, stride_b, info, count) &
        bind(c, name="manymatZgtsvStridedBatched")
      import
      type(c_ptr), value :: handle, dl, d, du, b, info
      integer(c_int), value :: n, nrhs, ldb, count
      integer(c_long_long), value :: stride_dl, stride_d, stride_du, stride_b
    end function

    ! Solves a positive definite tridiagonal system with the diagonal d and the subdiagonal e, which are not
    ! modified. d has the same type as e, and its imaginary parts are ignored. X overwrites B.
    integer(c_int) function manymatSptsvStridedBatched(handle, n, nrhs, d, stride_d, e, stride_e, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatSptsvStridedBatched")
      import
      type(c_ptr), value :: handle, d, e, b, info
      integer(c_int), value :: n, nrhs, ldb, count
      integer(c_long_long), value :: stride_d, stride_e, stride_b
    end function
    integer(c_int) function manymatDptsvStridedBatched(handle, n, nrhs, d, stride_d, e, stride_e, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatDptsvStridedBatched")
      import
      type(c_ptr), value :: handle, d, e, b, info
      integer(c_int), value :: n, nrhs, ldb, count
      integer(c_long_long), value :: stride_d, stride_e, stride_b
    end function
    integer(c_int) function manymatCptsvStridedBatched(handle, n, nrhs, d, stride_d, e, stride_e, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatCptsvStridedBatched")
      import
      type(c_ptr), value :: handle, d, e, b, info
      integer(c_int), value :: n, nrhs, ldb, count
      integer(c_long_long), value :: stride_d, stride_e, stride_b
    end function
    integer(c_int) function manymatZptsvStridedBatched(handle, n, nrhs, d, stride_d, e, stride_e, b, ldb, stride_b, &
        info, count) &
        bind(c, name="manymatZptsvStridedBatched")
      import
      type(c_ptr), value :: handle, d, e, b, info
      integer(c_int), value :: n, nrhs, ldb, count
      integer(c_long_long), value :: stride_d, stride_e, stride_b
    end function

    ! LU factorisation with partial pivoting of an n by n matrix with kl subdiagonals and ku superdiagonals. AB
    ! is in LAPACK's band storage with 2 kl + ku + 1 rows, and the factors overwrite it.
    integer(c_int) function manymatSgbtrfStridedBatched(handle, n, kl, ku, ab, ldab, stride_ab, pivots, info, count) &
        bind(c, name="manymatSgbtrfStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, info
      integer(c_int), value :: n, kl, ku, ldab, count
      integer(c_long_long), value :: stride_ab
    end function
    integer(c_int) function manymatDgbtrfStridedBatched(handle, n, kl, ku, ab, ldab, stride_ab, pivots, info, count) &
        bind(c, name="manymatDgbtrfStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, info
      integer(c_int), value :: n, kl, ku, ldab, count
      integer(c_long_long), value :: stride_ab
    end function
    integer(c_int) function manymatCgbtrfStridedBatched(handle, n, kl, ku, ab, ldab, stride_ab, pivots, info, count) &
        bind(c, name="manymatCgbtrfStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, info
      integer(c_int), value :: n, kl, ku, ldab, count
      integer(c_long_long), value :: stride_ab
    end function
    integer(c_int) function manymatZgbtrfStridedBatched(handle, n, kl, ku, ab, ldab, stride_ab, pivots, info, count) &
        bind(c, name="manymatZgbtrfStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, info
      integer(c_int), value :: n, kl, ku, ldab, count
      integer(c_long_long), value :: stride_ab
    end function

    ! Solves op(A) X = B, given the factors and pivots from gbtrf. X overwrites B.
    integer(c_int) function manymatSgbtrsStridedBatched(handle, trans, n, kl, ku, nrhs, ab, ldab, stride_ab, pivots, &
        b, ldb, stride_b, count) &
        bind(c, name="manymatSgbtrsStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, b
      integer(c_int), value :: trans, n, kl, ku, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatDgbtrsStridedBatched(handle, trans, n, kl, ku, nrhs, ab, ldab, stride_ab, pivots, &
        b, ldb, stride_b, count) &
        bind(c, name="manymatDgbtrsStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, b
      integer(c_int), value :: trans, n, kl, ku, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatCgbtrsStridedBatched(handle, trans, n, kl, ku, nrhs, ab, ldab, stride_ab, pivots, &
        b, ldb, stride_b, count) &
        bind(c, name="manymatCgbtrsStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, b
      integer(c_int), value :: trans, n, kl, ku, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatZgbtrsStridedBatched(handle, trans, n, kl, ku, nrhs, ab, ldab, stride_ab, pivots, &
        b, ldb, stride_b, count) &
        bind(c, name="manymatZgbtrsStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, b
      integer(c_int), value :: trans, n, kl, ku, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function

    ! Solves A X = B, by gbtrf followed by gbtrs. The factors overwrite AB, and X overwrites B.
    integer(c_int) function manymatSgbsvStridedBatched(handle, n, kl, ku, nrhs, ab, ldab, stride_ab, pivots, b, ldb, &
        stride_b, info, count) &
        bind(c, name="manymatSgbsvStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, b, info
      integer(c_int), value :: n, kl, ku, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatDgbsvStridedBatched(handle, n, kl, ku, nrhs, ab, ldab, stride_ab, pivots, b, ldb, &
        stride_b, info, count) &
        bind(c, name="manymatDgbsvStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, b, info
      integer(c_int), value :: n, kl, ku, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatCgbsvStridedBatched(handle, n, kl, ku, nrhs, ab, ldab, stride_ab, pivots, b, ldb, &
        stride_b, info, count) &
        bind(c, name="manymatCgbsvStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, b, info
      integer(c_int), value :: n, kl, ku, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatZgbsvStridedBatched(handle, n, kl, ku, nrhs, ab, ldab, stride_ab, pivots, b, ldb, &
        stride_b, info, count) &
        bind(c, name="manymatZgbsvStridedBatched")
      import
      type(c_ptr), value :: handle, ab, pivots, b, info
      integer(c_int), value :: n, kl, ku, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function

    ! Cholesky factorisation of a positive definite matrix with kd diagonals on each side. AB has its triangle
    ! uplo in LAPACK's band storage with kd + 1 rows, and the factor overwrites it.
    integer(c_int) function manymatSpbtrfStridedBatched(handle, uplo, n, kd, ab, ldab, stride_ab, info, count) &
        bind(c, name="manymatSpbtrfStridedBatched")
      import
      type(c_ptr), value :: handle, ab, info
      integer(c_int), value :: uplo, n, kd, ldab, count
      integer(c_long_long), value :: stride_ab
    end function
    integer(c_int) function manymatDpbtrfStridedBatched(handle, uplo, n, kd, ab, ldab, stride_ab, info, count) &
        bind(c, name="manymatDpbtrfStridedBatched")
      import
      type(c_ptr), value :: handle, ab, info
      integer(c_int), value :: uplo, n, kd, ldab, count
      integer(c_long_long), value :: stride_ab
    end function
    integer(c_int) function manymatCpbtrfStridedBatched(handle, uplo, n, kd, ab, ldab, stride_ab, info, count) &
        bind(c, name="manymatCpbtrfStridedBatched")
      import
      type(c_ptr), value :: handle, ab, info
      integer(c_int), value :: uplo, n, kd, ldab, count
      integer(c_long_long), value :: stride_ab
    end function
    integer(c_int) function manymatZpbtrfStridedBatched(handle, uplo, n, kd, ab, ldab, stride_ab, info, count) &
        bind(c, name="manymatZpbtrfStridedBatched")
      import
      type(c_ptr), value :: handle, ab, info
      integer(c_int), value :: uplo, n, kd, ldab, count
      integer(c_long_long), value :: stride_ab
    end function

    ! Solves A X = B, given the factor from pbtrf. X overwrites B.
    integer(c_int) function manymatSpbtrsStridedBatched(handle, uplo, n, kd, nrhs, ab, ldab, stride_ab, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatSpbtrsStridedBatched")
      import
      type(c_ptr), value :: handle, ab, b
      integer(c_int), value :: uplo, n, kd, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatDpbtrsStridedBatched(handle, uplo, n, kd, nrhs, ab, ldab, stride_ab, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatDpbtrsStridedBatched")
      import
      type(c_ptr), value :: handle, ab, b
      integer(c_int), value :: uplo, n, kd, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatCpbtrsStridedBatched(handle, uplo, n, kd, nrhs, ab, ldab, stride_ab, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatCpbtrsStridedBatched")
      import
      type(c_ptr), value :: handle, ab, b
      integer(c_int), value :: uplo, n, kd, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatZpbtrsStridedBatched(handle, uplo, n, kd, nrhs, ab, ldab, stride_ab, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatZpbtrsStridedBatched")
      import
      type(c_ptr), value :: handle, ab, b
      integer(c_int), value :: uplo, n, kd, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function

    ! Solves A X = B, by pbtrf followed by pbtrs. The factor overwrites AB, and X overwrites B.
    integer(c_int) function manymatSpbsvStridedBatched(handle, uplo, n, kd, nrhs, ab, ldab, stride_ab, b, ldb, &
        stride_b, info, count) &
        bind(c, name="manymatSpbsvStridedBatched")
      import
      type(c_ptr), value :: handle, ab, b, info
      integer(c_int), value :: uplo, n, kd, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatDpbsvStridedBatched(handle, uplo, n, kd, nrhs, ab, ldab, stride_ab, b, ldb, &
        stride_b, info, count) &
        bind(c, name="manymatDpbsvStridedBatched")
      import
      type(c_ptr), value :: handle, ab, b, info
      integer(c_int), value :: uplo, n, kd, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatCpbsvStridedBatched(handle, uplo, n, kd, nrhs, ab, ldab, stride_ab, b, ldb, &
        stride_b, info, count) &
        bind(c, name="manymatCpbsvStridedBatched")
      import
      type(c_ptr), value :: handle, ab, b, info
      integer(c_int), value :: uplo, n, kd, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function
    integer(c_int) function manymatZpbsvStridedBatched(handle, uplo, n, kd, nrhs, ab, ldab, stride_ab, b, ldb, &
        stride_b, info, count) &
        bind(c, name="manymatZpbsvStridedBatched")
      import
      type(c_ptr), value :: handle, ab, b, info
      integer(c_int), value :: uplo, n, kd, nrhs, ldab, ldb, count
      integer(c_long_long), value :: stride_ab, stride_b
    end function

    ! Factorisation A = L D L^T or U D U^T of a symmetric A with Bunch-Kaufman pivoting. The factors overwrite the
    ! triangle uplo of A, and each item has n pivots.
    integer(c_int) function manymatSsytrfStridedBatched(handle, uplo, n, a, lda, stride_a, pivots, info, count) &
        bind(c, name="manymatSsytrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatDsytrfStridedBatched(handle, uplo, n, a, lda, stride_a, pivots, info, count) &
        bind(c, name="manymatDsytrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatCsytrfStridedBatched(handle, uplo, n, a, lda, stride_a, pivots, info, count) &
        bind(c, name="manymatCsytrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatZsytrfStridedBatched(handle, uplo, n, a, lda, stride_a, pivots, info, count) &
        bind(c, name="manymatZsytrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a
    end function

    ! Solves A X = B, given the factors and pivots from sytrf. X overwrites B.
    integer(c_int) function manymatSsytrsStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, pivots, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatSsytrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatDsytrsStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, pivots, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatDsytrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatCsytrsStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, pivots, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatCsytrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatZsytrsStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, pivots, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatZsytrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function

    ! The same as sytrf for a Hermitian A.
    integer(c_int) function manymatChetrfStridedBatched(handle, uplo, n, a, lda, stride_a, pivots, info, count) &
        bind(c, name="manymatChetrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatZhetrfStridedBatched(handle, uplo, n, a, lda, stride_a, pivots, info, count) &
        bind(c, name="manymatZhetrfStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a
    end function

    ! Solves A X = B, given the factors and pivots from hetrf. X overwrites B.
    integer(c_int) function manymatChetrsStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, pivots, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatChetrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function
    integer(c_int) function manymatZhetrsStridedBatched(handle, uplo, n, nrhs, a, lda, stride_a, pivots, b, ldb, &
        stride_b, count) &
        bind(c, name="manymatZhetrsStridedBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
      integer(c_long_long), value :: stride_a, stride_b
    end function

    ! QR factorisation with column pivoting, A P = Q R, whose factors are stored as by geqrf. jpvt gets the n
    ! columns of A in the order of A P, counted from one. Unlike in LAPACK, it is only an output.
    integer(c_int) function manymatSgeqp3StridedBatched(handle, m, n, a, lda, stride_a, jpvt, tau, info, count) &
        bind(c, name="manymatSgeqp3StridedBatched")
      import
      type(c_ptr), value :: handle, a, jpvt, tau, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatDgeqp3StridedBatched(handle, m, n, a, lda, stride_a, jpvt, tau, info, count) &
        bind(c, name="manymatDgeqp3StridedBatched")
      import
      type(c_ptr), value :: handle, a, jpvt, tau, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatCgeqp3StridedBatched(handle, m, n, a, lda, stride_a, jpvt, tau, info, count) &
        bind(c, name="manymatCgeqp3StridedBatched")
      import
      type(c_ptr), value :: handle, a, jpvt, tau, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatZgeqp3StridedBatched(handle, m, n, a, lda, stride_a, jpvt, tau, info, count) &
        bind(c, name="manymatZgeqp3StridedBatched")
      import
      type(c_ptr), value :: handle, a, jpvt, tau, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function

    ! Eigenvalues w and right eigenvectors V of a general A, which is not modified. Both are complex, even if A is
    ! real. Each vector has norm one. With MANYMAT_EIG_MODE_NOVECTOR, V is ignored.
    integer(c_int) function manymatSgeevStridedBatched(handle, jobvr, n, a, lda, stride_a, w, v, ldv, stride_v, info, &
        count) &
        bind(c, name="manymatSgeevStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, v, info
      integer(c_int), value :: jobvr, n, lda, ldv, count
      integer(c_long_long), value :: stride_a, stride_v
    end function
    integer(c_int) function manymatDgeevStridedBatched(handle, jobvr, n, a, lda, stride_a, w, v, ldv, stride_v, info, &
        count) &
        bind(c, name="manymatDgeevStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, v, info
      integer(c_int), value :: jobvr, n, lda, ldv, count
      integer(c_long_long), value :: stride_a, stride_v
    end function
    integer(c_int) function manymatCgeevStridedBatched(handle, jobvr, n, a, lda, stride_a, w, v, ldv, stride_v, info, &
        count) &
        bind(c, name="manymatCgeevStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, v, info
      integer(c_int), value :: jobvr, n, lda, ldv, count
      integer(c_long_long), value :: stride_a, stride_v
    end function
    integer(c_int) function manymatZgeevStridedBatched(handle, jobvr, n, a, lda, stride_a, w, v, ldv, stride_v, info, &
        count) &
        bind(c, name="manymatZgeevStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, v, info
      integer(c_int), value :: jobvr, n, lda, ldv, count
      integer(c_long_long), value :: stride_a, stride_v
    end function

    ! Schur decomposition A = Z T Z^H, without modifying A. T and Z are real if A is. The n eigenvalues w are
    ! always complex.
    integer(c_int) function manymatSgeesStridedBatched(handle, n, a, lda, stride_a, w, t, ldt, stride_t, z, ldz, &
        stride_z, info, count) &
        bind(c, name="manymatSgeesStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, t, z, info
      integer(c_int), value :: n, lda, ldt, ldz, count
      integer(c_long_long), value :: stride_a, stride_t, stride_z
    end function
    integer(c_int) function manymatDgeesStridedBatched(handle, n, a, lda, stride_a, w, t, ldt, stride_t, z, ldz, &
        stride_z, info, count) &
        bind(c, name="manymatDgeesStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, t, z, info
      integer(c_int), value :: n, lda, ldt, ldz, count
      integer(c_long_long), value :: stride_a, stride_t, stride_z
    end function
    integer(c_int) function manymatCgeesStridedBatched(handle, n, a, lda, stride_a, w, t, ldt, stride_t, z, ldz, &
        stride_z, info, count) &
        bind(c, name="manymatCgeesStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, t, z, info
      integer(c_int), value :: n, lda, ldt, ldz, count
      integer(c_long_long), value :: stride_a, stride_t, stride_z
    end function
    integer(c_int) function manymatZgeesStridedBatched(handle, n, a, lda, stride_a, w, t, ldt, stride_t, z, ldz, &
        stride_z, info, count) &
        bind(c, name="manymatZgeesStridedBatched")
      import
      type(c_ptr), value :: handle, a, w, t, z, info
      integer(c_int), value :: n, lda, ldt, ldz, count
      integer(c_long_long), value :: stride_a, stride_t, stride_z
    end function

    ! Solves op(A) X + isgn X op(B) = C for Schur forms A and B of orders m and n, where isgn is 1 or -1. X
    ! overwrites C. info is 1 if there is no unique solution, and 2 if it overflows.
    integer(c_int) function manymatStrsylStridedBatched(handle, trana, tranb, isgn, m, n, a, lda, stride_a, b, ldb, &
        stride_b, c, ldc, stride_c, info, count) &
        bind(c, name="manymatStrsylStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c, info
      integer(c_int), value :: trana, tranb, isgn, m, n, lda, ldb, ldc, count
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatDtrsylStridedBatched(handle, trana, tranb, isgn, m, n, a, lda, stride_a, b, ldb, &
        stride_b, c, ldc, stride_c, info, count) &
        bind(c, name="manymatDtrsylStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c, info
      integer(c_int), value :: trana, tranb, isgn, m, n, lda, ldb, ldc, count
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatCtrsylStridedBatched(handle, trana, tranb, isgn, m, n, a, lda, stride_a, b, ldb, &
        stride_b, c, ldc, stride_c, info, count) &
        bind(c, name="manymatCtrsylStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c, info
      integer(c_int), value :: trana, tranb, isgn, m, n, lda, ldb, ldc, count
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function
    integer(c_int) function manymatZtrsylStridedBatched(handle, trana, tranb, isgn, m, n, a, lda, stride_a, b, ldb, &
        stride_b, c, ldc, stride_c, info, count) &
        bind(c, name="manymatZtrsylStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, c, info
      integer(c_int), value :: trana, tranb, isgn, m, n, lda, ldb, ldc, count
      integer(c_long_long), value :: stride_a, stride_b, stride_c
    end function

    ! Solves A Z = B Z diag(w) for a symmetric or Hermitian A and a positive definite B. Only their triangles uplo
    ! are read. Each item has n eigenvalues w in ascending order, and Z^H B Z is the identity.
    integer(c_int) function manymatSsygvStridedBatched(handle, uplo, n, a, lda, stride_a, b, ldb, stride_b, w, z, &
        ldz, stride_z, info, count) &
        bind(c, name="manymatSsygvStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, w, z, info
      integer(c_int), value :: uplo, n, lda, ldb, ldz, count
      integer(c_long_long), value :: stride_a, stride_b, stride_z
    end function
    integer(c_int) function manymatDsygvStridedBatched(handle, uplo, n, a, lda, stride_a, b, ldb, stride_b, w, z, &
        ldz, stride_z, info, count) &
        bind(c, name="manymatDsygvStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, w, z, info
      integer(c_int), value :: uplo, n, lda, ldb, ldz, count
      integer(c_long_long), value :: stride_a, stride_b, stride_z
    end function
    integer(c_int) function manymatChegvStridedBatched(handle, uplo, n, a, lda, stride_a, b, ldb, stride_b, w, z, &
        ldz, stride_z, info, count) &
        bind(c, name="manymatChegvStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, w, z, info
      integer(c_int), value :: uplo, n, lda, ldb, ldz, count
      integer(c_long_long), value :: stride_a, stride_b, stride_z
    end function
    integer(c_int) function manymatZhegvStridedBatched(handle, uplo, n, a, lda, stride_a, b, ldb, stride_b, w, z, &
        ldz, stride_z, info, count) &
        bind(c, name="manymatZhegvStridedBatched")
      import
      type(c_ptr), value :: handle, a, b, w, z, info
      integer(c_int), value :: uplo, n, lda, ldb, ldz, count
      integer(c_long_long), value :: stride_a, stride_b, stride_z
    end function

    ! Computes the n by m pseudo-inverse X of an m by n A. rcond is as for gelsd.
    integer(c_int) function manymatSpinvStridedBatched(handle, m, n, a, lda, stride_a, rcond, x, ldx, stride_x, info, &
        count) &
        bind(c, name="manymatSpinvStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: m, n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
      real(c_float), intent(in) :: rcond
    end function
    integer(c_int) function manymatDpinvStridedBatched(handle, m, n, a, lda, stride_a, rcond, x, ldx, stride_x, info, &
        count) &
        bind(c, name="manymatDpinvStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: m, n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
      real(c_double), intent(in) :: rcond
    end function
    integer(c_int) function manymatCpinvStridedBatched(handle, m, n, a, lda, stride_a, rcond, x, ldx, stride_x, info, &
        count) &
        bind(c, name="manymatCpinvStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: m, n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
      real(c_float), intent(in) :: rcond
    end function
    integer(c_int) function manymatZpinvStridedBatched(handle, m, n, a, lda, stride_a, rcond, x, ldx, stride_x, info, &
        count) &
        bind(c, name="manymatZpinvStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: m, n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
      real(c_double), intent(in) :: rcond
    end function

    ! Counts the singular values of an m by n A that exceed rcond times the largest. rcond is as for gelsd.
    integer(c_int) function manymatSmatrixRankStridedBatched(handle, m, n, a, lda, stride_a, rcond, rank, info, &
        count) &
        bind(c, name="manymatSmatrixRankStridedBatched")
      import
      type(c_ptr), value :: handle, a, rank, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
      real(c_float), intent(in) :: rcond
    end function
    integer(c_int) function manymatDmatrixRankStridedBatched(handle, m, n, a, lda, stride_a, rcond, rank, info, &
        count) &
        bind(c, name="manymatDmatrixRankStridedBatched")
      import
      type(c_ptr), value :: handle, a, rank, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
      real(c_double), intent(in) :: rcond
    end function
    integer(c_int) function manymatCmatrixRankStridedBatched(handle, m, n, a, lda, stride_a, rcond, rank, info, &
        count) &
        bind(c, name="manymatCmatrixRankStridedBatched")
      import
      type(c_ptr), value :: handle, a, rank, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
      real(c_float), intent(in) :: rcond
    end function
    integer(c_int) function manymatZmatrixRankStridedBatched(handle, m, n, a, lda, stride_a, rcond, rank, info, &
        count) &
        bind(c, name="manymatZmatrixRankStridedBatched")
      import
      type(c_ptr), value :: handle, a, rank, info
      integer(c_int), value :: m, n, lda, count
      integer(c_long_long), value :: stride_a
      real(c_double), intent(in) :: rcond
    end function

    ! Computes the condition number of an m by n A, which must be square unless the norm is MANYMAT_NORM_TWO.
    integer(c_int) function manymatScondStridedBatched(handle, norm, m, n, a, lda, stride_a, cond, info, count) &
        bind(c, name="manymatScondStridedBatched")
      import
      type(c_ptr), value :: handle, a, cond, info
      integer(c_int), value :: norm, m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatDcondStridedBatched(handle, norm, m, n, a, lda, stride_a, cond, info, count) &
        bind(c, name="manymatDcondStridedBatched")
      import
      type(c_ptr), value :: handle, a, cond, info
      integer(c_int), value :: norm, m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatCcondStridedBatched(handle, norm, m, n, a, lda, stride_a, cond, info, count) &
        bind(c, name="manymatCcondStridedBatched")
      import
      type(c_ptr), value :: handle, a, cond, info
      integer(c_int), value :: norm, m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatZcondStridedBatched(handle, norm, m, n, a, lda, stride_a, cond, info, count) &
        bind(c, name="manymatZcondStridedBatched")
      import
      type(c_ptr), value :: handle, a, cond, info
      integer(c_int), value :: norm, m, n, lda, count
      integer(c_long_long), value :: stride_a
    end function

    ! Computes the reciprocal condition number in the 1-norm or the infinity norm, given the factors from getrf
    ! and each item's norm anorm before that.
    integer(c_int) function manymatSgeconStridedBatched(handle, norm, n, a, lda, stride_a, anorm, rcond, info, count) &
        bind(c, name="manymatSgeconStridedBatched")
      import
      type(c_ptr), value :: handle, a, anorm, rcond, info
      integer(c_int), value :: norm, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatDgeconStridedBatched(handle, norm, n, a, lda, stride_a, anorm, rcond, info, count) &
        bind(c, name="manymatDgeconStridedBatched")
      import
      type(c_ptr), value :: handle, a, anorm, rcond, info
      integer(c_int), value :: norm, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatCgeconStridedBatched(handle, norm, n, a, lda, stride_a, anorm, rcond, info, count) &
        bind(c, name="manymatCgeconStridedBatched")
      import
      type(c_ptr), value :: handle, a, anorm, rcond, info
      integer(c_int), value :: norm, n, lda, count
      integer(c_long_long), value :: stride_a
    end function
    integer(c_int) function manymatZgeconStridedBatched(handle, norm, n, a, lda, stride_a, anorm, rcond, info, count) &
        bind(c, name="manymatZgeconStridedBatched")
      import
      type(c_ptr), value :: handle, a, anorm, rcond, info
      integer(c_int), value :: norm, n, lda, count
      integer(c_long_long), value :: stride_a
    end function

    ! Polar decomposition of an m by n A, into an m by n U and a positive semidefinite P. That is A = P U with an
    ! m by m P (left side), or A = U P with an n by n P (right side).
    integer(c_int) function manymatSpolarStridedBatched(handle, side, m, n, a, lda, stride_a, u, ldu, stride_u, p, &
        ldp, stride_p, info, count) &
        bind(c, name="manymatSpolarStridedBatched")
      import
      type(c_ptr), value :: handle, a, u, p, info
      integer(c_int), value :: side, m, n, lda, ldu, ldp, count
      integer(c_long_long), value :: stride_a, stride_u, stride_p
    end function
    integer(c_int) function manymatDpolarStridedBatched(handle, side, m, n, a, lda, stride_a, u, ldu, stride_u, p, &
        ldp, stride_p, info, count) &
        bind(c, name="manymatDpolarStridedBatched")
      import
      type(c_ptr), value :: handle, a, u, p, info
      integer(c_int), value :: side, m, n, lda, ldu, ldp, count
      integer(c_long_long), value :: stride_a, stride_u, stride_p
    end function
    integer(c_int) function manymatCpolarStridedBatched(handle, side, m, n, a, lda, stride_a, u, ldu, stride_u, p, &
        ldp, stride_p, info, count) &
        bind(c, name="manymatCpolarStridedBatched")
      import
      type(c_ptr), value :: handle, a, u, p, info
      integer(c_int), value :: side, m, n, lda, ldu, ldp, count
      integer(c_long_long), value :: stride_a, stride_u, stride_p
    end function
    integer(c_int) function manymatZpolarStridedBatched(handle, side, m, n, a, lda, stride_a, u, ldu, stride_u, p, &
        ldp, stride_p, info, count) &
        bind(c, name="manymatZpolarStridedBatched")
      import
      type(c_ptr), value :: handle, a, u, p, info
      integer(c_int), value :: side, m, n, lda, ldu, ldp, count
      integer(c_long_long), value :: stride_a, stride_u, stride_p
    end function

    ! Computes the matrix exponential X of A.
    integer(c_int) function manymatSexpmStridedBatched(handle, n, a, lda, stride_a, x, ldx, stride_x, info, count) &
        bind(c, name="manymatSexpmStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatDexpmStridedBatched(handle, n, a, lda, stride_a, x, ldx, stride_x, info, count) &
        bind(c, name="manymatDexpmStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatCexpmStridedBatched(handle, n, a, lda, stride_a, x, ldx, stride_x, info, count) &
        bind(c, name="manymatCexpmStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatZexpmStridedBatched(handle, n, a, lda, stride_a, x, ldx, stride_x, info, count) &
        bind(c, name="manymatZexpmStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function

    ! Computes the principal square root X of A. A real A with a negative eigenvalue fails.
    integer(c_int) function manymatSsqrtmStridedBatched(handle, n, a, lda, stride_a, x, ldx, stride_x, info, count) &
        bind(c, name="manymatSsqrtmStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatDsqrtmStridedBatched(handle, n, a, lda, stride_a, x, ldx, stride_x, info, count) &
        bind(c, name="manymatDsqrtmStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatCsqrtmStridedBatched(handle, n, a, lda, stride_a, x, ldx, stride_x, info, count) &
        bind(c, name="manymatCsqrtmStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatZsqrtmStridedBatched(handle, n, a, lda, stride_a, x, ldx, stride_x, info, count) &
        bind(c, name="manymatZsqrtmStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function

    ! Computes X = A^k. For a negative k, a singular A fails.
    integer(c_int) function manymatSmatrixPowerStridedBatched(handle, n, k, a, lda, stride_a, x, ldx, stride_x, info, &
        count) &
        bind(c, name="manymatSmatrixPowerStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, k, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatDmatrixPowerStridedBatched(handle, n, k, a, lda, stride_a, x, ldx, stride_x, info, &
        count) &
        bind(c, name="manymatDmatrixPowerStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, k, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatCmatrixPowerStridedBatched(handle, n, k, a, lda, stride_a, x, ldx, stride_x, info, &
        count) &
        bind(c, name="manymatCmatrixPowerStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, k, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatZmatrixPowerStridedBatched(handle, n, k, a, lda, stride_a, x, ldx, stride_x, info, &
        count) &
        bind(c, name="manymatZmatrixPowerStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: n, k, lda, ldx, count
      integer(c_long_long), value :: stride_a, stride_x
    end function

    ! Turns the Cholesky factor in the triangle uplo of A into that of the matrix plus x x^H.
    integer(c_int) function manymatScholeskyUpdateStridedBatched(handle, uplo, n, a, lda, stride_a, x, stride_x, &
        info, count) &
        bind(c, name="manymatScholeskyUpdateStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatDcholeskyUpdateStridedBatched(handle, uplo, n, a, lda, stride_a, x, stride_x, &
        info, count) &
        bind(c, name="manymatDcholeskyUpdateStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatCcholeskyUpdateStridedBatched(handle, uplo, n, a, lda, stride_a, x, stride_x, &
        info, count) &
        bind(c, name="manymatCcholeskyUpdateStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatZcholeskyUpdateStridedBatched(handle, uplo, n, a, lda, stride_a, x, stride_x, &
        info, count) &
        bind(c, name="manymatZcholeskyUpdateStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a, stride_x
    end function

    ! The same for the matrix minus x x^H, which fails if that is not positive definite.
    integer(c_int) function manymatScholeskyDowndateStridedBatched(handle, uplo, n, a, lda, stride_a, x, stride_x, &
        info, count) &
        bind(c, name="manymatScholeskyDowndateStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatDcholeskyDowndateStridedBatched(handle, uplo, n, a, lda, stride_a, x, stride_x, &
        info, count) &
        bind(c, name="manymatDcholeskyDowndateStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatCcholeskyDowndateStridedBatched(handle, uplo, n, a, lda, stride_a, x, stride_x, &
        info, count) &
        bind(c, name="manymatCcholeskyDowndateStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a, stride_x
    end function
    integer(c_int) function manymatZcholeskyDowndateStridedBatched(handle, uplo, n, a, lda, stride_a, x, stride_x, &
        info, count) &
        bind(c, name="manymatZcholeskyDowndateStridedBatched")
      import
      type(c_ptr), value :: handle, a, x, info
      integer(c_int), value :: uplo, n, lda, count
      integer(c_long_long), value :: stride_a, stride_x
    end function

    ! gemm on arrays of pointers. The arrays are in device memory too. OpenCL has no addresses, so no routine
    ! takes such arrays there.
    integer(c_int) function manymatSgemmBatched(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, &
        count) &
        bind(c, name="manymatSgemmBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: transa, transb, m, n, k, lda, ldb, ldc, count
      real(c_float), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatDgemmBatched(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, &
        count) &
        bind(c, name="manymatDgemmBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: transa, transb, m, n, k, lda, ldb, ldc, count
      real(c_double), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatCgemmBatched(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, &
        count) &
        bind(c, name="manymatCgemmBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: transa, transb, m, n, k, lda, ldb, ldc, count
      complex(c_float_complex), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatZgemmBatched(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, &
        count) &
        bind(c, name="manymatZgemmBatched")
      import
      type(c_ptr), value :: handle, a, b, c
      integer(c_int), value :: transa, transb, m, n, k, lda, ldb, ldc, count
      complex(c_double_complex), intent(in) :: alpha, beta
    end function

    ! gemv on arrays of pointers.
    integer(c_int) function manymatSgemvBatched(handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy, count) &
        bind(c, name="manymatSgemvBatched")
      import
      type(c_ptr), value :: handle, a, x, y
      integer(c_int), value :: trans, m, n, lda, incx, incy, count
      real(c_float), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatDgemvBatched(handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy, count) &
        bind(c, name="manymatDgemvBatched")
      import
      type(c_ptr), value :: handle, a, x, y
      integer(c_int), value :: trans, m, n, lda, incx, incy, count
      real(c_double), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatCgemvBatched(handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy, count) &
        bind(c, name="manymatCgemvBatched")
      import
      type(c_ptr), value :: handle, a, x, y
      integer(c_int), value :: trans, m, n, lda, incx, incy, count
      complex(c_float_complex), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatZgemvBatched(handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy, count) &
        bind(c, name="manymatZgemvBatched")
      import
      type(c_ptr), value :: handle, a, x, y
      integer(c_int), value :: trans, m, n, lda, incx, incy, count
      complex(c_double_complex), intent(in) :: alpha, beta
    end function

    ! trsm on arrays of pointers.
    integer(c_int) function manymatStrsmBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, count) &
        bind(c, name="manymatStrsmBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, count
      real(c_float), intent(in) :: alpha
    end function
    integer(c_int) function manymatDtrsmBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, count) &
        bind(c, name="manymatDtrsmBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, count
      real(c_double), intent(in) :: alpha
    end function
    integer(c_int) function manymatCtrsmBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, count) &
        bind(c, name="manymatCtrsmBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, count
      complex(c_float_complex), intent(in) :: alpha
    end function
    integer(c_int) function manymatZtrsmBatched(handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, count) &
        bind(c, name="manymatZtrsmBatched")
      import
      type(c_ptr), value :: handle, a, b
      integer(c_int), value :: side, uplo, trans, diag, m, n, lda, ldb, count
      complex(c_double_complex), intent(in) :: alpha
    end function

    ! getrf on an array of pointers.
    integer(c_int) function manymatSgetrfBatched(handle, n, a, lda, pivots, info, count) &
        bind(c, name="manymatSgetrfBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: n, lda, count
    end function
    integer(c_int) function manymatDgetrfBatched(handle, n, a, lda, pivots, info, count) &
        bind(c, name="manymatDgetrfBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: n, lda, count
    end function
    integer(c_int) function manymatCgetrfBatched(handle, n, a, lda, pivots, info, count) &
        bind(c, name="manymatCgetrfBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: n, lda, count
    end function
    integer(c_int) function manymatZgetrfBatched(handle, n, a, lda, pivots, info, count) &
        bind(c, name="manymatZgetrfBatched")
      import
      type(c_ptr), value :: handle, a, pivots, info
      integer(c_int), value :: n, lda, count
    end function

    ! getrs on arrays of pointers. As in cuBLAS, this function's info is in host memory. It is set to -j if the
    ! j-th parameter after the handle is invalid, and otherwise to zero.
    integer(c_int) function manymatSgetrsBatched(handle, trans, n, nrhs, a, lda, pivots, b, ldb, info, count) &
        bind(c, name="manymatSgetrsBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: trans, n, nrhs, lda, ldb, count
      integer(c_int), intent(out) :: info
    end function
    integer(c_int) function manymatDgetrsBatched(handle, trans, n, nrhs, a, lda, pivots, b, ldb, info, count) &
        bind(c, name="manymatDgetrsBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: trans, n, nrhs, lda, ldb, count
      integer(c_int), intent(out) :: info
    end function
    integer(c_int) function manymatCgetrsBatched(handle, trans, n, nrhs, a, lda, pivots, b, ldb, info, count) &
        bind(c, name="manymatCgetrsBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: trans, n, nrhs, lda, ldb, count
      integer(c_int), intent(out) :: info
    end function
    integer(c_int) function manymatZgetrsBatched(handle, trans, n, nrhs, a, lda, pivots, b, ldb, info, count) &
        bind(c, name="manymatZgetrsBatched")
      import
      type(c_ptr), value :: handle, a, pivots, b
      integer(c_int), value :: trans, n, nrhs, lda, ldb, count
      integer(c_int), intent(out) :: info
    end function

    ! getri on arrays of pointers.
    integer(c_int) function manymatSgetriBatched(handle, n, a, lda, pivots, c, ldc, info, count) &
        bind(c, name="manymatSgetriBatched")
      import
      type(c_ptr), value :: handle, a, pivots, c, info
      integer(c_int), value :: n, lda, ldc, count
    end function
    integer(c_int) function manymatDgetriBatched(handle, n, a, lda, pivots, c, ldc, info, count) &
        bind(c, name="manymatDgetriBatched")
      import
      type(c_ptr), value :: handle, a, pivots, c, info
      integer(c_int), value :: n, lda, ldc, count
    end function
    integer(c_int) function manymatCgetriBatched(handle, n, a, lda, pivots, c, ldc, info, count) &
        bind(c, name="manymatCgetriBatched")
      import
      type(c_ptr), value :: handle, a, pivots, c, info
      integer(c_int), value :: n, lda, ldc, count
    end function
    integer(c_int) function manymatZgetriBatched(handle, n, a, lda, pivots, c, ldc, info, count) &
        bind(c, name="manymatZgetriBatched")
      import
      type(c_ptr), value :: handle, a, pivots, c, info
      integer(c_int), value :: n, lda, ldc, count
    end function

    ! Computes C = A^-1 on arrays of pointers, for any n. To work in place, pass A as C too.
    integer(c_int) function manymatSmatinvBatched(handle, n, a, lda, c, ldc, info, count) &
        bind(c, name="manymatSmatinvBatched")
      import
      type(c_ptr), value :: handle, a, c, info
      integer(c_int), value :: n, lda, ldc, count
    end function
    integer(c_int) function manymatDmatinvBatched(handle, n, a, lda, c, ldc, info, count) &
        bind(c, name="manymatDmatinvBatched")
      import
      type(c_ptr), value :: handle, a, c, info
      integer(c_int), value :: n, lda, ldc, count
    end function
    integer(c_int) function manymatCmatinvBatched(handle, n, a, lda, c, ldc, info, count) &
        bind(c, name="manymatCmatinvBatched")
      import
      type(c_ptr), value :: handle, a, c, info
      integer(c_int), value :: n, lda, ldc, count
    end function
    integer(c_int) function manymatZmatinvBatched(handle, n, a, lda, c, ldc, info, count) &
        bind(c, name="manymatZmatinvBatched")
      import
      type(c_ptr), value :: handle, a, c, info
      integer(c_int), value :: n, lda, ldc, count
    end function

    ! geqrf on arrays of pointers. Each pointer of tau is to min(m, n) elements. info is in host memory, as for
    ! getrsBatched.
    integer(c_int) function manymatSgeqrfBatched(handle, m, n, a, lda, tau, info, count) &
        bind(c, name="manymatSgeqrfBatched")
      import
      type(c_ptr), value :: handle, a, tau
      integer(c_int), value :: m, n, lda, count
      integer(c_int), intent(out) :: info
    end function
    integer(c_int) function manymatDgeqrfBatched(handle, m, n, a, lda, tau, info, count) &
        bind(c, name="manymatDgeqrfBatched")
      import
      type(c_ptr), value :: handle, a, tau
      integer(c_int), value :: m, n, lda, count
      integer(c_int), intent(out) :: info
    end function
    integer(c_int) function manymatCgeqrfBatched(handle, m, n, a, lda, tau, info, count) &
        bind(c, name="manymatCgeqrfBatched")
      import
      type(c_ptr), value :: handle, a, tau
      integer(c_int), value :: m, n, lda, count
      integer(c_int), intent(out) :: info
    end function
    integer(c_int) function manymatZgeqrfBatched(handle, m, n, a, lda, tau, info, count) &
        bind(c, name="manymatZgeqrfBatched")
      import
      type(c_ptr), value :: handle, a, tau
      integer(c_int), value :: m, n, lda, count
      integer(c_int), intent(out) :: info
    end function

    ! gels on arrays of pointers. As in cuBLAS, trans must be MANYMAT_OP_N. info is in host memory, as for
    ! getrsBatched. Unless it is null, device_info receives the info of each item.
    integer(c_int) function manymatSgelsBatched(handle, trans, m, n, nrhs, a, lda, b, ldb, info, device_info, count) &
        bind(c, name="manymatSgelsBatched")
      import
      type(c_ptr), value :: handle, a, b, device_info
      integer(c_int), value :: trans, m, n, nrhs, lda, ldb, count
      integer(c_int), intent(out) :: info
    end function
    integer(c_int) function manymatDgelsBatched(handle, trans, m, n, nrhs, a, lda, b, ldb, info, device_info, count) &
        bind(c, name="manymatDgelsBatched")
      import
      type(c_ptr), value :: handle, a, b, device_info
      integer(c_int), value :: trans, m, n, nrhs, lda, ldb, count
      integer(c_int), intent(out) :: info
    end function
    integer(c_int) function manymatCgelsBatched(handle, trans, m, n, nrhs, a, lda, b, ldb, info, device_info, count) &
        bind(c, name="manymatCgelsBatched")
      import
      type(c_ptr), value :: handle, a, b, device_info
      integer(c_int), value :: trans, m, n, nrhs, lda, ldb, count
      integer(c_int), intent(out) :: info
    end function
    integer(c_int) function manymatZgelsBatched(handle, trans, m, n, nrhs, a, lda, b, ldb, info, device_info, count) &
        bind(c, name="manymatZgelsBatched")
      import
      type(c_ptr), value :: handle, a, b, device_info
      integer(c_int), value :: trans, m, n, nrhs, lda, ldb, count
      integer(c_int), intent(out) :: info
    end function

    ! potrf on an array of pointers, as in cuSOLVER.
    integer(c_int) function manymatSpotrfBatched(handle, uplo, n, a, lda, info, count) &
        bind(c, name="manymatSpotrfBatched")
      import
      type(c_ptr), value :: handle, a, info
      integer(c_int), value :: uplo, n, lda, count
    end function
    integer(c_int) function manymatDpotrfBatched(handle, uplo, n, a, lda, info, count) &
        bind(c, name="manymatDpotrfBatched")
      import
      type(c_ptr), value :: handle, a, info
      integer(c_int), value :: uplo, n, lda, count
    end function
    integer(c_int) function manymatCpotrfBatched(handle, uplo, n, a, lda, info, count) &
        bind(c, name="manymatCpotrfBatched")
      import
      type(c_ptr), value :: handle, a, info
      integer(c_int), value :: uplo, n, lda, count
    end function
    integer(c_int) function manymatZpotrfBatched(handle, uplo, n, a, lda, info, count) &
        bind(c, name="manymatZpotrfBatched")
      import
      type(c_ptr), value :: handle, a, info
      integer(c_int), value :: uplo, n, lda, count
    end function

    ! potrs on arrays of pointers, as in cuSOLVER but for any nrhs. A is only read. info is one element of device
    ! memory for the whole batch, which is set to zero.
    integer(c_int) function manymatSpotrsBatched(handle, uplo, n, nrhs, a, lda, b, ldb, info, count) &
        bind(c, name="manymatSpotrsBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
    end function
    integer(c_int) function manymatDpotrsBatched(handle, uplo, n, nrhs, a, lda, b, ldb, info, count) &
        bind(c, name="manymatDpotrsBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
    end function
    integer(c_int) function manymatCpotrsBatched(handle, uplo, n, nrhs, a, lda, b, ldb, info, count) &
        bind(c, name="manymatCpotrsBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
    end function
    integer(c_int) function manymatZpotrsBatched(handle, uplo, n, nrhs, a, lda, b, ldb, info, count) &
        bind(c, name="manymatZpotrsBatched")
      import
      type(c_ptr), value :: handle, a, b, info
      integer(c_int), value :: uplo, n, nrhs, lda, ldb, count
    end function

    ! Creates the parameters of syevjBatched, heevjBatched or gesvdjBatched.
    integer(c_int) function manymatCreateSyevjInfo(params) &
        bind(c, name="manymatCreateSyevjInfo")
      import
      type(c_ptr), intent(out) :: params
    end function
    integer(c_int) function manymatCreateGesvdjInfo(params) &
        bind(c, name="manymatCreateGesvdjInfo")
      import
      type(c_ptr), intent(out) :: params
    end function

    ! Destroys the parameters.
    integer(c_int) function manymatDestroySyevjInfo(params) &
        bind(c, name="manymatDestroySyevjInfo")
      import
      type(c_ptr), value :: params
    end function
    integer(c_int) function manymatDestroyGesvdjInfo(params) &
        bind(c, name="manymatDestroyGesvdjInfo")
      import
      type(c_ptr), value :: params
    end function

    ! Has no effect, because the solvers always converge to working precision.
    integer(c_int) function manymatXsyevjSetTolerance(params, tolerance) &
        bind(c, name="manymatXsyevjSetTolerance")
      import
      type(c_ptr), value :: params
      real(c_double), value :: tolerance
    end function
    integer(c_int) function manymatXgesvdjSetTolerance(params, tolerance) &
        bind(c, name="manymatXgesvdjSetTolerance")
      import
      type(c_ptr), value :: params
      real(c_double), value :: tolerance
    end function

    ! Has no effect, because the solvers always converge to working precision.
    integer(c_int) function manymatXsyevjSetMaxSweeps(params, max_sweeps) &
        bind(c, name="manymatXsyevjSetMaxSweeps")
      import
      type(c_ptr), value :: params
      integer(c_int), value :: max_sweeps
    end function
    integer(c_int) function manymatXgesvdjSetMaxSweeps(params, max_sweeps) &
        bind(c, name="manymatXgesvdjSetMaxSweeps")
      import
      type(c_ptr), value :: params
      integer(c_int), value :: max_sweeps
    end function

    ! Has no effect, because the results are always sorted.
    integer(c_int) function manymatXsyevjSetSortEig(params, sorts) &
        bind(c, name="manymatXsyevjSetSortEig")
      import
      type(c_ptr), value :: params
      integer(c_int), value :: sorts
    end function
    integer(c_int) function manymatXgesvdjSetSortEig(params, sorts) &
        bind(c, name="manymatXgesvdjSetSortEig")
      import
      type(c_ptr), value :: params
      integer(c_int), value :: sorts
    end function

    ! Checks the sizes, and gets the number of elements that work needs. That is always one.
    integer(c_int) function manymatSsyevjBatched_bufferSize(handle, jobz, uplo, n, a, lda, w, lwork, params, count) &
        bind(c, name="manymatSsyevjBatched_bufferSize")
      import
      type(c_ptr), value :: handle, a, w, params
      integer(c_int), value :: jobz, uplo, n, lda, count
      integer(c_int), intent(out) :: lwork
    end function
    integer(c_int) function manymatDsyevjBatched_bufferSize(handle, jobz, uplo, n, a, lda, w, lwork, params, count) &
        bind(c, name="manymatDsyevjBatched_bufferSize")
      import
      type(c_ptr), value :: handle, a, w, params
      integer(c_int), value :: jobz, uplo, n, lda, count
      integer(c_int), intent(out) :: lwork
    end function
    integer(c_int) function manymatCheevjBatched_bufferSize(handle, jobz, uplo, n, a, lda, w, lwork, params, count) &
        bind(c, name="manymatCheevjBatched_bufferSize")
      import
      type(c_ptr), value :: handle, a, w, params
      integer(c_int), value :: jobz, uplo, n, lda, count
      integer(c_int), intent(out) :: lwork
    end function
    integer(c_int) function manymatZheevjBatched_bufferSize(handle, jobz, uplo, n, a, lda, w, lwork, params, count) &
        bind(c, name="manymatZheevjBatched_bufferSize")
      import
      type(c_ptr), value :: handle, a, w, params
      integer(c_int), value :: jobz, uplo, n, lda, count
      integer(c_int), intent(out) :: lwork
    end function

    ! syev or heev with cuSOLVER's arguments. The matrices are lda n elements apart, and with
    ! MANYMAT_EIG_MODE_VECTOR the eigenvectors overwrite them. work is not used.
    integer(c_int) function manymatSsyevjBatched(handle, jobz, uplo, n, a, lda, w, work, lwork, info, params, count) &
        bind(c, name="manymatSsyevjBatched")
      import
      type(c_ptr), value :: handle, a, w, work, info, params
      integer(c_int), value :: jobz, uplo, n, lda, lwork, count
    end function
    integer(c_int) function manymatDsyevjBatched(handle, jobz, uplo, n, a, lda, w, work, lwork, info, params, count) &
        bind(c, name="manymatDsyevjBatched")
      import
      type(c_ptr), value :: handle, a, w, work, info, params
      integer(c_int), value :: jobz, uplo, n, lda, lwork, count
    end function
    integer(c_int) function manymatCheevjBatched(handle, jobz, uplo, n, a, lda, w, work, lwork, info, params, count) &
        bind(c, name="manymatCheevjBatched")
      import
      type(c_ptr), value :: handle, a, w, work, info, params
      integer(c_int), value :: jobz, uplo, n, lda, lwork, count
    end function
    integer(c_int) function manymatZheevjBatched(handle, jobz, uplo, n, a, lda, w, work, lwork, info, params, count) &
        bind(c, name="manymatZheevjBatched")
      import
      type(c_ptr), value :: handle, a, w, work, info, params
      integer(c_int), value :: jobz, uplo, n, lda, lwork, count
    end function

    ! Checks the sizes, and gets the number of elements that work needs. That is always one.
    integer(c_int) function manymatSgesvdjBatched_bufferSize(handle, jobz, m, n, a, lda, s, u, ldu, v, ldv, lwork, &
        params, count) &
        bind(c, name="manymatSgesvdjBatched_bufferSize")
      import
      type(c_ptr), value :: handle, a, s, u, v, params
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, count
      integer(c_int), intent(out) :: lwork
    end function
    integer(c_int) function manymatDgesvdjBatched_bufferSize(handle, jobz, m, n, a, lda, s, u, ldu, v, ldv, lwork, &
        params, count) &
        bind(c, name="manymatDgesvdjBatched_bufferSize")
      import
      type(c_ptr), value :: handle, a, s, u, v, params
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, count
      integer(c_int), intent(out) :: lwork
    end function
    integer(c_int) function manymatCgesvdjBatched_bufferSize(handle, jobz, m, n, a, lda, s, u, ldu, v, ldv, lwork, &
        params, count) &
        bind(c, name="manymatCgesvdjBatched_bufferSize")
      import
      type(c_ptr), value :: handle, a, s, u, v, params
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, count
      integer(c_int), intent(out) :: lwork
    end function
    integer(c_int) function manymatZgesvdjBatched_bufferSize(handle, jobz, m, n, a, lda, s, u, ldu, v, ldv, lwork, &
        params, count) &
        bind(c, name="manymatZgesvdjBatched_bufferSize")
      import
      type(c_ptr), value :: handle, a, s, u, v, params
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, count
      integer(c_int), intent(out) :: lwork
    end function

    ! The full singular value decomposition A = U diag(s) V^H with cuSOLVER's arguments. A is m by n, U is m by m,
    ! and V is n by n. Their matrices are lda n, ldu m and ldv n elements apart. A is not modified, and work is not
    ! used. With MANYMAT_EIG_MODE_NOVECTOR, U and V are ignored.
    integer(c_int) function manymatSgesvdjBatched(handle, jobz, m, n, a, lda, s, u, ldu, v, ldv, work, lwork, info, &
        params, count) &
        bind(c, name="manymatSgesvdjBatched")
      import
      type(c_ptr), value :: handle, a, s, u, v, work, info, params
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, lwork, count
    end function
    integer(c_int) function manymatDgesvdjBatched(handle, jobz, m, n, a, lda, s, u, ldu, v, ldv, work, lwork, info, &
        params, count) &
        bind(c, name="manymatDgesvdjBatched")
      import
      type(c_ptr), value :: handle, a, s, u, v, work, info, params
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, lwork, count
    end function
    integer(c_int) function manymatCgesvdjBatched(handle, jobz, m, n, a, lda, s, u, ldu, v, ldv, work, lwork, info, &
        params, count) &
        bind(c, name="manymatCgesvdjBatched")
      import
      type(c_ptr), value :: handle, a, s, u, v, work, info, params
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, lwork, count
    end function
    integer(c_int) function manymatZgesvdjBatched(handle, jobz, m, n, a, lda, s, u, ldu, v, ldv, work, lwork, info, &
        params, count) &
        bind(c, name="manymatZgesvdjBatched")
      import
      type(c_ptr), value :: handle, a, s, u, v, work, info, params
      integer(c_int), value :: jobz, m, n, lda, ldu, ldv, lwork, count
    end function

    ! Describes count column-major matrices of differing sizes. The arrays are in host memory, and are copied.
    ! Matrix i starts offsets[i] elements after the pointer that you pass to a routine. If offsets is null, each
    ! matrix follows the one before it. If lds is null, the columns are not padded. Plans are cached in the
    ! shapes, so create them once and reuse them.
    integer(c_int) function manymatCreateShapes(shapes, count, rows, cols, lds, offsets) &
        bind(c, name="manymatCreateShapes")
      import
      type(c_ptr), intent(out) :: shapes
      integer(c_int), value :: count
      integer(c_int), dimension(*), intent(in), optional :: rows, cols, lds
      integer(c_long_long), dimension(*), intent(in), optional :: offsets
    end function

    ! Destroys shapes. Work that has been enqueued with them continues.
    integer(c_int) function manymatDestroyShapes(shapes) &
        bind(c, name="manymatDestroyShapes")
      import
      type(c_ptr), value :: shapes
    end function

    ! gemm on ragged batches. Each operand's shapes are those of its matrices as they are stored, before op. In all
    ! ragged routines, an input that has only one matrix is shared by all items.
    integer(c_int) function manymatSgemmRagged(handle, transa, transb, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatSgemmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: transa, transb
      real(c_float), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatDgemmRagged(handle, transa, transb, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatDgemmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: transa, transb
      real(c_double), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatCgemmRagged(handle, transa, transb, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatCgemmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: transa, transb
      complex(c_float_complex), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatZgemmRagged(handle, transa, transb, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatZgemmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: transa, transb
      complex(c_double_complex), intent(in) :: alpha, beta
    end function

    ! symm on ragged batches.
    integer(c_int) function manymatSsymmRagged(handle, side, uplo, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatSsymmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: side, uplo
      real(c_float), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatDsymmRagged(handle, side, uplo, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatDsymmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: side, uplo
      real(c_double), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatCsymmRagged(handle, side, uplo, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatCsymmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: side, uplo
      complex(c_float_complex), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatZsymmRagged(handle, side, uplo, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatZsymmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: side, uplo
      complex(c_double_complex), intent(in) :: alpha, beta
    end function

    ! hemm on ragged batches.
    integer(c_int) function manymatChemmRagged(handle, side, uplo, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatChemmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: side, uplo
      complex(c_float_complex), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatZhemmRagged(handle, side, uplo, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatZhemmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: side, uplo
      complex(c_double_complex), intent(in) :: alpha, beta
    end function

    ! syrk on ragged batches.
    integer(c_int) function manymatSsyrkRagged(handle, uplo, trans, alpha, a, shapes_a, beta, c, shapes_c) &
        bind(c, name="manymatSsyrkRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, c, shapes_c
      integer(c_int), value :: uplo, trans
      real(c_float), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatDsyrkRagged(handle, uplo, trans, alpha, a, shapes_a, beta, c, shapes_c) &
        bind(c, name="manymatDsyrkRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, c, shapes_c
      integer(c_int), value :: uplo, trans
      real(c_double), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatCsyrkRagged(handle, uplo, trans, alpha, a, shapes_a, beta, c, shapes_c) &
        bind(c, name="manymatCsyrkRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, c, shapes_c
      integer(c_int), value :: uplo, trans
      complex(c_float_complex), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatZsyrkRagged(handle, uplo, trans, alpha, a, shapes_a, beta, c, shapes_c) &
        bind(c, name="manymatZsyrkRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, c, shapes_c
      integer(c_int), value :: uplo, trans
      complex(c_double_complex), intent(in) :: alpha, beta
    end function

    ! herk on ragged batches.
    integer(c_int) function manymatCherkRagged(handle, uplo, trans, alpha, a, shapes_a, beta, c, shapes_c) &
        bind(c, name="manymatCherkRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, c, shapes_c
      integer(c_int), value :: uplo, trans
      real(c_float), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatZherkRagged(handle, uplo, trans, alpha, a, shapes_a, beta, c, shapes_c) &
        bind(c, name="manymatZherkRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, c, shapes_c
      integer(c_int), value :: uplo, trans
      real(c_double), intent(in) :: alpha, beta
    end function

    ! syr2k on ragged batches.
    integer(c_int) function manymatSsyr2kRagged(handle, uplo, trans, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatSsyr2kRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: uplo, trans
      real(c_float), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatDsyr2kRagged(handle, uplo, trans, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatDsyr2kRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: uplo, trans
      real(c_double), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatCsyr2kRagged(handle, uplo, trans, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatCsyr2kRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: uplo, trans
      complex(c_float_complex), intent(in) :: alpha, beta
    end function
    integer(c_int) function manymatZsyr2kRagged(handle, uplo, trans, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatZsyr2kRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: uplo, trans
      complex(c_double_complex), intent(in) :: alpha, beta
    end function

    ! her2k on ragged batches.
    integer(c_int) function manymatCher2kRagged(handle, uplo, trans, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatCher2kRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: uplo, trans
      complex(c_float_complex), intent(in) :: alpha
      real(c_float), intent(in) :: beta
    end function
    integer(c_int) function manymatZher2kRagged(handle, uplo, trans, alpha, a, shapes_a, b, shapes_b, beta, c, &
        shapes_c) &
        bind(c, name="manymatZher2kRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b, c, shapes_c
      integer(c_int), value :: uplo, trans
      complex(c_double_complex), intent(in) :: alpha
      real(c_double), intent(in) :: beta
    end function

    ! trmm on ragged batches. The result overwrites B.
    integer(c_int) function manymatStrmmRagged(handle, side, uplo, trans, diag, alpha, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatStrmmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: side, uplo, trans, diag
      real(c_float), intent(in) :: alpha
    end function
    integer(c_int) function manymatDtrmmRagged(handle, side, uplo, trans, diag, alpha, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatDtrmmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: side, uplo, trans, diag
      real(c_double), intent(in) :: alpha
    end function
    integer(c_int) function manymatCtrmmRagged(handle, side, uplo, trans, diag, alpha, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatCtrmmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: side, uplo, trans, diag
      complex(c_float_complex), intent(in) :: alpha
    end function
    integer(c_int) function manymatZtrmmRagged(handle, side, uplo, trans, diag, alpha, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatZtrmmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: side, uplo, trans, diag
      complex(c_double_complex), intent(in) :: alpha
    end function

    ! trsm on ragged batches.
    integer(c_int) function manymatStrsmRagged(handle, side, uplo, trans, diag, alpha, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatStrsmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: side, uplo, trans, diag
      real(c_float), intent(in) :: alpha
    end function
    integer(c_int) function manymatDtrsmRagged(handle, side, uplo, trans, diag, alpha, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatDtrsmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: side, uplo, trans, diag
      real(c_double), intent(in) :: alpha
    end function
    integer(c_int) function manymatCtrsmRagged(handle, side, uplo, trans, diag, alpha, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatCtrsmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: side, uplo, trans, diag
      complex(c_float_complex), intent(in) :: alpha
    end function
    integer(c_int) function manymatZtrsmRagged(handle, side, uplo, trans, diag, alpha, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatZtrsmRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: side, uplo, trans, diag
      complex(c_double_complex), intent(in) :: alpha
    end function

    ! potrf on a ragged batch.
    integer(c_int) function manymatSpotrfRagged(handle, uplo, a, shapes_a, info) &
        bind(c, name="manymatSpotrfRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, info
      integer(c_int), value :: uplo
    end function
    integer(c_int) function manymatDpotrfRagged(handle, uplo, a, shapes_a, info) &
        bind(c, name="manymatDpotrfRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, info
      integer(c_int), value :: uplo
    end function
    integer(c_int) function manymatCpotrfRagged(handle, uplo, a, shapes_a, info) &
        bind(c, name="manymatCpotrfRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, info
      integer(c_int), value :: uplo
    end function
    integer(c_int) function manymatZpotrfRagged(handle, uplo, a, shapes_a, info) &
        bind(c, name="manymatZpotrfRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, info
      integer(c_int), value :: uplo
    end function

    ! potrs on ragged batches.
    integer(c_int) function manymatSpotrsRagged(handle, uplo, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatSpotrsRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: uplo
    end function
    integer(c_int) function manymatDpotrsRagged(handle, uplo, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatDpotrsRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: uplo
    end function
    integer(c_int) function manymatCpotrsRagged(handle, uplo, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatCpotrsRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: uplo
    end function
    integer(c_int) function manymatZpotrsRagged(handle, uplo, a, shapes_a, b, shapes_b) &
        bind(c, name="manymatZpotrsRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, b, shapes_b
      integer(c_int), value :: uplo
    end function

    ! getrf on a ragged batch of square matrices. Each matrix's pivots follow those of the one before it.
    integer(c_int) function manymatSgetrfRagged(handle, a, shapes_a, pivots, info) &
        bind(c, name="manymatSgetrfRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, pivots, info
    end function
    integer(c_int) function manymatDgetrfRagged(handle, a, shapes_a, pivots, info) &
        bind(c, name="manymatDgetrfRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, pivots, info
    end function
    integer(c_int) function manymatCgetrfRagged(handle, a, shapes_a, pivots, info) &
        bind(c, name="manymatCgetrfRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, pivots, info
    end function
    integer(c_int) function manymatZgetrfRagged(handle, a, shapes_a, pivots, info) &
        bind(c, name="manymatZgetrfRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, pivots, info
    end function

    ! getrs on ragged batches.
    integer(c_int) function manymatSgetrsRagged(handle, trans, a, shapes_a, pivots, b, shapes_b) &
        bind(c, name="manymatSgetrsRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, pivots, b, shapes_b
      integer(c_int), value :: trans
    end function
    integer(c_int) function manymatDgetrsRagged(handle, trans, a, shapes_a, pivots, b, shapes_b) &
        bind(c, name="manymatDgetrsRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, pivots, b, shapes_b
      integer(c_int), value :: trans
    end function
    integer(c_int) function manymatCgetrsRagged(handle, trans, a, shapes_a, pivots, b, shapes_b) &
        bind(c, name="manymatCgetrsRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, pivots, b, shapes_b
      integer(c_int), value :: trans
    end function
    integer(c_int) function manymatZgetrsRagged(handle, trans, a, shapes_a, pivots, b, shapes_b) &
        bind(c, name="manymatZgetrsRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, pivots, b, shapes_b
      integer(c_int), value :: trans
    end function

    ! Overwrites each matrix of a ragged batch with its inverse.
    integer(c_int) function manymatSinvertRagged(handle, a, shapes_a, info) &
        bind(c, name="manymatSinvertRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, info
    end function
    integer(c_int) function manymatDinvertRagged(handle, a, shapes_a, info) &
        bind(c, name="manymatDinvertRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, info
    end function
    integer(c_int) function manymatCinvertRagged(handle, a, shapes_a, info) &
        bind(c, name="manymatCinvertRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, info
    end function
    integer(c_int) function manymatZinvertRagged(handle, a, shapes_a, info) &
        bind(c, name="manymatZinvertRagged")
      import
      type(c_ptr), value :: handle, a, shapes_a, info
    end function

    ! y = softmax(scale x), for count vectors of n contiguous elements. In all operators, dtype is the type of every
    ! floating-point operand: MANYMAT_R_16F, MANYMAT_R_16BF, MANYMAT_R_32F or MANYMAT_R_64F.
    integer(c_int) function manymatSoftmax(handle, dtype, n, scale, x, stride_x, y, stride_y, count) &
        bind(c, name="manymatSoftmax")
      import
      type(c_ptr), value :: handle, x, y
      integer(c_int), value :: dtype, n, count
      real(c_double), value :: scale
      integer(c_long_long), value :: stride_x, stride_y
    end function

    ! The logarithm of manymatSoftmax, computed so that it does not underflow.
    integer(c_int) function manymatLogSoftmax(handle, dtype, n, scale, x, stride_x, y, stride_y, count) &
        bind(c, name="manymatLogSoftmax")
      import
      type(c_ptr), value :: handle, x, y
      integer(c_int), value :: dtype, n, count
      real(c_double), value :: scale
      integer(c_long_long), value :: stride_x, stride_y
    end function

    ! y = (x - mean) / sqrt(variance + epsilon) weight + bias, for count vectors of n contiguous elements. All
    ! items share the vectors weight and bias, either of which may be null.
    integer(c_int) function manymatLayerNorm(handle, dtype, n, epsilon, x, stride_x, weight, bias, y, stride_y, &
        count) &
        bind(c, name="manymatLayerNorm")
      import
      type(c_ptr), value :: handle, x, weight, bias, y
      integer(c_int), value :: dtype, n, count
      real(c_double), value :: epsilon
      integer(c_long_long), value :: stride_x, stride_y
    end function

    ! The same for y = x / sqrt(mean of x^2 + epsilon) weight + bias.
    integer(c_int) function manymatRmsNorm(handle, dtype, n, epsilon, x, stride_x, weight, bias, y, stride_y, count) &
        bind(c, name="manymatRmsNorm")
      import
      type(c_ptr), value :: handle, x, weight, bias, y
      integer(c_int), value :: dtype, n, count
      real(c_double), value :: epsilon
      integer(c_long_long), value :: stride_x, stride_y
    end function

    ! Scaled dot-product attention. Each query's result in O is the sum of the values, weighted by the softmax of
    ! scale times its dot products with the keys. A query or key has d contiguous elements, and a value or result
    ! has dv. Each tensor has three strides: between positions, between heads and between items. Query head h uses
    ! key head h / (heads / key_heads). key_counts is null, or has the number of valid keys of each item.
    integer(c_int) function manymatAttention(handle, dtype, causal, heads, key_heads, queries, keys, d, dv, scale, q, &
        position_stride_q, head_stride_q, stride_q, k, position_stride_k, head_stride_k, stride_k, v, &
        position_stride_v, head_stride_v, stride_v, key_counts, o, position_stride_o, head_stride_o, stride_o, count) &
        bind(c, name="manymatAttention")
      import
      type(c_ptr), value :: handle, q, k, v, key_counts, o
      integer(c_int), value :: dtype, causal, heads, key_heads, queries, keys, d, dv, count
      real(c_double), value :: scale
      integer(c_long_long), value :: position_stride_q, head_stride_q, stride_q, position_stride_k, head_stride_k, &
        stride_k, position_stride_v, head_stride_v, stride_v, position_stride_o, head_stride_o, stride_o
    end function
  end interface

contains

  ! Returns the message of the calling thread's most recent error, or "" if there has been none.
  function manymatGetLastError() result(message)
    character(:), allocatable :: message
    interface
      type(c_ptr) function last_error() bind(c, name="manymatGetLastError")
        import
      end function
    end interface

    message = from_c_string(last_error())
  end function

  ! Returns the name of a status's constant.
  function manymatGetStatusName(status) result(name)
    integer(c_int), intent(in) :: status
    character(:), allocatable :: name
    interface
      type(c_ptr) function status_name(status) bind(c, name="manymatGetStatusName")
        import
        integer(c_int), value :: status
      end function
    end interface

    name = from_c_string(status_name(status))
  end function

  ! Returns a short description of a status.
  function manymatGetStatusString(status) result(meaning)
    integer(c_int), intent(in) :: status
    character(:), allocatable :: meaning
    interface
      type(c_ptr) function status_string(status) bind(c, name="manymatGetStatusString")
        import
        integer(c_int), value :: status
      end function
    end interface

    meaning = from_c_string(status_string(status))
  end function

  function from_c_string(start) result(text)
    type(c_ptr), intent(in) :: start
    character(:), allocatable :: text
    interface
      integer(c_size_t) function strlen(start) bind(c)
        import
        type(c_ptr), value :: start
      end function
    end interface
    character(kind=c_char), pointer :: letters(:)

    call c_f_pointer(start, letters, [strlen(start)])
    allocate(character(size(letters)) :: text)
    if (size(letters) > 0) text = transfer(letters, text)
  end function

  ! Adds a number of bytes to a device pointer.
  type(c_ptr) function manymatOffset(pointer, bytes)
    type(c_ptr), value :: pointer
    integer(c_size_t), value :: bytes

    manymatOffset = transfer(transfer(pointer, 0_c_intptr_t) + bytes, pointer)
  end function
end module
