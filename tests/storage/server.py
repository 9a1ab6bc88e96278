"""A real MinIO on loopback, which contacts nothing."""

import base64
import os
import secrets
import socket
import subprocess
import time
from pathlib import Path

MINIO = Path(__file__).parents[2] / ".servers/bin/minio"
PATIENCE_S = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class S3Server:
    def __init__(self, folder, encrypts=True):
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.environment = {
            "AWS_ACCESS_KEY_ID": "tandem",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._folder = folder
        self._encrypts = encrypts

    def __enter__(self):
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        name, secret = self.environment["AWS_ACCESS_KEY_ID"], self.environment["AWS_SECRET_ACCESS_KEY"]
        environment = {
            "HOME": str(self._folder),
            "MINIO_ROOT_USER": name,
            "MINIO_ROOT_PASSWORD": secret,
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CI_CD": "on",  # a small pool of buffers, and any disk will do
        }
        if self._encrypts:
            environment["MINIO_KMS_SECRET_KEY"] = f"test:{base64.b64encode(secrets.token_bytes(32)).decode()}"
        self.data = self._folder / "data"
        log = self._folder / "minio.log"
        command = [MINIO, "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self.data]
        config = Config(proxies={}, retries={"total_max_attempts": 1}, defaults_mode="standard")
        self.client = boto3.Session(name, secret, region_name="us-east-1").client(
            "s3", endpoint_url=self.endpoint, config=config
        )
        with log.open("ab") as output:
            self._process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        deadline_s = time.monotonic() + PATIENCE_S
        while self._process.poll() is None and time.monotonic() < deadline_s:
            try:
                self.client.list_buckets()
                return self
            except (BotoCoreError, ClientError):
                time.sleep(0.1)
        self.__exit__()
        raise AssertionError(f"MinIO didn't start: {log.read_text()}")

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
