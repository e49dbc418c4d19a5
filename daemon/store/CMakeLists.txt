# A folder links only those before it. backup/ comes after this folder's own files.
foreach(folder core tree backends anchors replication backup)
  add_subdirectory(${folder})
endforeach()

pudica_library(pudica_store PUBLIC pudica_store_replication pudica_store_tree)
