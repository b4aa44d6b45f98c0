find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp arrays/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE LTO ${sources})
target_include_directories(_core PRIVATE .)
# A call copies many lists of a few extents, and plain loops do that faster than memmove or vectors.
target_compile_options(_core PRIVATE -fno-tree-vectorize $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
target_link_libraries(_core PRIVATE riffle_commands ${CMAKE_DL_LIBS})
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
endif()
install(TARGETS _core DESTINATION riffle COMPONENT python EXCLUDE_FROM_ALL)
add_dependencies(_core riffle_onnxruntime)
install(TARGETS riffle_onnxruntime DESTINATION riffle/onnx COMPONENT python EXCLUDE_FROM_ALL)

# An importable package in the build folder, for the tests and the benchmarks.
set(package "${CMAKE_CURRENT_BINARY_DIR}/riffle")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}/onnx" "${package}/paddle" "${package}/torch")
file(CREATE_LINK "${PROJECT_BINARY_DIR}/libriffle_onnxruntime.so" "${package}/onnx/libriffle_onnxruntime.so" SYMBOLIC)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/riffle" riffle/*.py)
foreach(module IN LISTS modules)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/riffle/${module}" "${package}/${module}" SYMBOLIC)
endforeach()
