"""A real S3 server, MinIO, with made-up keys."""

import os
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import botocore.config
import botocore.exceptions
import botocore.session

from hack.cluster import tools
from proctor.api.locations import S3

DOMAIN = "s3.public.test"  # under which it takes a bucket as a host name
ACCESS_KEY_ID = "made-up-key-id"
SECRET_ACCESS_KEY = "made-up-secret-access-key"
SECRET = {"accessKeyId": ACCESS_KEY_ID, "secretAccessKey": SECRET_ACCESS_KEY}


class S3Server:
    def __init__(self, url):
        self.url = url
        self.client = botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=url,
            aws_access_key_id=ACCESS_KEY_ID,
            aws_secret_access_key=SECRET_ACCESS_KEY,
            config=botocore.config.Config(retries={"total_max_attempts": 1}, proxies={}),
        )

    def new_bucket(self, prefix="", secret_name="s3"):
        """The location of a new bucket, whose key is in a Secret with the content of SECRET."""
        bucket = f"bucket-{uuid.uuid4().hex[:8]}"
        self.client.create_bucket(Bucket=bucket)
        keys = {f"{key}From": {"secretKeyRef": {"name": secret_name, "key": key}} for key in SECRET}
        return S3(bucket=bucket, prefix=prefix, endpoint=self.url, **keys)

    def objects(self, bucket):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        keys = [item["Key"] for page in pages for item in page.get("Contents", [])]
        return {key: self.client.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}


def mount_secret(secrets: Path, name="s3"):
    """Lays SECRET out as a Pod's volume would."""
    (secrets / name).mkdir(parents=True)
    for key, value in SECRET.items():
        (secrets / name / key).write_text(value + "\n")
    return secrets


def forget_aws_identity(monkeypatch):
    """Leaves no credentials to be found, and no metadata service to be asked."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)


@contextmanager
def s3_server(folder: Path, host="127.0.0.1"):
    with socket.create_server((host, 0)) as free:
        address = f"{host}:{free.getsockname()[1]}"
    settings = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": ACCESS_KEY_ID,
        "MINIO_ROOT_PASSWORD": SECRET_ACCESS_KEY,
        "MINIO_DOMAIN": DOMAIN,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",  # or it would ask its makers for a newer version
        "MINIO_CI_CD": "on",  # allows the root disk, and takes less memory
    }
    command = [tools.conda_prefix() / "bin/minio", "server", "--quiet", "--address", address, folder / "data"]
    with subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL) as process:
        try:
            yield _once_ready(S3Server(f"http://{address}"), process)
        finally:
            process.kill()


def _once_ready(server, process):
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            server.client.list_buckets()
            return server
        time.sleep(0.05)
    raise RuntimeError("MinIO did not start")
