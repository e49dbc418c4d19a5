pudica_library(pudica_base PUBLIC OpenSSL::Crypto Threads::Threads)
target_include_directories(pudica_base PUBLIC ${PROJECT_SOURCE_DIR}/daemon
                                                ${PROJECT_SOURCE_DIR}/kernel-helper)
target_compile_definitions(pudica_base PUBLIC PUDICA_VERSION="${PROJECT_VERSION}")
