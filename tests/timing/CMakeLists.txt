add_library(timing_main OBJECT timing.cc)
target_link_libraries(timing_main PUBLIC engine_rig pudica_schemes)
target_compile_definitions(timing_main PRIVATE PUDICA_TESTING)

add_executable(timing)
target_link_libraries(timing PRIVATE timing_main engine_rig pudica_engine_testing)

add_executable(timing_control)
target_link_libraries(timing_control PRIVATE timing_main engine_rig leaky_engine)

# The same for the register engine, with leak.inc in its multiplication.
set(engine ${PROJECT_SOURCE_DIR}/kernel-helper/engine)
add_custom_command(OUTPUT leaky_machine.S
  COMMAND sed -E "/^ROUTINE registers_multiply(_secret)?$/r ${CMAKE_CURRENT_SOURCE_DIR}/leak.inc"
          ${engine}/avx512/machine.S > leaky_machine.S
  DEPENDS leak.inc ${engine}/avx512/machine.S VERBATIM)
add_library(leaky_registers STATIC leaky_machine.S
  "$<FILTER:$<TARGET_OBJECTS:pudica_engine_testing_parts>,EXCLUDE,avx512/machine>")
target_include_directories(leaky_registers PRIVATE ${engine}/avx512)
target_compile_definitions(leaky_registers PRIVATE PUDICA_TESTING)

add_executable(timing_control_registers)
target_link_libraries(timing_control_registers PRIVATE timing_main engine_rig leaky_registers)
