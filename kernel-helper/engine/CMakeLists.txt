set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS sources.mk)

function(read_make_list variable)
  file(STRINGS sources.mk lines REGEX "^${variable} [:+]= ")
  list(TRANSFORM lines REPLACE "^[A-Z_]+ .= " "")
  string(REPLACE " " ";" words "${lines}")
  set(${variable} ${words} PARENT_SCOPE)
endfunction()

read_make_list(ENGINE_OBJECTS)
read_make_list(ENGINE_FLAGS)
read_make_list(ENGINE_GCC_FLAGS)

foreach(object ${ENGINE_OBJECTS})
  string(REGEX REPLACE "\\.o$" "" stem ${object})
  file(GLOB source ${stem}.c ${stem}.S)
  list(APPEND sources ${source})
endforeach()

# The library holds one relocatable object, so that the order of its code is fixed. cpu.c stays
# apart, for programs that only ask about the CPU and are no host to the engine.
function(add_engine name)
  add_library(${name}_parts OBJECT ${sources})
  target_compile_options(${name}_parts PRIVATE ${ENGINE_FLAGS} -fPIE -fcf-protection=none)
  set_target_properties(${name}_parts PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # Given in a file, since clang-tidy reads the command line and knows none of them.
    list(JOIN ENGINE_GCC_FLAGS " " flags)
    file(CONFIGURE OUTPUT gcc.specs CONTENT "*cc1:\n+ ${flags}\n\n")
    target_compile_options(${name}_parts PRIVATE -specs=${CMAKE_CURRENT_BINARY_DIR}/gcc.specs)
  endif()
  target_compile_definitions(${name}_parts PRIVATE ${ARGN})
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${CMAKE_LINKER} -r -z noexecstack -o ${name}.o
            "$<FILTER:$<TARGET_OBJECTS:${name}_parts>,EXCLUDE,/cpu\\.c>"
    DEPENDS ${name}_parts $<TARGET_OBJECTS:${name}_parts>
    COMMAND_EXPAND_LISTS)
  add_library(${name} STATIC ${name}.o "$<FILTER:$<TARGET_OBJECTS:${name}_parts>,INCLUDE,/cpu\\.c>")
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_compile_definitions(${name} INTERFACE ${ARGN})
  target_include_directories(${name} INTERFACE ${PROJECT_SOURCE_DIR}/kernel-helper)
endfunction()

add_engine(pudica_engine)
if(PUDICA_TESTS)
  add_engine(pudica_engine_testing PUDICA_TESTING)
endif()
