cmake_minimum_required(VERSION 3.16)
project(consumer C CXX)

if(FROM_GIT)
  include(FetchContent)
  FetchContent_Declare(riffle GIT_REPOSITORY "${FROM_GIT}" GIT_TAG HEAD)
  FetchContent_MakeAvailable(riffle)  # which is add_subdirectory
else()
  find_package(riffle 0.1 REQUIRED)
endif()

add_library(plugin SHARED plugin.cpp)
target_link_libraries(plugin PRIVATE riffle::riffle)
add_executable(host host.c)
# If the plugin brought the C++ library in, that would bind to the plugin's templates, and keep it loaded.
target_link_libraries(host PRIVATE -Wl,--no-as-needed stdc++ ${CMAKE_DL_LIBS})
