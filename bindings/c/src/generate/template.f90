! manymat: batched BLAS and LAPACK on CUDA and OpenCL. Generated from bindings/c/src; docs/c.md is its manual.
!
! This module has the same functions as manymat.h. Handles, streams and device pointers are type(c_ptr).
module manymat
  use, intrinsic :: iso_c_binding
  implicit none

@ENUMERATIONS@

  interface
@FUNCTIONS@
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
