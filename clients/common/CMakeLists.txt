find_package(tomlplusplus REQUIRED)

pudica_library(pudica_client_common PUBLIC pudica_base PRIVATE tomlplusplus::tomlplusplus)
target_include_directories(pudica_client_common PUBLIC ${PROJECT_SOURCE_DIR}/clients)

add_subdirectory(http2)
