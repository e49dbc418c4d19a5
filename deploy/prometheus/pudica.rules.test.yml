# Run with `promtool test rules pudica.rules.test.yml`. Each case lists every alert that fires, so
# it also shows that the others tell it from their own.
rule_files: [pudica.rules.yml]
evaluation_interval: 30s
group_eval_order: [pudica-attacks, pudica-health, pudica-audit]

tests:
  - name: a busy and healthy daemon, with the aborts that timer interrupts cause
    interval: 15s
    input_series:
      - &up {series: 'up{job="pudica", instance="a"}', values: 1x80}
      - &starts {series: 'pudica_transaction_starts_total{core="2"}', values: 0+150000x80}
      - {series: 'pudica_transaction_aborts_total{core="2", cause="other"}', values: 0+7500x80}
      - {series: 'pudica_transaction_aborts_total{core="2", cause="capacity"}', values: 0+150x80}
      - {series: 'pudica_transaction_aborts_total{core="2", cause="conflict"}', values: 0+1x80}
      - &busy {series: 'pudica_core_busy_seconds_total{core="2"}', values: 0+8x80}
      - {series: 'pudica_step_slowdown_ratio{core="2"}', values: 1.3x80}
      - {series: 'pudica_quota_rejections_total{identity="uid:7", quota="rate"}', values: 0+15x80}
      - {series: 'pudica_protection{fact="transactional"}', values: 0x10 1x70}
      - {series: pudica_sealed, values: 1x10 0x70}
      - {series: pudica_audit_free_bytes, values: 5e9x80}
      - {series: pudica_audit_capacity_bytes, values: 1e11x80}
      - {series: pudica_audit_history_bytes, values: 7e8x80}
      - {series: pudica_audit_history_limit_bytes, values: 1e9x80}
      - {series: pudica_audit_damage_total, values: 0x80}
      - {series: pudica_audit_checkpoint_sequence, values: 1+9x30 _x5 400+9x44}
      - {series: 'pudica_certificate_expiry_timestamp_seconds{role="crl"}', values: 5e5x80}
    promql_expr_test:
      - &firing {expr: 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})', eval_time: 19m}

  - name: cache clogging
    interval: 15s
    input_series:
      - *up
      - *starts
      - {series: 'pudica_transaction_aborts_total{core="2", cause="capacity"}', values: 0+9000x80}
      - {series: 'pudica_transaction_wasted_cycles_total{core="2"}', values: 0+1500x80}
      - {series: 'pudica_transaction_committed_cycles_total{core="2"}', values: 0+4500x80}
    promql_expr_test:
      - <<: *firing
        exp_samples: [{labels: '{alertname="PudicaCacheClogging", core="2"}', value: 1}]
      - expr: sum(core:pudica_wasted_cycles:ratio_rate1m)
        eval_time: 19m
        exp_samples: [{labels: "{}", value: 0.25}]

  - name: someone reads the arena
    interval: 15s
    input_series:
      - *up
      - *starts
      - {series: 'pudica_transaction_aborts_total{core="2", cause="conflict"}', values: 0+90000x80}
    promql_expr_test:
      - <<: *firing
        exp_samples: [{labels: '{alertname="PudicaArenaProbed", core="2"}', value: 1}]

  - name: contention without transactions, on a working core and on an idle one
    interval: 15s
    input_series:
      - *up
      - *busy
      - {series: 'pudica_step_slowdown_ratio{core="2"}', values: 3x80}
      - {series: 'pudica_core_busy_seconds_total{core="3"}', values: 5x80}
      - {series: 'pudica_step_slowdown_ratio{core="3"}', values: 3x80}
    promql_expr_test:
      - <<: *firing
        exp_samples: [{labels: '{alertname="PudicaStepsSlow", core="2"}', value: 1}]

  - name: two floods, and a caller without a grant
    interval: 15s
    input_series:
      - *up
      - series: 'pudica_quota_rejections_total{instance="a", identity="uid:7", quota="rate", key="k"}'
        values: 0+900x80
      - {series: 'pudica_shed_requests_total{instance="a", identity="uid:8"}', values: 0+900x80}
      - {series: 'pudica_denials_total{identity="uid:9", reason="ACCESS_DENIED"}', values: 0+90x80}
    promql_expr_test:
      - <<: *firing
        exp_samples:
          - {labels: '{alertname="PudicaClientFlood", instance="a", identity="uid:7"}', value: 1}
          - {labels: '{alertname="PudicaClientFlood", instance="a", identity="uid:8"}', value: 1}
          - {labels: '{alertname="PudicaAccessDenied", identity="uid:9"}', value: 1}

  - name: saturation by callers within their quotas
    interval: 15s
    input_series:
      - *up
      - {series: 'pudica_core_busy_seconds_total{core="2"}', values: 0+14.5x80}
    promql_expr_test:
      - <<: *firing
        exp_samples: [{labels: '{alertname="PudicaSaturated", core="2"}', value: 1}]

  - name: no daemon is scraped at all
    alert_rule_test:
      - alertname: PudicaAbsent
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: pudica, severity: critical}
            exp_annotations: {summary: Every daemon is out of reach}

  - name: one daemon is down, one is sealed, and one came back with less
    interval: 15s
    input_series:
      - {series: 'up{job="pudica", instance="a"}', values: 0x80}
      - {series: 'pudica_sealed{instance="b"}', values: 1x80}
      - {series: 'pudica_audit_uncovered_seconds{instance="b"}', values: 0+15x80}
      - {series: 'pudica_protection{instance="c", fact="debug_registers"}', values: 1x9 _x30 0x40}
      - {series: 'pudica_core_key_lost{instance="c", core="3"}', values: 0x70 1x10}
      - {series: 'pudica_config_last_reload_successful{instance="c"}', values: 0x80}
    promql_expr_test:
      - <<: *firing
        exp_samples:
          - {labels: '{alertname="PudicaAbsent", job="pudica", instance="a"}', value: 1}
          - {labels: '{alertname="PudicaSealed", instance="b"}', value: 1}
          - labels: '{alertname="PudicaProtectionLowered", instance="c", fact="debug_registers"}'
            value: 1
          - {labels: '{alertname="PudicaMasterKeyLost", instance="c", core="3"}', value: 1}
          - {labels: '{alertname="PudicaReloadFailed", instance="c"}', value: 1}

  - name: stores that run out of room
    interval: 15s
    input_series:
      - *up
      - {series: 'pudica_store_free_bytes{instance="roomy"}', values: 5e9x80}
      - {series: 'pudica_store_capacity_bytes{instance="roomy"}', values: 1e11x80}
      - {series: 'pudica_store_unsaved_stops{instance="roomy"}', values: 0x80}
      - {series: 'pudica_store_free_bytes{instance="low"}', values: 5e8x80}
      - {series: 'pudica_store_capacity_bytes{instance="low"}', values: 1e11x80}
      - {series: 'pudica_store_free_bytes{instance="filling"}', values: 9e9-2e7x80}
      - {series: 'pudica_store_capacity_bytes{instance="filling"}', values: 1e11x80}
      - {series: 'pudica_store_unsaved_stops{instance="etcd"}', values: 0x70 1x10}
    promql_expr_test:
      - <<: *firing
        exp_samples:
          - {labels: '{alertname="PudicaStoreSpaceLow", instance="low"}', value: 1}
          - {labels: '{alertname="PudicaStoreSpaceLow", instance="filling"}', value: 1}
          - {labels: '{alertname="PudicaStopUnsaved", instance="etcd"}', value: 1}

  - name: a single read of a damaged record, a failing TPM and a lost etcd
    interval: 15s
    input_series:
      - *up
      - {series: pudica_store_damaged_reads_total, values: 1x80}
      - {series: 'pudica_damaged_key_requests_total{key="root-ca"}', values: _x60 1x20}
      - {series: pudica_store_out_of_touch_seconds, values: 0.4x70 15+15x10}
      - {series: pudica_store_anchor_failures_total, values: 0x60 1x20}
    promql_expr_test:
      - <<: *firing
        exp_samples:
          - {labels: '{alertname="PudicaStoreDamaged"}', value: 1}
          - {labels: '{alertname="PudicaKeyDamaged", key="root-ca"}', value: 1}
          - {labels: '{alertname="PudicaStoreOutOfTouch"}', value: 1}
          - {labels: '{alertname="PudicaAnchorFailing"}', value: 1}

  - name: a certificate has eleven days left
    interval: 15s
    input_series:
      - *up
      - {series: 'pudica_certificate_expiry_timestamp_seconds{role="server", name="s"}', values: 1e6x80}
      - {series: 'pudica_certificate_expiry_timestamp_seconds{role="client_ca"}', values: 2e6x80}
    promql_expr_test:
      - <<: *firing
        exp_samples:
          - {labels: '{alertname="PudicaCertificateExpiring", role="server", name="s"}', value: 1}

  - name: approvals that wait on two nodes, that were granted soon, and rules that come and go
    interval: 15s
    input_series:
      - *up
      - {series: 'pudica_approvals_pending{job="slow", instance="a"}', values: 0x9 1x70}
      - {series: 'pudica_approvals_pending{job="slow", instance="b"}', values: 0x9 1x70}
      - {series: 'pudica_approvals_pending{job="prompt", instance="c"}', values: 0x69 1x8 0x2}
      - {series: 'pudica_approval_rules{instance="added"}', values: 0x9 2x70}
      - {series: 'pudica_approval_rules{instance="removed"}', values: 2x9 1x70}
    promql_expr_test:
      - <<: *firing
        exp_samples:
          - {labels: '{alertname="PudicaApprovalPending", job="slow"}', value: 1}
          - {labels: '{alertname="PudicaApprovalRulesRemoved", instance="removed"}', value: 1}

  - name: each trouble of the audit log, on a daemon of its own
    interval: 15s
    input_series:
      - *up
      - {series: 'pudica_audit_writable{instance="full"}', values: 0x80}
      - {series: 'pudica_audit_free_bytes{instance="small"}', values: 5e8x80}
      - {series: 'pudica_audit_free_bytes{instance="filling"}', values: 9e9-2e7x80}
      - {series: 'pudica_audit_capacity_bytes{instance="filling"}', values: 1e11x80}
      - {series: 'pudica_audit_history_bytes{instance="flooded"}', values: 8e8x80}
      - {series: 'pudica_audit_history_limit_bytes{instance="flooded"}', values: 1e9x80}
      - {series: 'pudica_audit_damage_total{instance="removed"}', values: 0x9 1x70}
      - {series: 'pudica_audit_uncovered_seconds{instance="unsigned"}', values: 0+15x80}
      - {series: 'pudica_sealed{instance="unsigned"}', values: 0x80}
      - {series: 'pudica_audit_checkpoint_sequence{instance="cut"}', values: 900x30 _x5 400+9x44}
      - {series: 'pudica_audit_oldest_file_timestamp_seconds{instance="short"}', values: 0x80}
      - {series: 'pudica_audit_pruned_files_total{instance="short"}', values: 3x80}
    promql_expr_test:
      - <<: *firing
        exp_samples:
          - {labels: '{alertname="PudicaAuditFailing", instance="full"}', value: 1}
          - {labels: '{alertname="PudicaAuditSpaceLow", instance="small"}', value: 1}
          - {labels: '{alertname="PudicaAuditSpaceLow", instance="filling"}', value: 1}
          - {labels: '{alertname="PudicaAuditHistoryFull", instance="flooded"}', value: 1}
          - {labels: '{alertname="PudicaAuditDamaged", instance="removed"}', value: 1}
          - {labels: '{alertname="PudicaAuditUnsigned", instance="unsigned"}', value: 1}
          - {labels: '{alertname="PudicaAuditRewound", instance="cut"}', value: 1}
          - {labels: '{alertname="PudicaAuditHistoryShort", instance="short"}', value: 1}
