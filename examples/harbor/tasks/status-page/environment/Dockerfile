FROM python:3.12-slim
WORKDIR /srv
COPY status.txt /srv/status/
