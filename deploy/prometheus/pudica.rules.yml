# Recording and alerting rules for Pudica. docs/guide/runbook.md has a section for each alert.
groups:
  - name: pudica-attacks
    rules:
      - record: core:pudica_busy:ratio_rate1m
        expr: rate(pudica_core_busy_seconds_total[1m])
      - record: core:pudica_wasted_cycles:ratio_rate1m
        expr: |
          rate(pudica_transaction_wasted_cycles_total[1m])
          / clamp_min(
            rate(pudica_transaction_wasted_cycles_total[1m])
            + rate(pudica_transaction_committed_cycles_total[1m]), 1)
      - record: core_cause:pudica_transaction_aborts:rate1m
        expr: rate(pudica_transaction_aborts_total[1m])
      - record: core_cause:pudica_transaction_aborts:ratio_rate1m
        expr: |
          core_cause:pudica_transaction_aborts:rate1m
          / ignoring (cause) group_left clamp_min(rate(pudica_transaction_starts_total[1m]), 1)
      - record: instance:pudica_queue_wait_seconds:p99_rate1m
        expr: histogram_quantile(0.99, rate(pudica_queue_wait_seconds_bucket[1m]))
      - record: identity:pudica_turned_away:rate1m
        expr: |
          sum without (quota, key) (
            rate(pudica_quota_rejections_total[1m]) or rate(pudica_shed_requests_total[1m]))

      # By the share of aborts, not of cycles: shorter steps hide an attack's cost, not its aborts.
      # Interrupts count as "other" under the user backend, so that cause needs a larger share.
      - alert: PudicaCacheClogging
        expr: |
          max without (cause) (
            (core_cause:pudica_transaction_aborts:ratio_rate1m{cause="capacity"} > 0.02
             or core_cause:pudica_transaction_aborts:ratio_rate1m{cause="other"} > 0.2)
            and core_cause:pudica_transaction_aborts:rate1m > 1)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            Something evicts the cache of core {{ $labels.core }} on {{ $labels.instance }}
      - alert: PudicaArenaProbed
        expr: max without (cause) (core_cause:pudica_transaction_aborts:rate1m{cause="conflict"} > 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            Something reads the arena of core {{ $labels.core }} on {{ $labels.instance }}
      - alert: PudicaStepsSlow
        expr: avg_over_time(pudica_step_slowdown_ratio[5m]) > 2 and core:pudica_busy:ratio_rate1m > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Steps on core {{ $labels.core }} of {{ $labels.instance }} take over twice their time
      - alert: PudicaClientFlood
        expr: identity:pudica_turned_away:rate1m > 10
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.identity }} floods {{ $labels.instance }}
      - alert: PudicaAccessDenied
        expr: sum without (reason) (rate(pudica_denials_total[1m])) > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.identity }} keeps being denied by {{ $labels.instance }}
      - alert: PudicaSaturated
        expr: core:pudica_busy:ratio_rate1m > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Core {{ $labels.core }} of {{ $labels.instance }} has no time to spare

  - name: pudica-health
    rules:
      - alert: PudicaAbsent
        expr: up{job="pudica"} == 0 or absent(up{job="pudica"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ or $labels.instance "Every daemon" }} is out of reach
      - alert: PudicaSealed
        expr: pudica_sealed == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} is sealed
      - alert: PudicaMasterKeyLost
        expr: pudica_core_key_lost == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            Core {{ $labels.core }} of {{ $labels.instance }} has lost the master key
      - alert: PudicaProtectionLowered
        expr: pudica_protection < max_over_time(pudica_protection[7d])
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} now runs without {{ $labels.fact }}
      - alert: PudicaStoreDamaged
        expr: pudica_store_damaged_reads_total > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            The store of {{ $labels.instance }} holds something that is not authentic
      # The second half is for a new series, which has no increase yet.
      - alert: PudicaKeyDamaged
        expr: |
          increase(pudica_damaged_key_requests_total[1h]) > 0
          or (pudica_damaged_key_requests_total unless pudica_damaged_key_requests_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: >-
            Key {{ or $labels.key "(unknown)" }} on {{ $labels.instance }} is damaged
      - alert: PudicaStoreOutOfTouch
        expr: pudica_store_out_of_touch_seconds > 10
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} cannot follow its store in etcd
      - alert: PudicaStoreSpaceLow
        expr: |
          pudica_store_free_bytes < 0.1 * pudica_store_capacity_bytes
          and (pudica_store_free_bytes < 2^30
               or predict_linear(pudica_store_free_bytes[1h], 4 * 3600) < 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The store's disk on {{ $labels.instance }} is nearly full
      - alert: PudicaStopUnsaved
        expr: pudica_store_unsaved_stops > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            A key is stopped on {{ $labels.instance }} only, and only until it restarts
      - alert: PudicaAnchorFailing
        expr: increase(pudica_store_anchor_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} cannot write its store's anchor
      - alert: PudicaReloadFailed
        expr: pudica_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} refused new settings and runs with the old ones
      - alert: PudicaApprovalPending
        expr: max without (instance) (pudica_approvals_pending) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Someone waits for an approval; see `pudica approval list`
      - alert: PudicaApprovalRulesRemoved
        expr: pudica_approval_rules < max_over_time(pudica_approval_rules[1d])
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} has fewer approval rules than it had
      - alert: PudicaCertificateExpiring
        expr: pudica_certificate_expiry_timestamp_seconds{role!="crl"} - time() < 14 * 86400
          or pudica_certificate_expiry_timestamp_seconds{role="crl"} - time() < 86400
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.name }} ({{ $labels.role }}) on {{ $labels.instance }} runs out soon

  - name: pudica-audit
    rules:
      - alert: PudicaAuditFailing
        expr: pudica_audit_writable == 0
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} cannot write its audit log and has stopped signing
      - alert: PudicaAuditSpaceLow
        expr: |
          pudica_audit_free_bytes < 2^30
          or (pudica_audit_free_bytes < 0.1 * pudica_audit_capacity_bytes
              and predict_linear(pudica_audit_free_bytes[1h], 4 * 3600) < 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The audit log's disk on {{ $labels.instance }} is nearly full
      - alert: PudicaAuditHistoryFull
        expr: pudica_audit_history_bytes > 0.75 * pudica_audit_history_limit_bytes
        labels: {severity: warning}
        annotations:
          summary: >-
            The audit history of {{ $labels.instance }} is nearly full
      - alert: PudicaAuditDamaged
        expr: pudica_audit_damage_total > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            Audit files of {{ $labels.instance }} were removed, cut or edited
      - alert: PudicaAuditUnsigned
        expr: pudica_audit_uncovered_seconds > 300 and pudica_sealed == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The audit log of {{ $labels.instance }} gets no checkpoints
      - alert: PudicaAuditRewound
        expr: resets(pudica_audit_checkpoint_sequence[1d]) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            The audit log of {{ $labels.instance }} is shorter than it was
      - alert: PudicaAuditHistoryShort
        expr: |
          time() - pudica_audit_oldest_file_timestamp_seconds < 86400
          and pudica_audit_pruned_files_total > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} prunes audit records that are less than a day old
