# GKE with its own device plugin: helm install ... --values charts/proctor/values-gke.yaml
gpu:
  productLabel: cloud.google.com/gke-accelerator # such as nvidia-h100-80gb
  memoryLabel: ""
  wholeDevice:
    - {key: cloud.google.com/gke-gpu-sharing-strategy, operator: DoesNotExist}
    - {key: cloud.google.com/gke-gpu-partition-size, operator: DoesNotExist}
