! Tests each kind of parameter that the Fortran module declares differently from the examples' parameters.
program test_module
  use manymat
  implicit none
  integer(c_long_long), parameter :: shared = 0
  real(c_float) :: host(3, 2) = reshape([2, 3, 0, 5, 7, 0], [3, 2]), result(1)
  real(c_float), pointer :: alpha, beta
  type(c_ptr) :: handle, memory, product, shapes, params
  integer(c_int) :: mode, lwork

  call check(manymatCreate(handle))
  call check(manymatMalloc(handle, memory, 20_c_size_t))
  product = manymatOffset(memory, 16_c_size_t)
  call check(manymatSetMatrix(2, 2, 4, host, 3, memory, 2))

  call check(manymatGemmStridedBatchedEx(handle, MANYMAT_OP_T, MANYMAT_OP_N, 1, 1, 2, 2.0, memory, MANYMAT_R_32F, 2, &
                                         shared, memory, MANYMAT_R_32F, 2, shared, 0.0, product, MANYMAT_R_32F, 1, &
                                         shared, 1, MANYMAT_COMPUTE_32F, MANYMAT_GEMM_DEFAULT))
  call check(manymatGetVector(1, 4, product, 1, result, 1))
  if (nint(result(1)) /= 2 * (2 * 2 + 3 * 3)) error stop 'GemmStridedBatchedEx'

  ! A scalar on the device is a Fortran pointer that is never dereferenced on the host.
  call check(manymatSetPointerMode(handle, MANYMAT_POINTER_MODE_DEVICE))
  call check(manymatGetPointerMode(handle, mode))
  if (mode /= MANYMAT_POINTER_MODE_DEVICE) error stop 'GetPointerMode'
  call c_f_pointer(manymatOffset(memory, 8_c_size_t), alpha)
  call c_f_pointer(manymatOffset(memory, 12_c_size_t), beta)
  call check(manymatCreateShapes(shapes, 1, [1], [1], offsets=[1_c_long_long]))
  call check(manymatSsyrkRagged(handle, MANYMAT_FILL_MODE_LOWER, MANYMAT_OP_N, alpha, memory, shapes, beta, &
                                manymatOffset(memory, 12_c_size_t), shapes))
  call check(manymatGetVector(1, 4, product, 1, result, 1))
  if (nint(result(1)) /= 5 * 3 * 3 + 7 * 26) error stop 'syrkRagged'

  call check(manymatCreateSyevjInfo(params))
  call check(manymatXsyevjSetTolerance(params, 1d-7))
  call check(manymatSsyevjBatched_bufferSize(handle, MANYMAT_EIG_MODE_VECTOR, MANYMAT_FILL_MODE_LOWER, 2, memory, 2, &
                                             product, lwork, params, 1))
  if (lwork /= 1) error stop 'syevjBatched_bufferSize'

  if (manymatGetStatusName(MANYMAT_STATUS_ALLOC_FAILED) /= 'MANYMAT_STATUS_ALLOC_FAILED') error stop 'GetStatusName'
  if (manymatGetStatusString(MANYMAT_STATUS_ALLOC_FAILED) /= 'memory is exhausted') error stop 'GetStatusString'

  call check(manymatDestroySyevjInfo(params))
  call check(manymatDestroyShapes(shapes))
  call check(manymatFree(handle, memory))
  call check(manymatDestroy(handle))

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status

    if (status /= MANYMAT_STATUS_SUCCESS) error stop manymatGetLastError()
  end subroutine
end program
