# Copy this into /etc/grafana/provisioning/dashboards. Below /usr/local, where the tarball goes, change the path.
apiVersion: 1
providers:
  - name: gridiron
    folder: Gridiron
    type: file
    options:
      path: /usr/share/gridiron/monitoring/dashboards
