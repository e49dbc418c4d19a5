add_library(peapods_module_object OBJECT module.c)
# It is linked after the object that ends these tables.
target_compile_options(peapods_module_object PRIVATE -fno-asynchronous-unwind-tables)

set(object ${PROJECT_BINARY_DIR}/${home}/module.o)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:peapods_module_object> ${object}
  DEPENDS peapods_module_object $<TARGET_OBJECTS:peapods_module_object>)
add_custom_target(peapods_module DEPENDS ${object})
install(FILES ${object} DESTINATION ${home})
