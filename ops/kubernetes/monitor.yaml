# Has the Prometheus Operator scrape the writer and the servers as one job, hcd-NAMESPACE, which the alerts expect.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: hcd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: hcd}
  podMetricsEndpoints:
    - port: http
      relabelings:
        - {sourceLabels: [__meta_kubernetes_namespace], targetLabel: job, replacement: hcd-$1}
