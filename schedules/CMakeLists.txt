# riffle-generate: the algorithms, every schedule file, and the driver.
set(folders "${PROJECT_SOURCE_DIR}/generators" . driver halide ${RIFFLE_SCHEDULES})
list(TRANSFORM folders APPEND /*.cpp)
file(GLOB sources CONFIGURE_DEPENDS ${folders})

add_executable(riffle-generate ${sources})
set_target_properties(riffle-generate PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_compile_features(riffle-generate PRIVATE cxx_std_20)
target_include_directories(riffle-generate PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/runtime"
                           "${PROJECT_SOURCE_DIR}/runtime/include")
target_link_libraries(riffle-generate PRIVATE Halide::Halide)
# Its time is spent inside Halide, so optimising it only slows the build. Halide needs exceptions and RTTI,
# whatever flags an enclosing project sets.
target_compile_options(riffle-generate PRIVATE -O0 -g0 -fexceptions -frtti)
target_precompile_headers(riffle-generate PRIVATE <Halide.h>)
