// Creating, copying, changing and destroying objects of any class.
#pragma once

#include "pkcs11/token/change.h"

namespace pudica::pkcs11 {

Result<CK_OBJECT_HANDLE> create_object(const Change& change, const Template& attributes);
Result<CK_OBJECT_HANDLE> copy_object(const Change& change, CK_OBJECT_HANDLE handle,
                                     const Template& attributes);
Result<> change_object(const Change& change, CK_OBJECT_HANDLE handle, const Template& attributes);
Result<> destroy_object(const Change& change, CK_OBJECT_HANDLE handle);

}  // namespace pudica::pkcs11
