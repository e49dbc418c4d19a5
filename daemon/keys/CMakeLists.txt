add_subdirectory(schemes)

add_library(pudica_keys STATIC catalog.cc checks.cc factory.cc key_row.cc lifecycle.cc operation.cc)
target_link_libraries(pudica_keys PUBLIC pudica_schemes pudica_signer pudica_store
                                  PRIVATE pudica_proto)
