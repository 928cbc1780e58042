"""The Job that indexes a Benchmark."""

from proctor.api import labels
from proctor.api.base import Json
from proctor.controller.manifests.steps import job, step_container
from proctor.controller.manifests.volumes import Volumes
from proctor.controller.names import index_job_name
from proctor.controller.observed.resources import Benchmark
from proctor.controller.settings import Settings
from proctor.inside import paths

_RESOURCES = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"cpu": "2", "memory": "2Gi"}}


def index_job(benchmark: Benchmark, settings: Settings) -> Json:
    spec, volumes = benchmark.spec, Volumes()
    mounts = [
        volumes.scratch("tmp", "/tmp"),
        *volumes.storage(spec.storage, [""], read_only=False),
        *volumes.secrets("index", *spec.sources.values(), spec.storage, spec.verifiers.password_from),
    ]
    for role, source in spec.sources.items():
        if claim := source.persistent_volume_claim:
            # The whole volume, since the links of a Hugging Face cache lead out of its snapshot folder.
            mounts.append(volumes.claim(claim.claim_name, paths.SOURCES / role, read_only=True))
    pod_spec: Json = {
        "containers": [step_container("index", settings.step_image, mounts, _RESOURCES)],
        "volumes": volumes.declared(),
        "imagePullSecrets": settings.image_pull_secrets,
    }
    buckets = [spec.storage.s3, *(source.s3 for source in spec.sources.values())]
    if account := next((s3.service_account_name for s3 in buckets if s3 and s3.service_account_name), None):
        pod_spec["serviceAccountName"] = account
    name = index_job_name(benchmark)
    return job(benchmark.owner, name, {labels.ROLE: "index"}, spec.to_json(), pod_spec, {})
