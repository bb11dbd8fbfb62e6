# The CMake package of manymat. Its paths are relative to this file, so the installation can be moved.
#
#   manymat::manymat          the shared library
#   manymat::manymat_static   the static library
#   manymat::fortran          the Fortran module with the shared library, if the project has enabled Fortran
#   manymat::fortran_static   the same with the static library

get_filename_component(_manymat_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_manymat_prefix "${_manymat_prefix}/../../.." ABSOLUTE)

if(NOT TARGET manymat::manymat)
    add_library(manymat::manymat SHARED IMPORTED)
    set_target_properties(manymat::manymat PROPERTIES
        IMPORTED_LOCATION "${_manymat_prefix}/lib/@SONAME@"
        IMPORTED_SONAME "@SONAME@"
        INTERFACE_INCLUDE_DIRECTORIES "${_manymat_prefix}/include")

    add_library(manymat::manymat_static STATIC IMPORTED)
    set_target_properties(manymat::manymat_static PROPERTIES
        IMPORTED_LOCATION "${_manymat_prefix}/lib/libmanymat.a"
        INTERFACE_INCLUDE_DIRECTORIES "${_manymat_prefix}/include"
        INTERFACE_LINK_LIBRARIES "pthread;dl;m")
endif()

set(manymat_Fortran_FOUND FALSE)
if(CMAKE_Fortran_COMPILER_LOADED)
    set(manymat_Fortran_FOUND TRUE)

    # A compiled module is specific to one compiler, so the project compiles it, once for all its targets.
    if(NOT TARGET manymat_module)
        add_library(manymat_module STATIC EXCLUDE_FROM_ALL "${_manymat_prefix}/include/manymat.f90")
        set_target_properties(manymat_module PROPERTIES
            Fortran_FORMAT FREE
            Fortran_MODULE_DIRECTORY "${CMAKE_BINARY_DIR}/manymat_module"
            INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_BINARY_DIR}/manymat_module"
            POSITION_INDEPENDENT_CODE ON)
        file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/manymat_module")
    endif()

    if(NOT TARGET manymat::fortran)
        add_library(manymat::fortran INTERFACE IMPORTED)
        target_link_libraries(manymat::fortran INTERFACE manymat_module manymat::manymat)

        add_library(manymat::fortran_static INTERFACE IMPORTED)
        target_link_libraries(manymat::fortran_static INTERFACE manymat_module manymat::manymat_static)
    endif()
endif()

foreach(_manymat_component IN LISTS manymat_FIND_COMPONENTS)
    if(manymat_FIND_REQUIRED_${_manymat_component} AND NOT manymat_${_manymat_component}_FOUND)
        set(manymat_FOUND FALSE)
        set(manymat_NOT_FOUND_MESSAGE "The component ${_manymat_component} is not available. The only component is \
Fortran, and the project must enable that language before it calls find_package.")
    endif()
endforeach()

unset(_manymat_component)
unset(_manymat_prefix)
