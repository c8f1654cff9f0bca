# For a Prometheus on the head. Use it as it is, or copy its parts into yours.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and dashboards know the two jobs by these names.
  - job_name: gridiron-server
    static_configs:
      - targets: ["127.0.0.1:6470"]

  # The server lists the exec daemons whose --http other hosts can reach.
  - job_name: gridiron-execd
    http_sd_configs:
      - url: http://127.0.0.1:6470/targets
