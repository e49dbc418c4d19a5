#include "cli/agent/commands.h"
#include "cli/approvals/commands.h"
#include "cli/ca/commands.h"
#include "cli/doctor/commands.h"
#include "cli/keys/commands.h"
#include "cli/monitor/commands.h"
#include "cli/store/commands.h"
#include "cli/tls/commands.h"
#include "shared/base/staged_file.h"

int main(int argc, char** argv) {
  using namespace pudica::cli;
  pudica::StagedFile::clean_up_on_signals();
  // In the order of the help.
  return run(argc, argv, [](Command top) {
    add_status_command(top);
    add_signing_commands(top);
    add_key_commands(top);
    add_import_commands(top);
    add_recover_key_command(top);
    add_softhsm_command(top);
    add_chain_commands(top);
    add_certificate_commands(top);
    add_certificate_object_commands(top);
    add_approval_commands(top);
    add_ssh_agent_command(top);
    add_seal_commands(top);
    add_backup_commands(top);
    add_recovery_commands(top);
    add_bench_command(top);
    add_top_command(top);
    add_audit_commands(top);
    add_audit_show_command(top);
    add_tls_setup_command(top);
    add_tls_client_commands(top);
    add_reload_command(top);
    add_ca_commands(top);
    add_doctor_command(top);
  });
}
