include("${PROJECT_SOURCE_DIR}/cmake/Dependencies.cmake")
riffle_find_googletest()

function(riffle_test_program name library)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  target_link_libraries(${name} PRIVATE riffle_trial ${library} GTest::gtest_main Threads::Threads)
endfunction()
find_package(Threads REQUIRED)
add_compile_options(-O0)  # they spend their time in the library and the reference

# These also run on the kernels that have Halide's assertions, which check the planner's promises.
add_library(riffle_result_tests OBJECT cpp/blocking_test.cpp cpp/composite_test.cpp cpp/kernels_test.cpp
            cpp/operators_test.cpp cpp/prelu_test.cpp cpp/random_cases.cpp cpp/tandem_test.cpp)
target_link_libraries(riffle_result_tests PRIVATE riffle_trial GTest::gtest)

riffle_test_program(riffle-tests riffle $<TARGET_OBJECTS:riffle_result_tests> cpp/c_api_test.cpp
  cpp/errors_test.cpp cpp/fp8_table_test.cpp cpp/golden_test.cpp cpp/images_test.cpp cpp/int8_prelu_test.cpp
  cpp/large_test.cpp cpp/overlap_test.cpp cpp/planner_test.cpp cpp/released_test.cpp cpp/tuning_test.cpp)
target_compile_definitions(riffle-tests PRIVATE RIFFLE_TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

# The tests of a driver's own objects, such as streams and events, need its SDK's header.
function(riffle_driver_tests name header)
  string(TOUPPER ${name} upper)
  if(NOT name IN_LIST RIFFLE_TARGETS)
    return()
  endif()
  find_path(RIFFLE_${upper}_INCLUDE_DIR ${header} PATHS ${ARGN} PATH_SUFFIXES include)
  if(RIFFLE_${upper}_INCLUDE_DIR)
    target_sources(riffle-tests PRIVATE cpp/${name}_test.cpp)
    target_include_directories(riffle-tests SYSTEM PRIVATE ${RIFFLE_${upper}_INCLUDE_DIR})
  else()
    message(NOTICE "Riffle: ${header} was not found, so ${name}_test.cpp is left out")
  endif()
endfunction()
riffle_driver_tests(cuda cuda.h ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda)
riffle_driver_tests(opencl CL/cl.h ENV OPENCL_ROOT)

riffle_test_program(riffle-thread-tests riffle cpp/stack_test.cpp cpp/threads_test.cpp)
riffle_test_program(riffle-allocation-tests riffle cpp/allocation_test.cpp)

# riffle_test(<name> <program> <filter> [<environment>...]). A group in which no test passes or fails is skipped.
function(riffle_test name program filter)
  add_test(NAME ${name} COMMAND ${program} --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ARGN}" TIMEOUT 1200
                       SKIP_REGULAR_EXPRESSION "PASSED  \\] 0 tests.\n(\\[  SKIPPED \\] [0-9]+ tests?.\n)?$")
endfunction()

set(cuda_tests "*cuda*:CudaCalls.*")
set(opencl_tests "*opencl*:OpenCl*")
foreach(shard RANGE 1)  # under an emulator these take the longest
  riffle_test(cpu-${shard} riffle-tests "-${cuda_tests}:${opencl_tests}:Kernel.*:Large.*"
              GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=${shard})
endforeach()
riffle_test(threads riffle-thread-tests "Threads.*")
riffle_test(process riffle-thread-tests "Process.*:Stack.*")
riffle_test(allocation riffle-allocation-tests "*")
riffle_test(large riffle-tests "Large.*")
if(TARGET riffle_checked)
  riffle_test_program(riffle-checked-tests riffle_checked $<TARGET_OBJECTS:riffle_result_tests>)
  riffle_test(checked riffle-checked-tests "-${cuda_tests}:${opencl_tests}")
endif()
foreach(target IN LISTS RIFFLE_TARGETS)
  if(target MATCHES "cuda|opencl")
    riffle_test(${target} riffle-tests "${${target}_tests}-Large.*")
    set_tests_properties(${target} PROPERTIES COST 1)  # it starts first, as it compiles every kernel
  else()
    string(REPLACE - _ name ${target})
    set(others "")
    if(name STREQUAL "neon")
      set(others "-*neon_f16_*")
    elseif(name STREQUAL "avx512")
      set(others "-*avx512_fp16_*")
    endif()
    riffle_test(${target}-kernels riffle-tests "Kernel.*/${name}_*${others}")
  endif()
endforeach()
if("opencl" IN_LIST RIFFLE_TARGETS)
  riffle_test(small-work-groups riffle-tests
              "Chains.OfRealNetworksFuse/opencl:OpenClImages.TakeChains*:Gradients.HaveTheSameBits*/opencl"
              POCL_MAX_WORK_GROUP_SIZE=16)
  riffle_test(two-devices riffle-tests "OpenClCalls.RunOnePlanOnEachDevice*" "POCL_DEVICES=pthread pthread")
endif()
riffle_test(lowest-level riffle-tests "Movement.*/cpu:Rectifier.*/cpu:Gradients.*/cpu:CpuBlocking.*"
            RIFFLE_MAX_ISA=baseline)

if(RIFFLE_BUILD_FUZZERS)
  set(fuzzers planner case_file tuning_file onnx_node)
  if("opencl" IN_LIST RIFFLE_TARGETS)
    list(APPEND fuzzers opencl_cache)
  endif()
  foreach(name IN LISTS fuzzers)
    add_executable(riffle-fuzz-${name} fuzz/${name}.cpp)
    set_target_properties(riffle-fuzz-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
    target_link_libraries(riffle-fuzz-${name} PRIVATE riffle_trial riffle -fsanitize=fuzzer)
  endforeach()
  set(node "${PROJECT_SOURCE_DIR}/integrations/onnxruntime")
  target_sources(riffle-fuzz-onnx_node PRIVATE "${node}/engine.cpp" "${node}/recipe.cpp" "${node}/route.cpp")
endif()
