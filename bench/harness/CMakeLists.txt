# What tests and benchmarks share. It uses Riffle's headers and none of its code, so it goes with either the
# released or the checked kernels.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_library(riffle_reference STATIC numbers.cpp reference.cpp reference_conversion.cpp views.cpp)
target_include_directories(riffle_reference PUBLIC .. ../../runtime ../../runtime/include)
target_compile_features(riffle_reference PUBLIC cxx_std_17)
# Optimised in every build type: benchmarks check hundreds of megabytes with it.
target_compile_options(riffle_reference PRIVATE -O2 -ffp-contract=off)

add_library(riffle_test_device STATIC device.cpp driver.cpp)
target_link_libraries(riffle_test_device PUBLIC riffle_reference riffle_internal ${CMAKE_DL_LIBS})
target_include_directories(riffle_test_device PRIVATE sdk)
foreach(backend cuda opencl)
  if(backend IN_LIST RIFFLE_TARGETS)
    target_sources(riffle_test_device PRIVATE ${backend}_device.cpp)
  endif()
endforeach()

# Whoever links this also links the library, with either set of kernels.
add_library(riffle_trial STATIC trial.cpp)
target_link_libraries(riffle_trial PUBLIC riffle_test_device)
