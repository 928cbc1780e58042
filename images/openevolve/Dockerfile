# OpenEvolve on a Python of its own, which a task's Pod copies to /proctor-agent and runs in the task's image.
# Build from the repository's root:
#   docker build -f images/openevolve/Dockerfile .

FROM python:3.12-slim AS bundle
RUN apt-get update && apt-get install --yes --no-install-recommends binutils patchelf
COPY images/openevolve/requirements.txt /
RUN pip install --no-cache-dir --no-compile --no-deps --root-user-action ignore \
        --target /packages --requirement /requirements.txt \
    && find /packages -type d -name tests -prune -exec rm -r {} + \
    && rm -r /packages/bin \
    && python -m compileall -q -j 0 --invalidation-mode unchecked-hash /packages
COPY images/proctor/bundle_python.py /
RUN python /bundle_python.py full /opt/agent --site-packages /packages --mount /proctor-agent

FROM busybox:stable
COPY --from=bundle /opt/agent /opt/agent
USER 65532:65532
