pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET GLOBAL sqlite3)

add_library(pudica_store_backends STATIC etcd_address.cc etcd_backend.cc etcd_client.cc etcd_tls.cc
                                         open_backend.cc sqlite_backend.cc)
target_link_libraries(pudica_store_backends PUBLIC pudica_store_core
                                            PRIVATE pudica_grpc PkgConfig::SQLITE)
