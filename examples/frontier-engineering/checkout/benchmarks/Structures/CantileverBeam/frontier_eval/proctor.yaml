timeoutSeconds: 60
cpu: 0.25
memoryMi: 512
storageMi: 256
