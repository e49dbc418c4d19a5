add_executable(peapods_linker)
pudica_folder_sources(peapods_linker)
target_link_libraries(peapods_linker PRIVATE peapods_facts)
# CMake knows a linker by this name when it reads what a compiler runs.
set_target_properties(peapods_linker PROPERTIES OUTPUT_NAME ld RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${home})
install(TARGETS peapods_linker RUNTIME DESTINATION ${home})
