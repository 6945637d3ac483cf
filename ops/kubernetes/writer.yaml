# Reads the topic and builds the trees. A store has one writer: a second takes over, and the first then exits.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hcd-writer
spec:
  replicas: 1
  # In a rolling update the old pod would be restarted, and take the store back from the new one.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: hcd, app.kubernetes.io/component: writer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hcd, app.kubernetes.io/component: writer}
    spec:
      terminationGracePeriodSeconds: 120  # for a last checkpoint; a kill loses nothing either
      serviceAccountName: hcd-writer
      enableServiceLinks: false  # the service would become HCD_* variables, which are settings
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: hcd
          image: hcd
          args: [run, --roles, "ingest,build"]
          envFrom:
            - configMapRef: {name: hcd}
            - secretRef: {name: hcd-writer}
          env:
            # The sketch's budget follows the limit below, in bytes.
            - name: HCD_MEMORY
              valueFrom:
                resourceFieldRef: {resource: limits.memory}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          ports:
            - {name: http, containerPort: 9470}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # Fails only if the loop is stuck. A restart would not mend an outage of Kafka or the store.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
# With a workload identity, give this account a role that can list, read, write and delete in the store.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hcd-writer
automountServiceAccountToken: false
