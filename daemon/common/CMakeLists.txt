add_library(pudica_common STATIC cipher.cc file.cc log.cc result.cc text.cc)
target_include_directories(pudica_common PUBLIC ${PROJECT_SOURCE_DIR}/daemon
                                                ${PROJECT_SOURCE_DIR}/kernel-helper)
target_compile_definitions(pudica_common PUBLIC PUDICA_VERSION="${PROJECT_VERSION}")
target_link_libraries(pudica_common PUBLIC OpenSSL::Crypto Threads::Threads)
