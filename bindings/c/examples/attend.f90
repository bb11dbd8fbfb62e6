! Normalises a batch of sequences, lets each attend causally to itself, and compares the results with plain Fortran.
program attend
  use manymat
  implicit none
  integer, parameter :: d = 8, heads = 2, positions = 5, items = 20
  integer(c_long_long), parameter :: head_stride = d, position_stride = d * heads, stride = d * heads * positions
  real(c_double), parameter :: epsilon = 1d-5, scale = 1 / sqrt(real(d, c_double))
  real(c_float), dimension(d, heads, positions, items) :: x, results, expected
  real(c_float) :: weights(positions), error
  type(c_ptr) :: handle, on_x, on_normalised, on_results
  integer :: head, position, item

  call random_number(x)

  call check(manymatCreate(handle))
  call check(manymatMalloc(handle, on_x, 3 * c_sizeof(x)))
  on_normalised = manymatOffset(on_x, c_sizeof(x))
  on_results = manymatOffset(on_normalised, c_sizeof(x))
  call check(manymatUpload(handle, on_x, x, c_sizeof(x)))

  call check(manymatRmsNorm(handle, MANYMAT_R_32F, d * heads, epsilon, on_x, position_stride, c_null_ptr, c_null_ptr, &
                            on_normalised, position_stride, positions * items))
  call check(manymatAttention(handle, MANYMAT_R_32F, MANYMAT_CAUSAL_TOP_LEFT, &
                              heads, heads, positions, positions, d, d, scale, &
                              on_normalised, position_stride, head_stride, stride, &
                              on_normalised, position_stride, head_stride, stride, &
                              on_normalised, position_stride, head_stride, stride, c_null_ptr, &
                              on_results, position_stride, head_stride, stride, items))

  call check(manymatDownload(handle, results, on_results, c_sizeof(results)))
  do item = 1, items
    do position = 1, positions
      associate (token => x(:, :, position, item))
        token = token / sqrt(sum(token**2) / size(token) + real(epsilon))
      end associate
      do head = 1, heads
        associate (seen => x(:, head, :position, item), w => weights(:position))
          w = exp(real(scale) * matmul(x(:, head, position, item), seen))
          expected(:, head, position, item) = matmul(seen, w) / sum(w)
        end associate
      end do
    end do
  end do
  error = sum(abs(results - expected)) / size(results)
  print '(a, es8.1)', 'the mean difference from plain Fortran is', error
  if (.not. error < 1e-6) error stop

  call check(manymatFree(handle, on_x))
  call check(manymatDestroy(handle))

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status

    if (status /= MANYMAT_STATUS_SUCCESS) error stop manymatGetLastError()
  end subroutine
end program
