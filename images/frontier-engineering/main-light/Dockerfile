# The main environment without PyTorch, Qiskit, pybullet and most optics packages.
FROM python:3.12-slim
ENV VIRTUAL_ENV=/opt/fe/.venvs/frontier-v1-main
COPY requirements.txt /tmp/
RUN python -m venv $VIRTUAL_ENV \
    && $VIRTUAL_ENV/bin/pip install --no-cache-dir --no-deps --requirement /tmp/requirements.txt
