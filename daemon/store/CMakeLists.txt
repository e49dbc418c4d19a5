pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
pkg_check_modules(TSS REQUIRED IMPORTED_TARGET GLOBAL tss2-esys tss2-rc tss2-tctildr)

add_library(pudica_store STATIC
  anchor.cc
  authenticator.cc
  backup.cc
  contact.cc
  etcd_address.cc
  etcd_backend.cc
  etcd_client.cc
  etcd_tls.cc
  formats.cc
  head_keeper.cc
  head_keeper_shared.cc
  ledger.cc
  ledger_rows.cc
  ledger_shared.cc
  ledger_upkeep.cc
  lineage.cc
  reader.cc
  recovery.cc
  sqlite_backend.cc
  store.cc
  tpm_anchor.cc
  tree.cc)
target_link_libraries(pudica_store PUBLIC pudica_base
                                   PRIVATE pudica_grpc PkgConfig::SQLITE PkgConfig::TSS)

# Where it inlines the tree's recursion, GCC 14 mixes up the two halves of a Result.
set_source_files_properties(tree.cc PROPERTIES COMPILE_OPTIONS
                            $<$<CXX_COMPILER_ID:GNU>:-Wno-free-nonheap-object>)
