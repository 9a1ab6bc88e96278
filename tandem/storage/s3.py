"""A store in a bucket of Amazon S3, Google Cloud Storage, or a server that speaks S3."""

import base64
import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from urllib3.exceptions import HTTPError

from tandem.storage.s3_client import CONNECTIONS, connect, host_of
from tandem.storage.s3_lifecycle import code_of, set_expiry
from tandem.storage.store import BLOCK_BYTES, Entry, MissingError, Pace, StoreError, checked_key

_UNENCRYPTED = (
    "The store {} doesn't encrypt objects at rest. Give its server a key: MinIO needs a KMS or MINIO_KMS_SECRET_KEY."
)


class _Body(io.BytesIO):
    """Is read freely for the signature, and at its pace once it is on the wire."""

    def __init__(self, content: bytes, pace: Pace | None, is_sending: bool = False) -> None:
        super().__init__(content)
        self._pace = pace
        self._is_sending = is_sending

    def sending(self) -> "_Body":
        return _Body(self.getvalue(), self._pace, is_sending=True)

    def read(self, size: int | None = -1) -> bytes:
        if self._pace is None or not self._is_sending:
            return super().read(size)
        if block := super().read(BLOCK_BYTES):
            self._pace(len(block))
        return block


def _start_sending(request: Any, **_: object) -> None:
    request.body = request.body.sending()


def _ask_for_amazons_format(request: Any, **_: object) -> None:
    request.headers["x-amz-interop-list-objects-format"] = "enabled"


class S3Store:
    """The objects under one prefix of a bucket, which must exist."""

    def __init__(self, url: str, endpoint: str | None, bucket: str, prefix: str) -> None:
        self.url = url
        self._bucket = bucket
        self._prefix = prefix
        self._client = connect(url, endpoint)
        self.host = str(host_of(self._client.meta.endpoint_url).host)
        self._is_google = self.host == "storage.googleapis.com"
        self._client.meta.events.register("before-send.s3.PutObject", _start_sending)
        if self._is_google:
            self._client.meta.events.register("before-sign.s3.ListObjectVersions", _ask_for_amazons_format)

    def put(self, key: str, content: bytes, pace: Pace | None = None) -> None:
        """Stores or replaces an object, whole or not at all, and encrypted."""
        md5 = base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()
        with self._faults("write", key):
            asked = {} if self._encrypts_by_itself else {"ServerSideEncryption": "AES256"}
            try:
                reply = self._client.put_object(**self._at(key), Body=_Body(content, pace), ContentMD5=md5, **asked)
            except ClientError as error:
                if asked and code_of(error) == "NotImplemented":
                    raise StoreError(_UNENCRYPTED.format(self.url)) from error
                raise
            if asked and "ServerSideEncryption" not in reply:
                self.delete([key])
                raise StoreError(_UNENCRYPTED.format(self.url))

    def get(self, key: str, start: int = 0, count: int | None = None) -> bytes:
        """An object's bytes from `start`: `count` of them, or as many as there are."""
        last = "" if count is None else start + max(1, count) - 1
        stretch = {"Range": f"bytes={start}-{last}"} if start or count is not None else {}
        with self._faults("read", key):
            try:
                return bytes(self._client.get_object(**self._at(key), **stretch)["Body"].read()[:count])
            except ClientError as error:
                if code_of(error) == "NoSuchKey":
                    raise MissingError(f"The store {self.url} has no {key}.") from error
                if code_of(error) == "InvalidRange":
                    return b""
                raise

    def entries(self, prefix: str) -> Iterator[Entry]:
        """Every object under a prefix that ends in `/`, in the order of their keys."""
        whole = f"{self._prefix}{checked_key(prefix.removesuffix('/'))}/"
        with self._faults("list", prefix):
            for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=whole):
                for each in page.get("Contents", []):
                    key = each["Key"].removeprefix(self._prefix)
                    if not key.endswith("/") and "/." not in key:  # what consoles and file managers leave
                        yield Entry(key, each["Size"], each["LastModified"].timestamp())

    def delete(self, keys: Iterable[str]) -> None:
        """Removes those of the objects that exist, with all their versions. Google has no call that takes several."""
        if not (keys := list(keys)):
            return
        with self._faults("delete", keys[0]):
            try:
                has_versions = "Status" in self._client.get_bucket_versioning(Bucket=self._bucket)
            except ClientError as error:
                if code_of(error) != "NotImplemented":
                    raise
                has_versions = False
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(partial(self._delete, has_versions=has_versions), keys))

    def expire_after(self, prefixes: Sequence[str], days: int) -> None:
        """Sets a lifecycle rule for each prefix, beside the bucket's other rules."""
        if self._is_google:
            raise StoreError(f"Google's lifecycle rules can't be set through S3. Add one to {self.url} with gcloud.")
        with self._faults("set", "a lifecycle rule"):
            set_expiry(self._client, self._bucket, [self._prefix + prefix for prefix in prefixes], days)

    @cached_property
    def _encrypts_by_itself(self) -> bool:
        """Asking for encryption all the same would replace the bucket's own key with the server's."""
        if self._is_google or self.host.endswith((".amazonaws.com", ".amazonaws.com.cn")):
            return True
        try:
            reply = self._client.get_bucket_encryption(Bucket=self._bucket)
        except ClientError:
            return False
        return bool(reply.get("ServerSideEncryptionConfiguration", {}).get("Rules"))

    def _delete(self, key: str, has_versions: bool) -> None:
        with self._faults("delete", key):
            for version in self._versions(key) if has_versions else [{}]:
                try:
                    self._client.delete_object(**self._at(key), **version)
                except ClientError as error:
                    if code_of(error) not in ("NoSuchKey", "NoSuchVersion"):  # Google says so, and Amazon doesn't
                        raise
            if has_versions and self._versions(key):
                raise StoreError(f"The store {self.url} still holds a version of {key}. Delete it there.")

    def _versions(self, key: str) -> list[dict[str, str]]:
        whole = self._at(key)["Key"]
        pages = self._client.get_paginator("list_object_versions").paginate(Bucket=self._bucket, Prefix=whole)
        found = (each for page in pages for kind in ("Versions", "DeleteMarkers") for each in page.get(kind, []))
        return [{"VersionId": each["VersionId"]} for each in found if each["Key"] == whole]

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + checked_key(key)}

    @contextmanager
    def _faults(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except (ClientError, BotoCoreError, HTTPError, OSError) as error:
            if isinstance(inner := getattr(error, "kwargs", {}).get("error"), StoreError):  # a pace's, wrapped
                raise inner from None
            cause = error.response["Error"].get("Message") if isinstance(error, ClientError) else None
            cause = f"{cause or error}".rstrip(".") + (f" ({code_of(error)})" if cause else "")
            raise StoreError(f"Can't {verb} {key} in the store {self.url}: {cause}.") from error
