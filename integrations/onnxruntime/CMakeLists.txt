# ONNX Runtime loads this by its path. It links nothing of the engine's.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(riffle_onnxruntime MODULE ${sources})
target_link_libraries(riffle_onnxruntime PRIVATE riffle riffle_internal)
set_target_properties(riffle_onnxruntime PROPERTIES EXPORT_NAME onnxruntime CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_compile_options(riffle_onnxruntime PRIVATE -fexceptions)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # A session uses the operator until it ends, which may be after its caller has closed the library.
  target_link_options(riffle_onnxruntime PRIVATE LINKER:--gc-sections LINKER:-z,nodelete
                      "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endif()
