# Set the image and the settings below, create the secrets that docs/deploy.md lists, then: kubectl apply -k ops/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - writer.yaml
  - server.yaml
  # - monitor.yaml  # with the Prometheus Operator

images:
  - name: hcd
    newName: hcd  # where you have pushed it
    newTag: 0.1.0

# A change here gives the map a new name, and so restarts the pods.
configMapGenerator:
  - name: hcd
    literals:
      - HCD_BROKERS=kafka:9092
      - HCD_TOPIC=edges
      - HCD_STORE=s3://your-bucket/edges
      - HCD_LISTEN=0.0.0.0:9470
      - AWS_REGION=us-east-1
