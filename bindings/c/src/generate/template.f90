! manymat: batched BLAS and LAPACK on CUDA and OpenCL. Generated from bindings/c/src; docs/c.md is its manual.
!
! This module has the same functions as manymat.h. Handles, shapes, streams and device pointers are type(c_ptr).
module manymat
  use, intrinsic :: iso_c_binding
  implicit none
  private :: from_c_string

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
