add_library(pudica_api STATIC calls.cc connections.cc health.cc key_calls.cc listener.cc methods.cc
                              server.cc service.cc status_calls.cc store_calls.cc translate.cc
                              use_calls.cc)
find_library(GRPC_REFLECTION_LIBRARY grpc++_reflection REQUIRED)
target_link_libraries(pudica_api PUBLIC pudica_policy
                                 PRIVATE pudica_store_backup pudica_grpc ${GRPC_REFLECTION_LIBRARY})
# pudica.proto has no messages, so no code refers to its descriptor; dispatch and reflection need it.
target_link_options(pudica_api INTERFACE LINKER:-u,descriptor_table_pudica_2fv1_2fpudica_2eproto)
