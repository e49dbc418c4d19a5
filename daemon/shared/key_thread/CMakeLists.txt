pudica_library(pudica_key_thread PUBLIC pudica_engine Threads::Threads)
target_include_directories(pudica_key_thread PUBLIC ${PROJECT_SOURCE_DIR}/daemon)
target_compile_options(pudica_key_thread PRIVATE ${PUDICA_KEY_THREAD_FLAGS})
