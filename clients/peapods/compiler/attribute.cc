// The attribute behind PUDICA_SECRET. Clang's own annotation is lost on an extern declaration, and
// is accepted on types and members, where it could protect nothing.

#include <clang/AST/Attr.h>
#include <clang/Basic/ParsedAttrInfo.h>
#include <clang/Sema/ParsedAttr.h>
#include <clang/Sema/Sema.h>

#include <array>

#include "peapods/compiler/marks.h"
#include "peapods/runtime/abi.h"

namespace pudica::peapods {
namespace {

const char* why_not_secret(const clang::Decl& declaration) {
  const auto* variable = llvm::dyn_cast<clang::VarDecl>(&declaration);
  if (variable == nullptr || llvm::isa<clang::ParmVarDecl>(variable)) {
    return "PUDICA_SECRET marks only whole variables, not types, members or parameters";
  }
  if (variable->getType().isConstant(variable->getASTContext())) {
    return "a secret cannot be const, since its value would stay in the binary";
  }
  if (variable->getTLSKind() != clang::VarDecl::TLS_None) return "a secret cannot be thread-local";
  return nullptr;
}

struct SecretAttribute : clang::ParsedAttrInfo {
  SecretAttribute() {
    static constexpr std::array kSpellings{Spelling{clang::ParsedAttr::AS_GNU, "pudica_secret"}};
    Spellings = kSpellings;
  }

  AttrHandling handleDeclAttribute(clang::Sema& sema, clang::Decl* declaration,
                                   const clang::ParsedAttr& attribute) const override {
    if (const char* reason = why_not_secret(*declaration)) {
      sema.Diag(attribute.getLoc(),
                sema.getDiagnostics().getCustomDiagID(clang::DiagnosticsEngine::Error, "%0"))
          << reason;
      return AttributeNotApplied;
    }
    declaration->addAttr(
        clang::AnnotateAttr::Create(sema.Context, kSecretMark, nullptr, 0, attribute.getRange()));
    if (llvm::cast<clang::VarDecl>(declaration)->hasGlobalStorage()) {
      declaration->addAttr(
          clang::SectionAttr::Create(sema.Context, PUDICA_SECRETS_SECTION, attribute.getRange()));
    } else {
      // It starts out zero, whatever -ftrivial-auto-var-init says.
      declaration->addAttr(clang::UninitializedAttr::Create(sema.Context, attribute.getRange()));
    }
    return AttributeApplied;
  }
};

const clang::ParsedAttrInfoRegistry::Add<SecretAttribute> registration("pudica_secret", "");

}  // namespace
}  // namespace pudica::peapods
