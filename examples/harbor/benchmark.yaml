apiVersion: proctor.dev/v1alpha1
kind: Benchmark
metadata:
  name: mini-terminal
spec:
  format: Harbor
  source:
    persistentVolumeClaim: {claimName: data, path: examples/harbor/tasks}
  storage:
    persistentVolumeClaim: {claimName: data, path: proctor}
  images:
    default: python:3.12-slim
