find_package(tomlplusplus REQUIRED)

add_library(pudica_client_config STATIC client_config.cc)
target_include_directories(pudica_client_config PUBLIC ${PROJECT_SOURCE_DIR}/clients)
target_link_libraries(pudica_client_config PUBLIC pudica_common PRIVATE tomlplusplus::tomlplusplus)
