find_package(Threads REQUIRED)

# The dispatcher, apart from the kernels, so that the tests can link it with the checked ones too.
add_library(riffle_runtime OBJECT)
file(GLOB sources CONFIGURE_DEPENDS api/*.cpp c/*.cpp cpu/*.cpp cpu/block/*.cpp kernels/*.cpp
     operators/*.cpp planning/*.cpp)
target_sources(riffle_runtime PRIVATE ${sources})
add_subdirectory(tuning)

set(backend_flags)
foreach(backend cuda opencl)
  string(TOUPPER ${backend} upper)
  if(backend IN_LIST RIFFLE_TARGETS)
    file(GLOB sources CONFIGURE_DEPENDS gpu/*.cpp ${backend}/*.cpp)
    target_sources(riffle_runtime PRIVATE ${sources})
    list(APPEND backend_flags RIFFLE_HAS_${upper}=1)
  else()
    list(APPEND backend_flags RIFFLE_HAS_${upper}=0)
  endif()
endforeach()

# Without this level no kernel uses the block family's permutes, and a program does not link them.
if(RIFFLE_TARGETS MATCHES avx512)
  set_source_files_properties(cpu/block/kernel.cpp PROPERTIES COMPILE_DEFINITIONS RIFFLE_HAS_PERMUTES)
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS opencl/image.cl)
file(READ opencl/image.cl image_source)
file(CONFIGURE OUTPUT generated/image_source.inc CONTENT "R\"cl(@image_source@)cl\"\n" @ONLY)

# The private headers, for Riffle's own tools and tests.
add_library(riffle_internal INTERFACE)
target_include_directories(riffle_internal INTERFACE . include)
target_compile_definitions(riffle_internal INTERFACE ${backend_flags})
target_compile_features(riffle_internal INTERFACE cxx_std_17)
target_compile_options(riffle_internal INTERFACE -Wall -Wextra -Wno-missing-field-initializers)

target_link_libraries(riffle_runtime PRIVATE riffle_internal)
target_include_directories(riffle_runtime PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_compile_definitions(riffle_runtime PRIVATE RIFFLE_VERSION="${PROJECT_VERSION}")
# A failed allocation is caught at the boundary, whatever flags an enclosing project sets.
target_compile_options(riffle_runtime PRIVATE -fexceptions -ffunction-sections -fdata-sections
                       -fno-semantic-interposition)
# A frame of many pages touches each in turn, so that on too small a stack it meets the guard page.
target_compile_options(riffle_runtime PRIVATE $<$<PLATFORM_ID:Linux>:-fstack-clash-protection>)
# A unique symbol would keep a shared library that holds Riffle from ever being unloaded.
target_compile_options(riffle_runtime PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
set_target_properties(riffle_runtime PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)

function(riffle_library name kernels)
  if(NOT RIFFLE_KERNEL_OBJECTS)
    set_source_files_properties(${ARGN} PROPERTIES GENERATED ON)
  endif()
  add_library(${name} STATIC $<TARGET_OBJECTS:riffle_runtime> ${ARGN})
  add_dependencies(${name} riffle_kernels ${kernels})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name} PRIVATE . PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(${name} PUBLIC cxx_std_17)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

riffle_library(riffle riffle_kernels ${RIFFLE_KERNEL_SOURCES})
add_library(riffle::riffle ALIAS riffle)
if(RIFFLE_BUILD_TESTS AND NOT RIFFLE_KERNEL_OBJECTS)
  riffle_library(riffle_checked riffle_checked_kernels ${RIFFLE_CHECKED_KERNEL_SOURCES})
endif()
# Text is read and written once, and OpenCL's calls spend their time in the driver. There the size counts more.
file(GLOB sources tuning/*.cpp opencl/*.cpp)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
# More optimisation would only copy each of its many loops, for the prefetches.
set_source_files_properties(cpu/block/permute_kernel.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
