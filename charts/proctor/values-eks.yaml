# EKS Auto Mode: helm install ... --values charts/proctor/values-eks.yaml
# With Karpenter, the labels are karpenter.k8s.aws/instance-gpu-name and karpenter.k8s.aws/instance-gpu-memory.
# With managed node groups and GPU Feature Discovery, the chart's defaults fit.
gpu:
  productLabel: eks.amazonaws.com/instance-gpu-name # such as h100
  memoryLabel: eks.amazonaws.com/instance-gpu-memory
