add_executable(pkcs11_rate rate.cc)
target_include_directories(pkcs11_rate PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(pkcs11_rate PRIVATE pudica_pkcs11_headers)
