# For the compose stack. The alerts take each job whose name starts with "hcd" to be the processes of one store.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: hcd
    static_configs:
      - targets: ["hcd:9470"]
