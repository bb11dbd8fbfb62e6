! manymat: batched BLAS and LAPACK on CUDA and OpenCL. Generated from bindings/c/src; docs/c.md is its manual.
!
! This module has the same functions as manymat.h. Handles, streams and device pointers are type(c_ptr).
module manymat
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: MANYMAT_STATUS_SUCCESS = 0
  integer(c_int), parameter :: MANYMAT_STATUS_NOT_INITIALIZED = 1
  integer(c_int), parameter :: MANYMAT_STATUS_ALLOC_FAILED = 3
  integer(c_int), parameter :: MANYMAT_STATUS_INVALID_VALUE = 7
  integer(c_int), parameter :: MANYMAT_STATUS_EXECUTION_FAILED = 13
  integer(c_int), parameter :: MANYMAT_STATUS_INTERNAL_ERROR = 14
  integer(c_int), parameter :: MANYMAT_STATUS_NOT_SUPPORTED = 15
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

    ! Sets the stream for later work. It must belong to the device's primary context. CUDA only.
    integer(c_int) function manymatSetStream(handle, stream) &
        bind(c, name="manymatSetStream")
      import
      type(c_ptr), value :: handle, stream
    end function

    ! Gets the stream that was last set. CUDA only.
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

    ! gemm on arrays of pointers. The arrays are in device memory too. CUDA only.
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

    ! trsm on arrays of pointers. CUDA only.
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

    ! getrf on an array of pointers. CUDA only.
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

    ! getrs on arrays of pointers. CUDA only. As in cuBLAS, this function's info is in host memory. It is set to
    ! -j if the j-th parameter after the handle is invalid, and otherwise to zero.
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

    ! getri on arrays of pointers. CUDA only.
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
  end interface

contains

  ! Returns the message of the calling thread's most recent error, or "" if there has been none.
  function manymatGetLastError() result(message)
    character(:), allocatable :: message
    interface
      type(c_ptr) function last_error() bind(c, name="manymatGetLastError")
        import
      end function
      integer(c_size_t) function strlen(text) bind(c)
        import
        type(c_ptr), value :: text
      end function
    end interface
    character(kind=c_char), pointer :: letters(:)

    call c_f_pointer(last_error(), letters, [strlen(last_error())])
    allocate(character(size(letters)) :: message)
    if (size(letters) > 0) message = transfer(letters, message)
  end function

  ! Adds a number of bytes to a device pointer.
  type(c_ptr) function manymatOffset(pointer, bytes)
    type(c_ptr), value :: pointer
    integer(c_size_t), value :: bytes

    manymatOffset = transfer(transfer(pointer, 0_c_intptr_t) + bytes, pointer)
  end function
end module
