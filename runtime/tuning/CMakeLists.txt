set(RIFFLE_TUNING_FILE "" CACHE FILEPATH "A tuning file to compile into the library")

include(compiled_in.cmake)
riffle_embed_tuning("${RIFFLE_TUNING_FILE}" "${CMAKE_CURRENT_BINARY_DIR}/compiled_in.cpp")

target_sources(
  riffle_runtime
  PRIVATE case_parser.cpp
          case_printer.cpp
          lock.cpp
          store.cpp
          text.cpp
          trace.cpp
          tuning_file.cpp
          "${CMAKE_CURRENT_BINARY_DIR}/compiled_in.cpp")
