# hcd on KubeRay: the driver runs as a job on the head, and is started again if it fails.
# It takes its settings from the same ConfigMap and Secret as ops/kubernetes/, in place of hcd-writer.
# Build the image with: docker build --build-arg EXTRAS=avro,ray --tag hcd-ray .
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hcd
spec:
  entrypoint: /opt/hcd/hcd run --ray auto --workers 8 --roles ingest,build
  backoffLimit: 1000000
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      # No CPUs, so that no worker lands here: the head merges the sketches and builds the top of each tree.
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        metadata:
          labels: {app.kubernetes.io/name: hcd, app.kubernetes.io/component: writer}
        spec:
          enableServiceLinks: false
          containers:
            - name: ray
              image: hcd-ray
              envFrom: &settings
                - configMapRef: {name: hcd}
                - secretRef: {name: hcd-writer}
              env: &environment
                - {name: PATH, value: "/opt/hcd/venv/bin:/usr/local/bin:/usr/bin:/bin"}
                - {name: NUMBA_CACHE_DIR, value: /tmp/hcd-kernels}
              lifecycle: &kernels
                postStart:
                  exec: {command: [/opt/hcd/hcd, --help]}  # lays out the compiled kernels
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {memory: 16Gi}
              ports:
                - {name: http, containerPort: 9470}
    workerGroupSpecs:
      # 12 CPUs: one for each of the 8 workers, and 4 for subtrees.
      - groupName: workers
        replicas: 3
        rayStartParams: {num-cpus: "4"}
        template:
          spec:
            enableServiceLinks: false
            containers:
              - name: ray
                image: hcd-ray
                envFrom: *settings
                env: *environment
                lifecycle: *kernels
                resources:
                  requests: {cpu: "4", memory: 12Gi}
                  limits: {memory: 12Gi}
