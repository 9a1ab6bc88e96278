"""MinIO over TLS, on a disk of its own."""

import base64
import os
import secrets
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from botocore.exceptions import BotoCoreError, ClientError

from benchmarks.faults.journal import until
from benchmarks.faults.network import SERVERS
from benchmarks.faults.relay import STORE_PORT
from benchmarks.sandbox import disk
from tandem.storage.opening import open_store
from tandem.storage.s3_client import connect

_ENDPOINT = f"https://{SERVERS}:{STORE_PORT}"


class Bucket:
    """Puts its keys in the environment, in place of any others."""

    def __init__(self, minio: Path, folder: Path, log: Path) -> None:
        self.url, self.disk, self._log = f"{_ENDPOINT}/fleet", disk(folder / "bucket", 600), log
        (certificates := folder / "certificates").mkdir()
        self._pair = certificates / "public.crt", certificates / "private.key"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=store -addext"
        files = ["-out", self._pair[0], "-keyout", self._pair[1]]
        subprocess.run([*request.split(), f"subjectAltName=IP:{SERVERS}", *files], check=True, capture_output=True)
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            del os.environ[name]
        secret = secrets.token_hex(16)
        os.environ.update(AWS_ACCESS_KEY_ID="tandem", AWS_SECRET_ACCESS_KEY=secret, AWS_CA_BUNDLE=str(self._pair[0]))
        os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
        self._command = [minio, "server", "--quiet", "--address", f"{SERVERS}:{STORE_PORT}"]
        self._command += ["--certs-dir", certificates, self.disk / "data"]
        self._environment = {
            "HOME": str(folder),
            "MINIO_ROOT_USER": "tandem",
            "MINIO_ROOT_PASSWORD": secret,
            "MINIO_KMS_SECRET_KEY": f"faults:{base64.b64encode(secrets.token_bytes(32)).decode()}",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CI_CD": "on",  # a small pool of buffers, and any disk will do
        }
        self._client = connect(self.url, _ENDPOINT)
        self.start()
        self._client.create_bucket(Bucket="fleet")
        self.store = open_store(self.url)

    def start(self) -> None:
        """Returns once it serves."""

        def serves() -> object:
            with suppress(BotoCoreError, ClientError):
                return self._client.list_buckets()

        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, env=self._environment, stdout=log, stderr=log, start_new_session=True
            )
        until("the store serves", serves)

    def kill(self) -> None:
        """With SIGKILL."""
        self.process.kill()
        self.process.wait()

    @contextmanager
    def failing(self) -> Iterator[None]:
        """Within the block, a server that answers 503 to everything stands in its place."""
        self.kill()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*self._pair)
        with ThreadingHTTPServer((SERVERS, STORE_PORT), _Unavailable) as server:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield
            server.shutdown()
        self.start()


class _Unavailable(BaseHTTPRequestHandler):
    def handle(self) -> None:
        with suppress(OSError):
            self.rfile.readline()
            self.wfile.write(b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
