# Health checks for Argo CD. Merge them into its ConfigMap:
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file examples/argocd/argocd-cm.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm}
data:
  resource.customizations.health.proctor.dev_Benchmark: &health |
    local healths = {
      Ready = "Healthy", Succeeded = "Healthy", Suspended = "Suspended", Failed = "Degraded", Cancelled = "Degraded",
    }
    local status = obj.status
    if status == nil or status.conditions == nil then
      return {status = "Progressing", message = "Waiting for the operator"}
    end
    -- A run that has ended keeps its status whatever is edited.
    if status.completionTime == nil and status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator"}
    end
    local headline = status.conditions[1]
    return {status = healths[status.phase] or "Progressing", message = headline.reason .. ": " .. headline.message}
  resource.customizations.health.proctor.dev_EvaluationRun: *health
