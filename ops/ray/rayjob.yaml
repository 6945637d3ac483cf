# hcd on KubeRay: the driver runs as a job on the head, and is started again if it fails.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hcd
spec:
  entrypoint: /opt/hcd/hcd run --ray auto --workers 8 --roles ingest,build
  backoffLimit: 1000000
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0  # without it the probes call wget, which the image lacks
    authOptions: {mode: token}  # Ray wants a token on every node, and this has KubeRay make one
    headGroupSpec:
      # No CPUs, so that no worker lands here: the head merges the sketches and builds the top of each tree.
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        metadata:
          labels: {app.kubernetes.io/name: hcd, app.kubernetes.io/component: writer}
        spec:
          serviceAccountName: hcd-writer
          enableServiceLinks: false
          containers:
            - name: ray
              image: hcd-ray
              command: [/opt/hcd/hcd, --version]  # lays out the compiled kernels; KubeRay appends its own command
              envFrom:
                - configMapRef: {name: hcd}
                - secretRef: {name: hcd-writer}
              env:
                - {name: HOME, value: /tmp}
                # Or the head reports to its maker that reporting is off.
                - {name: RAY_USAGE_STATS_REPORT_URL, value: ""}
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {memory: 16Gi}
              # The head's service has only the ports that are listed, if any is.
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: http, containerPort: 9470}
              volumeMounts:
                - {name: bootstrap, mountPath: /tmp/ray_bootstrap_config.yaml, subPath: ray_bootstrap_config.yaml}
          volumes:
            - {name: bootstrap, configMap: {name: hcd-ray-bootstrap}}
    workerGroupSpecs:
      # 12 CPUs: one for each of the 8 workers, and 4 for subtrees.
      - groupName: workers
        replicas: 3
        rayStartParams: {num-cpus: "4"}
        template:
          spec:
            serviceAccountName: hcd-writer
            enableServiceLinks: false
            containers:
              - name: ray
                image: hcd-ray
                command: [/opt/hcd/hcd, --version]
                envFrom:
                  - configMapRef: {name: hcd}
                  - secretRef: {name: hcd-writer}
                resources:
                  requests: {cpu: "4", memory: 12Gi}
                  limits: {memory: 12Gi}
---
# Without this file in its home, the head asks the clouds' metadata addresses where it runs, even with reporting off.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hcd-ray-bootstrap
data:
  ray_bootstrap_config.yaml: "provider: {type: local}"
