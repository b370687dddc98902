# The two targets that users link. Each is one archive, with its own program_of.

lockstep_library(embedded SOURCES embedded.cpp embedded/defined_steps.cpp
  CUDA_SOURCES embedded/adopted_steps.cpp embedded/capturing_runner.cpp embedded/own_loop.cpp embedded/race.cpp
               embedded/replaying_runner.cpp
  PUBLIC lockstep_adopt lockstep_odeint lockstep_strategies)
lockstep_library(commands SOURCES checks.cpp run_main.cpp PUBLIC lockstep_cli)

set(shared_parts adopt bench blas build_info capture captured cli commands core embedded fusion io odeint ptx run strategies verify)
set(built_in_parts built_in built_in_cli hyperboloidal jacobi launch_cost mlp resources rk4 sector_svd solver teukolsky)

# lockstep_archive(TARGET NAME SOURCE PART...) makes lockstep::NAME from the source and the objects of the parts.
function(lockstep_archive target name source)
  add_library(${target} STATIC ${source})
  foreach(part IN LISTS ARGN)
    if(TARGET lockstep_${part})  # some are optional
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:lockstep_${part}>)
    endif()
  endforeach()
  target_link_libraries(${target}
    PUBLIC lockstep_headers Boost::headers $<$<BOOL:${LOCKSTEP_HAS_CUDA}>:CUDA::cudart_static>
    PRIVATE fmt::fmt HDF5::HDF5 OpenSSL::Crypto TBB::tbb tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS}
            $<BUILD_INTERFACE:lockstep_flags>
    INTERFACE $<BUILD_INTERFACE:$<LINK_LIBRARY:WHOLE_ARCHIVE,lockstep_program_commit>>)
  lockstep_warnings(${target})
  lockstep_sanitize(${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  add_library(lockstep::${name} ALIAS ${target})
endfunction()

include(../cmake/program_commit.cmake)

# A program may have an MPI of its own, or none, and only built-in workloads are split over ranks.
lockstep_archive(lockstep_harness harness harness.cpp ${shared_parts} no_mpi)

# The same for a program that stays C++17, and so can use only the headers for adoption.
add_library(lockstep_adoption INTERFACE)
target_include_directories(lockstep_adoption INTERFACE "$<BUILD_INTERFACE:${LOCKSTEP_INCLUDE_DIR}>")
target_compile_features(lockstep_adoption INTERFACE cxx_std_17)
target_link_libraries(lockstep_adoption INTERFACE $<LINK_ONLY:lockstep_harness>)
set_target_properties(lockstep_adoption PROPERTIES EXPORT_NAME adopt)
add_library(lockstep::adopt ALIAS lockstep_adoption)

if(LOCKSTEP_HAS_MPI)
  lockstep_archive(lockstep_api lockstep program.cpp ${shared_parts} ${built_in_parts} mpi)
  target_link_libraries(lockstep_api PRIVATE MPI::MPI_CXX)
else()
  lockstep_archive(lockstep_api lockstep program.cpp ${shared_parts} ${built_in_parts} no_mpi)
endif()
set_target_properties(lockstep_api PROPERTIES OUTPUT_NAME lockstep)
target_link_libraries(lockstep_api PUBLIC lockstep_flags)

# Programs that call these two may rely on lockstep::lockstep to link them.
foreach(library cublas cusolver)
  string(TOUPPER ${library} option)
  if(LOCKSTEP_${option} AND TARGET CUDA::${library} AND LOCKSTEP_HAS_CUDA)
    target_link_libraries(lockstep_api PRIVATE CUDA::${library})
  endif()
endforeach()

include(c_interface.cmake)
