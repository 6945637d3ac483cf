# The settings' ConfigMap has a hash in its name. This tells Kustomize where a RayJob names it.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - kind: RayJob
        path: spec/rayClusterSpec/headGroupSpec/template/spec/containers/envFrom/configMapRef/name
      - kind: RayJob
        path: spec/rayClusterSpec/workerGroupSpecs/template/spec/containers/envFrom/configMapRef/name
