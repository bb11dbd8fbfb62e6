! Multiplies the fields of 1,000 elements by one shared matrix, and compares the results with matmul.
program multiply
  use manymat
  implicit none
  integer, parameter :: m = 6, n = 3, items = 1000
  real(c_double) :: operator(m, m), fields(m, n, items), results(m, n, items), error
  integer(c_long_long), parameter :: shared = 0, stride = m * n
  type(c_ptr) :: handle, memory, on_fields, on_results
  integer :: item

  call random_number(operator)
  call random_number(fields)

  call check(manymatCreate(handle))
  call check(manymatMalloc(handle, memory, c_sizeof(operator) + 2 * c_sizeof(fields)))
  on_fields = manymatOffset(memory, c_sizeof(operator))
  on_results = manymatOffset(on_fields, c_sizeof(fields))
  call check(manymatUpload(handle, memory, operator, c_sizeof(operator)))
  call check(manymatUpload(handle, on_fields, fields, c_sizeof(fields)))

  call check(manymatDgemmStridedBatched(handle, MANYMAT_OP_N, MANYMAT_OP_N, m, n, m, 1d0, memory, m, shared, &
                                        on_fields, m, stride, 0d0, on_results, m, stride, items))

  call check(manymatDownload(handle, results, on_results, c_sizeof(results)))
  error = sum([(abs(results(:, :, item) - matmul(operator, fields(:, :, item))), item = 1, items)]) / size(results)
  print '(a, es8.1)', 'the mean difference from matmul is', error
  if (.not. error < 1d-14) error stop

  ! An invalid argument gives an error message that explains it.
  if (manymatDgemmStridedBatched(handle, MANYMAT_OP_N, MANYMAT_OP_N, m, n, m, 1d0, memory, m - 1, shared, &
                                 on_fields, m, stride, 0d0, on_results, m, stride, items) &
      /= MANYMAT_STATUS_INVALID_VALUE) error stop
  print '(a)', manymatGetLastError()

  call check(manymatFree(handle, memory))
  call check(manymatDestroy(handle))

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status

    if (status /= MANYMAT_STATUS_SUCCESS) error stop manymatGetLastError()
  end subroutine
end program
