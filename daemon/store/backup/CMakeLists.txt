add_library(pudica_store_backup STATIC backup.cc recovery.cc)
target_link_libraries(pudica_store_backup PUBLIC pudica_store PRIVATE pudica_proto)
