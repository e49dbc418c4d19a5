// The C_ functions for objects.
#include "pkcs11/entry/libp11.h"
#include "pkcs11/entry/module.h"
#include "pkcs11/entry/search.h"
#include "pkcs11/token/manager.h"
#include "pkcs11/token/new_keys.h"

using namespace pudica;
using namespace pudica::pkcs11;

namespace {

Change change_in(Token& token, const Session& session) {
  return {token.service, token.catalog, token.config.log, session.handle, session.writable};
}

Error no_search() { return failure(CKR_OPERATION_NOT_INITIALIZED, "no search is active"); }

}  // namespace

CK_RV C_FindObjectsInit(CK_SESSION_HANDLE handle, CK_ATTRIBUTE* attributes, CK_ULONG count) {
  return with_session(handle, [&](Token& token, Session& session) -> Result<> {
    if (session.search) return failure(CKR_OPERATION_ACTIVE, "a search is active");
    const Template wanted = PUDICA_TRY(parse_template(attributes, count));
    std::vector<CK_OBJECT_HANDLE> found = PUDICA_TRY(find_objects(token, wanted));
    spare_libp11(token, wanted, found);
    session.search.emplace(found.begin(), found.end());
    return {};
  });
}

CK_RV C_FindObjects(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE* objects, CK_ULONG room,
                    CK_ULONG* count) {
  return with_session(handle, [&](Token&, Session& session) -> Result<> {
    if (!session.search) return no_search();
    PUDICA_TRY(require(objects));
    PUDICA_TRY(require(count));
    for (*count = 0; *count < room && !session.search->empty(); session.search->pop_front()) {
      objects[(*count)++] = session.search->front();
    }
    return {};
  });
}

CK_RV C_FindObjectsFinal(CK_SESSION_HANDLE handle) {
  return with_session(handle, [&](Token&, Session& session) -> Result<> {
    if (!session.search) return no_search();
    session.search.reset();
    return {};
  });
}

CK_RV C_GetAttributeValue(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object,
                          CK_ATTRIBUTE* attributes, CK_ULONG count) {
  return with_session(session, [&](Token& token, Session&) -> Result<> {
    if (count > 0) PUDICA_TRY(require(attributes));
    return PUDICA_TRY(token.catalog.get(object)).read({attributes, count});
  });
}

CK_RV C_GetObjectSize(CK_SESSION_HANDLE session, CK_OBJECT_HANDLE object, CK_ULONG* size) {
  return with_session(session, [&](Token& token, Session&) -> Result<> {
    PUDICA_TRY(token.catalog.get(object));
    return give(CK_UNAVAILABLE_INFORMATION, size);
  });
}

CK_RV C_SetAttributeValue(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object,
                          CK_ATTRIBUTE* attributes, CK_ULONG count) {
  return with_session(handle, [&](Token& token, Session& session) -> Result<> {
    return change_object(change_in(token, session), object,
                         PUDICA_TRY(parse_template(attributes, count)));
  });
}

CK_RV C_CreateObject(CK_SESSION_HANDLE handle, CK_ATTRIBUTE* attributes, CK_ULONG count,
                     CK_OBJECT_HANDLE* object) {
  return with_session(handle, [&](Token& token, Session& session) -> Result<> {
    PUDICA_TRY(require(object));
    const Template given = PUDICA_TRY(parse_template(attributes, count));
    return give(PUDICA_TRY(create_object(change_in(token, session), given)), object);
  });
}

CK_RV C_CopyObject(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object, CK_ATTRIBUTE* attributes,
                   CK_ULONG count, CK_OBJECT_HANDLE* copy) {
  return with_session(handle, [&](Token& token, Session& session) -> Result<> {
    PUDICA_TRY(require(copy));
    const Template given = PUDICA_TRY(parse_template(attributes, count));
    return give(PUDICA_TRY(copy_object(change_in(token, session), object, given)), copy);
  });
}

CK_RV C_DestroyObject(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object) {
  return with_session(handle, [&](Token& token, Session& session) {
    return destroy_object(change_in(token, session), object);
  });
}

CK_RV C_GenerateKeyPair(CK_SESSION_HANDLE handle, CK_MECHANISM* mechanism,
                        CK_ATTRIBUTE* public_attributes, CK_ULONG public_count,
                        CK_ATTRIBUTE* private_attributes, CK_ULONG private_count,
                        CK_OBJECT_HANDLE* public_key, CK_OBJECT_HANDLE* private_key) {
  return with_session(handle, [&](Token& token, Session& session) -> Result<> {
    PUDICA_TRY(require(mechanism));
    PUDICA_TRY(require(public_key));
    PUDICA_TRY(require(private_key));
    const Template for_public = PUDICA_TRY(parse_template(public_attributes, public_count));
    const Template for_private = PUDICA_TRY(parse_template(private_attributes, private_count));
    const KeyPairHandles pair = PUDICA_TRY(
        generate_key_pair(change_in(token, session), *mechanism, for_public, for_private));
    *public_key = pair.public_key;
    *private_key = pair.private_key;
    return {};
  });
}
