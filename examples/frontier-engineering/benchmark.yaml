# One task in Frontier-Engineering's format, from the local cluster's volume.
apiVersion: proctor.dev/v1alpha1
kind: Benchmark
metadata: {name: mini-engineering}
spec:
  format: FrontierEngineering
  source:
    persistentVolumeClaim: {claimName: data, path: examples/frontier-engineering/checkout}
  storage:
    persistentVolumeClaim: {claimName: data, path: proctor}
  images:
    default: python:3.12-slim
