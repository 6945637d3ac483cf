# ops/kubernetes with a RayJob in place of hcd-writer. Set that up, and the image below, then: kubectl apply -k ops/ray
# Build the image with: docker build --build-arg EXTRAS=avro,kuberay --tag hcd-ray:0.1.0 .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../kubernetes
  - rayjob.yaml

images:
  - name: hcd-ray
    newName: hcd-ray  # where you have pushed it
    newTag: 0.1.0

patches:
  - patch: '{$patch: delete, apiVersion: apps/v1, kind: Deployment, metadata: {name: hcd-writer}}'

configurations:
  - references.yaml
