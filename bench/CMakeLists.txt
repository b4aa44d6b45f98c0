# The commands, which the Python module has too.
add_library(riffle_commands STATIC EXCLUDE_FROM_ALL case_size.cpp command_line.cpp kernels.cpp overheads.cpp
            report.cpp search.cpp shared_file.cpp timing.cpp tune.cpp)
set_target_properties(riffle_commands PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(riffle_commands PUBLIC riffle_trial riffle)

if(RIFFLE_BUILD_BENCH)
  include("${PROJECT_SOURCE_DIR}/cmake/Dependencies.cmake")
  riffle_find_benchmark()
  add_executable(riffle-bench main.cpp)
  set_target_properties(riffle-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  target_link_libraries(riffle-bench PRIVATE riffle_commands benchmark::benchmark)
endif()
