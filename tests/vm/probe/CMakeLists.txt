add_executable(vm_probe main.cc debugger.cc fuzz.cc)
target_include_directories(vm_probe PRIVATE ${PROJECT_SOURCE_DIR}/kernel-helper)
target_link_libraries(vm_probe PRIVATE pudica_base pudica_engine)
