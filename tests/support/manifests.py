"""Manifests with one mistake each, and what `proctor validate` says of it."""

from hack.testbed.kube import key_of, resource

_CLAIM = {"persistentVolumeClaim": {"claimName": "data"}}
_MODEL = {"name": "model", "baseURL": "https://models.example"}
_KEY = {"accessKeyIdFrom": key_of("s3", "id"), "secretAccessKeyFrom": key_of("s3", "secret")}

RUN = resource("EvaluationRun", "run", {"benchmarkRef": {"name": "suite"}, "agent": {"baseline": "Oracle"}})
BENCHMARK = resource(
    "Benchmark", "suite", {"format": "FrontierChallenge", "source": _CLAIM, "storage": _CLAIM}
)


def _run(**spec):
    return RUN | {"spec": RUN["spec"] | spec}


def _benchmark(**spec):
    return BENCHMARK | {"spec": BENCHMARK["spec"] | spec}


MISTAKES = [
    (_run(paralelism=2), "spec.paralelism: unknown field; did you mean parallelism?"),
    (
        _run(model={"name": "m", "base_url": "https://a.example"}),
        "spec.model.base_url: unknown field; did you mean baseURL?",
    ),
    (_run(agentSeconds=5), "did you mean spec.timeouts.agentSeconds?"),
    (
        _run(agent={"baseline": "oracle"}),
        "spec.agent.baseline: 'oracle' is not a possible value; did you mean Oracle?",
    ),
    (_run(agent={"harbor": {"name": "claude"}}), "did you mean claude-code?"),
    (_run(agent={}), "spec.agent: set exactly one of"),
    (_run(agent={"baseline": "Oracle", "openEvolve": {}}), "spec.agent: set exactly one of command"),
    (_run(agent={"command": {"argv": []}}), "spec.agent.command.argv: must not be empty"),
    (_run(agent={"command": {"argv": ["sleep", 5]}}), "argv[1]: must be text, not 5; put it in quotes"),
    (
        _run(agent={"replay": {"run": "a"}}, continueFrom={"run": "a"}),
        "spec: set agent.replay or continueFrom",
    ),
    (_run(attempts="2"), "spec.attempts: must be a whole number"),
    (_run(attempts=True), "spec.attempts: must be a whole number, not True"),
    (_run(attempts=0), "spec.attempts: must be at least 1"),
    (_run(benchmarkRef=None), "spec.benchmarkRef: is required"),
    (
        _run(model=_MODEL | {"baseURL": "https://a.example\n"}),
        "spec.model.baseURL: 'https://a.example\\n' does not match",
    ),
    (_run(model=_MODEL | {"headers": [{"name": "X"}]}), "spec.model.headers[0]: set exactly one of value"),
    (_run(network={"allow": [{"cidr": "10.1.2.3/16"}]}), "cidr: must be an address range with no host bits"),
    (
        _run(network={"allow": [{"cidr": "10.0.0.0/8", "namespace": "a"}]}),
        "set exactly one of cidr, namespace",
    ),
    (_run(pod={"resources": {"limits": {"memory": "4GB"}}}), "spec.pod.resources.limits.memory: '4GB'"),
    (_run(pod={"resources": {"limits": {"cpu": 0}}}), "spec.pod.resources.limits.cpu: must be at least 1"),
    (
        _run(pod={"resources": {"limits": {"cpu": 0.5}}}),
        "limits.cpu: must be text, not 0.5; put it in quotes",
    ),
    (_run(paralelism=None), "spec.paralelism: unknown field"),
    (_run(continue_from={"run": "a"}), "spec.continue_from: unknown field; did you mean continueFrom?"),
    (RUN | {"metadata": {"name": "My_Run"}}, "metadata.name: 'My_Run' does not match"),
    (RUN | {"metadata": {"name": "n" * 64}}, "metadata.name: has 64 characters"),
    (RUN | {"kind": "EvalRun"}, "did you mean EvaluationRun?"),
    (RUN | {"apiVersion": "proctor.dev/v1"}, "did you mean proctor.dev/v1alpha1?"),
    (_benchmark(format="frontier-challenge"), "did you mean FrontierChallenge?"),
    (_benchmark(source=_CLAIM | {"huggingFace": {"repo": "a/b"}}), "spec.source: set exactly one of"),
    (_benchmark(storage={"s3": {"bucket": "abc", "prefix": "a/../b"}}), "prefix: must be a relative path"),
    (_benchmark(storage={"s3": {"bucket": "abc", "accessKeyIdFrom": key_of("s3", "id")}}), "set both"),
    (_benchmark(storage={"s3": {"bucket": "abc", "serviceAccountName": "a"} | _KEY}), "not both"),
    (_benchmark(format="FrontierEngineering", verifiers={"isolation": "Shared"}), "isolation Separate"),
]
