pudica_library(pudica_signer PUBLIC pudica_key_thread pudica_key_types)
set_source_files_properties(key_commands.c PROPERTIES COMPILE_OPTIONS "${PUDICA_KEY_THREAD_FLAGS}")
