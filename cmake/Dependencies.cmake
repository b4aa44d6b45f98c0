# What the tests and the harness need; the library itself needs none of it. An installed copy is used if
# there is one for the target, and otherwise a pinned release is built.
include_guard(GLOBAL)
include(FetchContent)

# Defines GTest::gtest and GTest::gtest_main.
macro(riffle_find_googletest)
  if(NOT TARGET GTest::gtest_main AND NOT CMAKE_CROSSCOMPILING)
    find_package(GTest CONFIG QUIET GLOBAL)
  endif()
  if(NOT TARGET GTest::gtest_main)
    if(NOT FETCHCONTENT_SOURCE_DIR_GOOGLETEST AND EXISTS /usr/src/googletest/CMakeLists.txt)
      set(FETCHCONTENT_SOURCE_DIR_GOOGLETEST /usr/src/googletest) # Debian's sources, for cross builds
    endif()
    set(BUILD_GMOCK OFF)
    set(INSTALL_GTEST OFF)
    FetchContent_Declare(googletest GIT_REPOSITORY https://github.com/google/googletest.git
                         GIT_TAG v1.14.0 GIT_SHALLOW ON SYSTEM EXCLUDE_FROM_ALL)
    FetchContent_MakeAvailable(googletest)
  endif()
endmacro()

# Defines benchmark::benchmark.
macro(riffle_find_benchmark)
  if(NOT TARGET benchmark::benchmark AND NOT CMAKE_CROSSCOMPILING)
    find_package(benchmark CONFIG QUIET GLOBAL)
  endif()
  if(NOT TARGET benchmark::benchmark)
    set(BENCHMARK_ENABLE_TESTING OFF)
    set(BENCHMARK_ENABLE_INSTALL OFF)
    set(BENCHMARK_ENABLE_WERROR OFF)
    FetchContent_Declare(benchmark GIT_REPOSITORY https://github.com/google/benchmark.git
                         GIT_TAG v1.8.5 GIT_SHALLOW ON SYSTEM EXCLUDE_FROM_ALL)
    FetchContent_MakeAvailable(benchmark)
  endif()
endmacro()
