add_library(engine_rig STATIC reference.cc reference_curves.cc rig.cc)
target_include_directories(engine_rig PUBLIC . ${PROJECT_SOURCE_DIR}/kernel-helper)
target_link_libraries(engine_rig PUBLIC OpenSSL::Crypto)

pudica_unit_test(engine_test
  SOURCES arithmetic_test.cc bignum_test.cc curves_test.cc eddsa_test.cc faults_test.cc
          groups_test.cc repeats_test.cc rsa_search_test.cc rsa_test.cc sealing_test.cc
          steps_test.cc unknown_test.cc
  LIBRARIES engine_rig pudica_engine_testing)

add_executable(constant_time constant_time.cc)
target_link_libraries(constant_time PRIVATE engine_rig pudica_engine_testing)

add_executable(constant_time_control constant_time.cc)
target_link_libraries(constant_time_control PRIVATE engine_rig leaky_engine)

# The engine, but its portable machine multiplies with leaky_multiply.
set(machine ${PROJECT_SOURCE_DIR}/kernel-helper/engine/portable/machine.c)
add_library(leaky_engine STATIC leaky_multiply.c ${machine}
  "$<FILTER:$<TARGET_OBJECTS:pudica_engine_testing_parts>,EXCLUDE,portable/machine>")
target_include_directories(leaky_engine PRIVATE ${PROJECT_SOURCE_DIR}/kernel-helper)
target_compile_options(leaky_engine PRIVATE -O2 -mgeneral-regs-only -ffreestanding)
set_source_files_properties(${machine} PROPERTIES
  COMPILE_DEFINITIONS "PUDICA_TESTING;pudica_bignum_multiply=leaky_multiply")
