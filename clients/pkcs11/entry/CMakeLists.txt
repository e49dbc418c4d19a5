# Objects, since nothing in the module calls the functions that it exports.
pudica_library(pudica_pkcs11_entry OBJECT PRIVATE pudica_pkcs11_token)
