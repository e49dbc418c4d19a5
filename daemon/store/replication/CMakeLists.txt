add_library(pudica_store_replication STATIC ancestry.cc liveness.cc replicated_head.cc
                                            replicator.cc root.cc)
target_link_libraries(pudica_store_replication PUBLIC pudica_store_anchors pudica_store_backends)
