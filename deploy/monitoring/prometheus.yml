# For a Prometheus on the head. Use it as it is, or copy its parts into yours.
# With several servers, start each with --http :6470, and name all of them in both jobs.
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
        # It ties one cluster's servers together.
        labels: { cluster: gridiron }

  # The leader lists the exec daemons whose --http other hosts can reach. The other servers answer 503, which does no harm.
  - job_name: gridiron-execd
    http_sd_configs:
      - url: http://127.0.0.1:6470/targets
