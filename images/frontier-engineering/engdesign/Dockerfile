# The engdesign environment: the task's toolchain, so that it needs no Docker of its own.
FROM cyberbotics/webots:R2023b-ubuntu22.04
RUN apt-get update \
    && apt-get install --yes --no-install-recommends iverilog octave python-is-python3 python3-venv xvfb \
        libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-render-util0 libxcb-util1 \
        libxcb-xinerama0 libxkbcommon-x11-0 libxrender1 \
    && rm -r /var/lib/apt/lists
ENV VIRTUAL_ENV=/opt/fe/.venvs/frontier-v1-engdesign
COPY requirements.txt /tmp/
RUN python -m venv $VIRTUAL_ENV \
    && $VIRTUAL_ENV/bin/pip install --no-cache-dir --no-deps --requirement /tmp/requirements.txt
ENV WEBOTS_HEADLESS=1
