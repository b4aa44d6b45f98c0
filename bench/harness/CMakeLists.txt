# What tests and benchmarks share. It uses Riffle's headers and none of its code, so it goes with either the
# released or the checked kernels.
add_library(riffle_reference STATIC numbers.cpp reference.cpp reference_conversion.cpp views.cpp)
target_include_directories(riffle_reference PUBLIC .. ../../runtime ../../runtime/include)
target_compile_features(riffle_reference PUBLIC cxx_std_17)
# Optimised in every build type: benchmarks check hundreds of megabytes with it.
target_compile_options(riffle_reference PRIVATE -O2 -ffp-contract=off)

add_library(riffle_test_device STATIC device.cpp driver.cpp)
target_link_libraries(riffle_test_device PUBLIC riffle_reference ${CMAKE_DL_LIBS})

# Only an SDK's header is needed: the drivers are loaded at run time.
function(riffle_test_backend name header)
  string(TOUPPER ${name} upper)
  set(found 0)
  if(name IN_LIST RIFFLE_TARGETS)
    find_path(RIFFLE_${upper}_INCLUDE_DIR ${header} PATHS ${ARGN} PATH_SUFFIXES include)
    if(RIFFLE_${upper}_INCLUDE_DIR)
      set(found 1)
      set(RIFFLE_TEST_BACKENDS ${RIFFLE_TEST_BACKENDS} ${name} PARENT_SCOPE)
      target_sources(riffle_test_device PRIVATE ${name}_device.cpp)
      target_include_directories(riffle_test_device SYSTEM PUBLIC ${RIFFLE_${upper}_INCLUDE_DIR})
    else()
      message(NOTICE "Riffle: ${header} was not found, so tests and benchmarks leave out the ${name} back end")
    endif()
  endif()
  target_compile_definitions(riffle_test_device PUBLIC RIFFLE_TEST_${upper}=${found})
endfunction()

riffle_test_backend(cuda cuda.h ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda)
riffle_test_backend(opencl CL/cl.h ENV OPENCL_ROOT)
set(RIFFLE_TEST_BACKENDS ${RIFFLE_TEST_BACKENDS} PARENT_SCOPE)

# Whoever links this also links the library, with either set of kernels.
add_library(riffle_trial STATIC trial.cpp)
target_link_libraries(riffle_trial PUBLIC riffle_test_device riffle_internal)
