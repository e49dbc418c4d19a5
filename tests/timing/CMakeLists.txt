add_library(timing_main OBJECT timing.cc)
target_link_libraries(timing_main PUBLIC engine_rig pudica_schemes)
target_compile_definitions(timing_main PRIVATE PUDICA_TESTING)

add_executable(timing)
target_link_libraries(timing PRIVATE timing_main engine_rig pudica_engine_testing)

add_executable(timing_control_portable)
target_link_libraries(timing_control_portable PRIVATE timing_main engine_rig leaky_engine)

# The same for a register engine, with a leak at the start of the routines that match.
function(add_timing_control engine routines)
  set(folder ${PROJECT_SOURCE_DIR}/kernel-helper/engine/${engine})
  set(leak ${CMAKE_CURRENT_SOURCE_DIR}/${engine}_leak.inc)
  add_custom_command(OUTPUT leaky_${engine}.S
    COMMAND sed -E "/^ROUTINE ${engine}_${routines}$/r ${leak}" ${folder}/machine.S > leaky_${engine}.S
    DEPENDS ${leak} ${folder}/machine.S VERBATIM)
  add_library(leaky_${engine} STATIC leaky_${engine}.S
    "$<FILTER:$<TARGET_OBJECTS:pudica_engine_testing_parts>,EXCLUDE,${engine}/machine>")
  target_include_directories(leaky_${engine} PRIVATE ${folder})
  target_compile_definitions(leaky_${engine} PRIVATE PUDICA_TESTING)
  add_executable(timing_control_${engine})
  target_link_libraries(timing_control_${engine} PRIVATE timing_main engine_rig leaky_${engine})
endfunction()

add_timing_control(avx512 "multiply(_secret)?")
add_timing_control(avx2 "multiply_[0-9]+")
