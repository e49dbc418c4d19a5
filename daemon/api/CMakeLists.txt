add_subdirectory(connections)

pudica_library(pudica_api PUBLIC pudica_connections pudica_policy PRIVATE pudica_grpc OpenSSL::SSL)
# pudica.proto has no messages, so no code refers to its descriptor; dispatch and reflection need it.
target_link_options(pudica_api INTERFACE LINKER:-u,descriptor_table_pudica_2fv1_2fpudica_2eproto)
