# Answers from the newest tree. It only reads the store, so any number may run.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hcd-server
spec:
  replicas: 2
  selector:
    matchLabels: &labels {app.kubernetes.io/name: hcd, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: hcd-server
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: hcd
          image: hcd
          args: [serve]
          envFrom:
            - configMapRef: {name: hcd}
            - secretRef: {name: hcd-server}
          env:
            - name: HCD_TOKEN
              valueFrom:
                secretKeyRef: {name: hcd-token, key: token}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          ports: [{name: http, containerPort: 9470}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          # Ready once it holds a tree, and from then on even while the store is away.
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata:
  name: hcd
spec:
  selector: {app.kubernetes.io/name: hcd, app.kubernetes.io/component: server}
  ports: [{name: http, port: 9470, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hcd-server
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # servers that wait for a first tree must not block a drain
  selector:
    matchLabels: {app.kubernetes.io/name: hcd, app.kubernetes.io/component: server}
---
# With a workload identity, give this account a role that can list and read the store, and no more.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hcd-server
automountServiceAccountToken: false
