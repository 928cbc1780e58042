# Frontier-Engineering at the commit that AgentCompass pins: 42 tasks that need no GPU, evolved with OpenEvolve.
# Replace what says "example", and create the Secrets storage and model.
apiVersion: proctor.dev/v1alpha1
kind: Benchmark
metadata: {name: frontier-engineering}
spec:
  format: FrontierEngineering
  source:
    git:
      url: https://github.com/EinsiaLab/Frontier-Engineering.git
      revision: 7c61ef642099c0f9024c5d3c5815fff411a35c7f
  storage:
    s3:
      bucket: example-evaluations
      prefix: frontier-engineering
      region: us-east-1
      accessKeyIdFrom: {secretKeyRef: {name: storage, key: accessKeyId}}
      secretAccessKeyFrom: {secretKeyRef: {name: storage, key: secretAccessKey}}
  images:
    byEnvironment:  # `proctor images build images/frontier-engineering` prints this block
      driver: registry.example.com/frontier-engineering:driver
      main: registry.example.com/frontier-engineering:main
      summit: registry.example.com/frontier-engineering:summit
      sustaindc: registry.example.com/frontier-engineering:sustaindc
      kernel: registry.example.com/frontier-engineering:kernel
      engdesign: registry.example.com/frontier-engineering:engdesign
---
apiVersion: proctor.dev/v1alpha1
kind: EvaluationRun
metadata: {name: example-model-engineering}
spec:
  benchmarkRef: {name: frontier-engineering}
  tasks:
    set: v1_non_gpu
    # These need assets that are not in Git. To run them, serve a checkout that has them from a volume.
    exclude: [SingleCellAnalysis/predict_modality, SustainableDataCenterControl/hand_written_control]
  agent:
    openEvolve: {iterations: 100}
  model:
    name: example-model
    baseURL: https://models.example.com/v1
    apiKeyFrom: {secretKeyRef: {name: model, key: apiKey}}
  parallelism: 8
