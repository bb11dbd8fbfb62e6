# cmake -S . -B build -D CMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(manymat_examples LANGUAGES C Fortran)

find_package(manymat REQUIRED COMPONENTS Fortran)

add_executable(solve solve.c)
target_link_libraries(solve PRIVATE manymat::manymat)

add_executable(multiply multiply.f90)
target_link_libraries(multiply PRIVATE manymat::fortran)

add_executable(attend attend.f90)
target_link_libraries(attend PRIVATE manymat::fortran)

add_executable(blocks blocks.c)
target_link_libraries(blocks PRIVATE manymat::manymat_static)

find_package(MPI COMPONENTS C)
if(MPI_FOUND)
    add_executable(ranks ranks.c)
    target_link_libraries(ranks PRIVATE manymat::manymat MPI::MPI_C)
endif()
