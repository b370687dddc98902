# What `cmake --install` installs: the program, the libraries, the public headers and the package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# api/, and what its headers include.
set(headers
  api/adopt.hpp api/benchmark.hpp api/c.h api/checks.hpp api/double_double.hpp api/embedded.hpp api/gtest.hpp
  api/odeint.hpp api/program.hpp
  core/buffer.hpp core/double_double.hpp core/element_type.hpp core/error.hpp core/field.hpp core/kernel.cuh core/kernel.hpp
  core/kernel_symbol.hpp core/math.hpp core/plan.hpp core/portable.hpp core/step_cost.hpp core/stop_condition.hpp
  adopt/adopted.hpp adopt/definition.hpp adopt/settings.hpp adopt/state.hpp
  solver/odeint/algebra.hpp solver/odeint/clock.hpp solver/odeint/recorder.hpp solver/odeint/steppers.hpp
  solver/odeint/weighted_sum.hpp)
set_property(GLOBAL PROPERTY LOCKSTEP_INSTALLED_HEADERS ${headers})
foreach(header IN LISTS headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/lockstep/${folder}")
endforeach()

set(libraries lockstep_api lockstep_harness)
if(LOCKSTEP_C)
  list(APPEND libraries lockstep_c)
endif()
# So that whatever builds the program, as scripts/run does, leaves a build that can be installed.
add_dependencies(lockstep ${libraries})
install(TARGETS lockstep_adoption lockstep_headers lockstep_flags ${libraries} EXPORT lockstep
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
set_target_properties(lockstep PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS lockstep)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/lockstep")
install(EXPORT lockstep NAMESPACE lockstep:: FILE targets.cmake DESTINATION "${package}")
configure_file(cmake/lockstep-config.cmake.in package/lockstep-config.cmake @ONLY)
write_basic_package_version_file(package/lockstep-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION "${package}")
install(FILES cmake/build_info.cmake cmake/dependencies.cmake cmake/fuse.cmake cmake/program_commit.cmake DESTINATION "${package}")

include(cmake/pkg_config.cmake)
