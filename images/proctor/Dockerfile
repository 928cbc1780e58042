# The operator, the steps that run in task Pods, a run's proxy and its builds. Build from the repository's root:
#   docker build -f images/proctor/Dockerfile .

# A Python that the stage step copies into task Pods, whose own image may have none.
FROM python:3.12-slim AS toolbox
RUN apt-get update && apt-get install --yes --no-install-recommends binutils
COPY images/proctor/bundle_python.py /
RUN python /bundle_python.py toolbox /opt/toolbox

FROM python:3.12-slim
# Squid before 6.13 cuts off an upload that its server takes slowly, and older builds of buildah lack
# here-documents. So a base of Debian 12 gets Debian 13's.
# Every node pulls this image, so it drops buildah's test programs and the network plugins that no build uses.
RUN find /etc/apt -name sources.list -o -name debian.sources | xargs sed -i s/bookworm/trixie/g \
    && apt-get update \
    && apt-get satisfy --yes --no-install-recommends \
        "git, git-lfs, squid (>= 6.13), buildah (>= 1.39), skopeo (>= 1.18), netavark" \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* /usr/libexec/buildah /usr/lib/cni \
    && useradd --uid 65532 --no-log-init --home-dir /tmp --no-create-home proctor

# A step starts once per task on a read-only root, where Python could never keep what it compiles.
COPY images/proctor/requirements.txt /opt/
RUN pip install --no-cache-dir --no-compile --no-deps --root-user-action ignore -r /opt/requirements.txt \
    && python -m compileall -q -j 0 /usr/local/lib/python3.12
COPY --from=toolbox /opt/toolbox /opt/toolbox

ENV PYTHONUNBUFFERED=1
COPY operator/proctor /usr/local/lib/python3.12/site-packages/proctor
RUN cd /usr/local/lib/python3.12/site-packages \
    && chmod -R a+rX proctor \
    && python -m compileall -q --invalidation-mode unchecked-hash proctor \
    && cp -r --parents proctor/__init__.py proctor/inside /opt/toolbox/lib/python3.12/site-packages
USER 65532:65532
