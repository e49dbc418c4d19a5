# A whole configuration for one daemon that runs with `metrics = "127.0.0.1:9464"`.
# The rules need the job to be called pudica, and a scrape every 15 s or more often.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - pudica.rules.yml

scrape_configs:
  - job_name: pudica
    static_configs:
      - targets: ["127.0.0.1:9464"]
