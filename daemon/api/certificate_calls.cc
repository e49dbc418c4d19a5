// The calls that read and change certificate objects.
#include "api/translate.h"
#include "pudica/v1/certificates.pb.h"

namespace pudica::api {
namespace {

using v1::CertificateResponse;

void describe_certificate(const keys::StoredCertificate& certificate, v1::Certificate& out) {
  out.set_owner(certificate.ref.owner);
  out.set_id(certificate.ref.id);
  out.set_der(certificate.der);
  out.set_pkcs11_label(certificate.pkcs11_label);
  out.set_pkcs11_id(certificate.pkcs11_id);
  out.set_create_time(certificate.create_time);
  out.set_label_yields(certificate.label_yields);
  out.set_damaged(certificate.damaged);
}

Result<> respond(const Result<keys::StoredCertificate>& certificate,
                 CertificateResponse& response) {
  if (!certificate.ok()) return certificate.error();
  describe_certificate(*certificate, *response.mutable_certificate());
  return {};
}

Result<> create_certificate(Call& call, const v1::CreateCertificateRequest& request,
                            CertificateResponse& response) {
  const v1::Certificate& given = request.certificate();
  const keys::StoredCertificate certificate{.ref = {given.owner(), given.id()},
                                            .der = given.der(),
                                            .pkcs11_label = given.pkcs11_label(),
                                            .pkcs11_id = given.pkcs11_id()};
  return respond(call.parts.keys.certificates().create(call.attempt, certificate), response);
}

Result<> list_certificates(Call& call, const v1::ListCertificatesRequest& request,
                           v1::ListCertificatesResponse& response) {
  const policy::CertificatePage page =
      PUDICA_TRY(call.parts.keys.certificates().list(call.attempt, request.page_token()));
  for (const keys::StoredCertificate& certificate : page.certificates) {
    describe_certificate(certificate, *response.add_certificates());
  }
  response.set_next_page_token(page.next_token);
  return {};
}

Result<> update_certificate(Call& call, const v1::UpdateCertificateRequest& request,
                            CertificateResponse& response) {
  keys::CertificateEdit edit;
  if (request.has_pkcs11_label()) edit.pkcs11_label = request.pkcs11_label();
  if (request.has_pkcs11_id()) edit.pkcs11_id = request.pkcs11_id();
  return respond(
      call.parts.keys.certificates().update(call.attempt, {request.owner(), request.id()}, edit),
      response);
}

Result<> delete_certificate(Call& call, const v1::DeleteCertificateRequest& request,
                            CertificateResponse& response) {
  return respond(
      call.parts.keys.certificates().remove(call.attempt, {request.owner(), request.id()}),
      response);
}

}  // namespace

std::vector<Method> certificate_methods() {
  using policy::kManage;
  return {
      {"ListCertificates", policy::kUse | policy::kRead, nullptr, Typed<list_certificates>::answer},
      {"CreateCertificate", kManage, nullptr, Typed<create_certificate>::answer, lane_of_changes},
      {"UpdateCertificate", kManage, nullptr, Typed<update_certificate>::answer, lane_of_changes},
      {"DeleteCertificate", kManage, nullptr, Typed<delete_certificate>::answer, lane_of_changes},
  };
}

}  // namespace pudica::api
