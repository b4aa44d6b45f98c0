# The installed package. Every path in it is relative to its own place, so it can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/riffle")
install(TARGETS riffle EXPORT riffle-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
if(RIFFLE_BUILD_ONNXRUNTIME)
  install(TARGETS riffle_onnxruntime EXPORT riffle-targets LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()
install(DIRECTORY runtime/include/riffle TYPE INCLUDE)
install(EXPORT riffle-targets NAMESPACE riffle:: DESTINATION "${package_folder}")
install(FILES LICENSE TYPE DOC)
if(RIFFLE_BUILD_BENCH)
  install(TARGETS riffle-bench)
  install(DIRECTORY bench/cases DESTINATION "${CMAKE_INSTALL_DATADIR}/riffle")
endif()

write_basic_package_version_file(riffle-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/riffle-config.cmake "${PROJECT_BINARY_DIR}/riffle-config-version.cmake"
        DESTINATION "${package_folder}")

# A C program's linker does not add the C++ library by itself.
set(cxx_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_libraries INCLUDE REGEX "^((std)?c\\+\\+|m)$")
list(REMOVE_DUPLICATES cxx_libraries)
foreach(library IN LISTS cxx_libraries)
  target_link_libraries(riffle INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
endforeach()
list(APPEND cxx_libraries ${CMAKE_DL_LIBS})
list(JOIN cxx_libraries " -l" pc_libraries)
file(RELATIVE_PATH pc_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/riffle.pc.in riffle.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/riffle.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME "riffle-${PROJECT_VERSION}-${RIFFLE_PLATFORM}")
  include(CPack)
endif()
