add_executable(pkcs11_host host.cc)
target_include_directories(pkcs11_host PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(pkcs11_host PRIVATE pudica_pkcs11_headers Threads::Threads)
