apiVersion: 1
providers:
  - name: hcd
    type: file
    options:
      path: /etc/grafana/dashboards
