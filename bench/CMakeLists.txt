include("${PROJECT_SOURCE_DIR}/cmake/Dependencies.cmake")
riffle_find_benchmark()

add_executable(riffle-bench kernels.cpp main.cpp overheads.cpp report.cpp search.cpp timing.cpp tune.cpp)
set_target_properties(riffle-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_link_libraries(riffle-bench PRIVATE riffle_trial riffle riffle_internal benchmark::benchmark)
