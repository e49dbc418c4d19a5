find_package(tomlplusplus REQUIRED)

add_library(pudica_client_common STATIC client_config.cc)
target_include_directories(pudica_client_common PUBLIC ${PROJECT_SOURCE_DIR}/clients)
target_link_libraries(pudica_client_common PUBLIC pudica_base PRIVATE tomlplusplus::tomlplusplus)
