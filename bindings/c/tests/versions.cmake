# Tests which requests the installed CMake package satisfies: cmake -D PREFIX=... -P versions.cmake
cmake_minimum_required(VERSION 3.19)

# find_package cannot define targets in a script, so it is given a package that has only the version file.
set(package "${CMAKE_CURRENT_BINARY_DIR}/version-only")
file(COPY "${PREFIX}/lib/cmake/manymat/manymat-config-version.cmake" DESTINATION "${package}")
file(TOUCH "${package}/manymat-config.cmake")

function(expect is_found)
    unset(manymat_DIR CACHE)
    find_package(manymat ${ARGN} QUIET PATHS "${package}" NO_DEFAULT_PATH)
    if(NOT manymat_FOUND EQUAL is_found)
        message(FATAL_ERROR "find_package(manymat ${ARGN}) gave ${manymat_FOUND}")
    endif()
    set(version "${manymat_VERSION}" PARENT_SCOPE)
endfunction()

expect(1)
set(installed "${version}")
expect(1 0.1)
expect(1 ${installed} EXACT)
expect(1 0.0.1...${installed})
expect(0 0.0.1 EXACT)
expect(0 0.0.1...<${installed})
expect(0 0.0.1...0.0.2)
expect(0 999)
