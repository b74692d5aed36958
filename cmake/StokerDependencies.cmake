# Finds every library, and settles the options that are AUTO.

find_package(Threads REQUIRED)
find_package(TBB QUIET)
find_path(STOKER_BOOST_INCLUDE_DIR boost/lockfree/stack.hpp)
find_package(ZLIB QUIET)
find_package(JPEG QUIET)
find_package(PNG QUIET)
find_package(GIF 5 QUIET)
find_package(fmt QUIET)
find_package(nlohmann_json QUIET)
find_package(simdjson QUIET)
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(zstd QUIET IMPORTED_TARGET libzstd)
  pkg_check_modules(deflate QUIET IMPORTED_TARGET libdeflate)
  pkg_check_modules(isal QUIET IMPORTED_TARGET libisal)
  pkg_check_modules(hwy QUIET IMPORTED_TARGET libhwy)
  pkg_check_modules(webp QUIET IMPORTED_TARGET libwebp libwebpdemux)
  pkg_check_modules(tiff QUIET IMPORTED_TARGET libtiff-4>=4.5)
  pkg_check_modules(utf8proc QUIET IMPORTED_TARGET libutf8proc)
  pkg_check_modules(yaml QUIET IMPORTED_TARGET yaml-cpp)
endif()
set(Boost_FOUND "${STOKER_BOOST_INCLUDE_DIR}")
find_path(STOKER_CURL_INCLUDE_DIR curl/curl.h)
set(curl_FOUND "${STOKER_CURL_INCLUDE_DIR}")

# One message for all that is missing, by Debian's names.
set(names TBB Boost ZLIB JPEG PNG fmt nlohmann_json PkgConfig zstd deflate isal hwy yaml webp GIF tiff
          utf8proc curl simdjson)
set(packages libtbb-dev libboost-dev zlib1g-dev libjpeg-dev libpng-dev libfmt-dev nlohmann-json3-dev
             pkgconf libzstd-dev libdeflate-dev libisal-dev libhwy-dev libyaml-cpp-dev libwebp-dev
             libgif-dev libtiff-dev libutf8proc-dev libcurl4-openssl-dev libsimdjson-dev)
set(missing "")
foreach(name package IN ZIP_LISTS names packages)
  if(NOT ${name}_FOUND)
    string(APPEND missing " ${package}")
  endif()
endforeach()
if(STOKER_BUILD_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  if(NOT Python_Development.Module_FOUND)
    string(APPEND missing " python3-dev")
  endif()
endif()
if(missing)
  # CMake does not wrap a line that begins with a space.
  message(FATAL_ERROR
    " Stoker needs packages that were not found. On Debian or Ubuntu: sudo apt-get install${missing}\n"
    " environment.yml has their names on conda-forge.")
endif()

add_library(stoker_boost INTERFACE IMPORTED)
target_include_directories(stoker_boost INTERFACE "${STOKER_BOOST_INCLUDE_DIR}")

function(stoker_settle option found remedy)
  if(found)
    set(${option} ON PARENT_SCOPE)
  elseif(${option} STREQUAL AUTO)
    message(STATUS "${option} is off. ${remedy}")
    set(${option} OFF PARENT_SCOPE)
  else()
    message(FATAL_ERROR "${remedy} Or pass -D${option}=OFF.")
  endif()
endfunction()

if(STOKER_BUILD_TRAINER)
  include(StokerLibtorch)
  stoker_settle(STOKER_BUILD_TRAINER "${STOKER_TORCH_CPU}" "${STOKER_TORCH_REMEDY}")
endif()
if(STOKER_BUILD_TRAINER AND STOKER_BUILD_MPI)
  pkg_check_modules(mpi QUIET IMPORTED_TARGET ompi-c)
  stoker_settle(STOKER_BUILD_MPI "${mpi_FOUND}"
                "Several workers need Open MPI: libopenmpi-dev on Debian, openmpi on conda-forge.")
  find_program(STOKER_MPIRUN mpirun HINTS "${mpi_PREFIX}/bin")
endif()
if(STOKER_BUILD_ARROW)
  include(StokerArrow)
  stoker_settle(STOKER_BUILD_ARROW "${STOKER_ARROW_FOUND}"
                "Parquet, CSV and buckets need Apache Arrow 21 or later: libparquet on conda-forge, or pyarrow's wheel as STOKER_PYARROW.")
endif()
if(STOKER_BUILD_C)
  find_file(STOKER_DLPACK_HEADER dlpack/dlpack.h)
  stoker_settle(STOKER_BUILD_C "${STOKER_DLPACK_HEADER}"
                "The C interface needs dlpack.h: libdlpack-dev on Debian, dlpack on conda-forge.")
endif()

if(STOKER_BUILD_TESTS)
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
  find_package(OpenSSL REQUIRED COMPONENTS Crypto) # For tests/support/sha256.h.
endif()
