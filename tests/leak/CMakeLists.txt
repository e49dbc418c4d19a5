add_library(leak_scanner STATIC scanner/needles.cc scanner/process_memory.cc)
target_include_directories(leak_scanner PUBLIC ${PROJECT_SOURCE_DIR}/tests)
# These read gigabytes, so they are optimised whatever the build type.
target_compile_options(leak_scanner PUBLIC -O2)

add_executable(leak_scan scanner/main.cc scanner/process_tree.cc)
target_link_libraries(leak_scan PRIVATE leak_scanner)
