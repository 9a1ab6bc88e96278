"""Scenarios in which a release or a certificate must not be trusted."""

import time
import zlib
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from benchmarks.faults.journal import until
from benchmarks.faults.kills import kill
from benchmarks.faults.machine_faults import await_status
from benchmarks.faults.rig import VEHICLE, Rig
from tandem.bundle.folder import Bundle
from tandem.core.files import replace_durably
from tandem.link import fleet
from tandem.link.credentials import CERTIFICATE, KEY
from tandem.link.rotation import Replacing
from tandem.storage.folder import FolderStore
from tandem.updates.issuing import renew
from tandem.updates.metadata import DAY_S, LIFETIME_DAYS, MODELS, TIMESTAMP
from tandem.updates.parts import PARTS
from tandem.updates.publishing import Publisher

_BALLAST_BYTES = 1000
_REVOKED_WITHIN_S = 5.0  # the edge looks at the store every second
_LAST_REPORT_S = 0.3  # of a killed node, which is sooner than the next one's first


def bad_releases(rig: Rig) -> None:
    """Expired metadata, a changed part, and another fleet's signature. Once mended, the first two must arrive."""
    releases, store = rig.releases, rig.bucket.store
    releases.publisher.publish(bundle := releases.make(_BALLAST_BYTES), {})
    Publisher(store, rig.fleet, lambda: time.time() - (LIFETIME_DAYS + 2) * DAY_S).promote(bundle.id)
    _refuses(rig, "expired")
    releases.allow(bundle)
    releases.publisher.refresh()
    releases.await_running(bundle)

    releases.publisher.publish(changed := releases.make(_BALLAST_BYTES), {})
    (part,) = changed.manifest.parts() - bundle.manifest.parts()
    rig.network.set(loss=1)  # a promotion checks the parts, so this one is changed before the vehicle hears of it
    releases.publisher.promote(changed.id)
    store.put(PARTS + part, zlib.compress(changed.parts[part][:-1] + b"?"))
    rig.network.set()
    _refuses(rig, "not as it was signed")
    releases.allow(changed)
    releases.publisher.publish(changed, {})
    releases.publisher.promote(changed.id)
    releases.await_running(changed)

    _release_from_another_fleet(rig, releases.make(_BALLAST_BYTES))
    _refuses(rig, "not as this fleet signed it")
    releases.publisher.refresh()
    releases.await_running(releases.promote(_BALLAST_BYTES))


def expired_certificate(rig: Rig) -> None:
    """The vehicle starts with one. It must answer alone, and use the edge once the fleet has renewed it."""
    path = rig.credentials / CERTIFICATE
    old, now = x509.load_pem_x509_certificate(path.read_bytes()), datetime.now(timezone.utc)
    dates = now - timedelta(days=2), now - timedelta(days=1)
    draft = x509.CertificateBuilder(old.issuer, old.subject, old.public_key(), 1, *dates, list(old.extensions))
    signer = serialization.load_pem_private_key((rig.fleet / KEY).read_bytes(), None)
    replace_durably(path, expired := draft.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
    _starts_shut_out(rig, "edge unreachable")
    renew(rig.fleet, rig.bucket.store, Replacing())
    until("the vehicle takes a new certificate", lambda: path.read_bytes() != expired)
    rig.recovered("the certificate was renewed")


def revoked_certificate(rig: Rig) -> None:
    """It can't be undone, so it comes last."""
    rig.releases.publisher.revoke_vehicles([VEHICLE])
    _is_shut_out(rig, "revoked", time.monotonic() + _REVOKED_WITHIN_S)
    _starts_shut_out(rig, "revoked")


def _refuses(rig: Rig, words: str) -> None:
    await_status(rig, "cloud_bridge", words)
    kill(rig, "split_inference")  # nor may a new start load it
    time.sleep(2)
    rig.journal.expect("health is told", "health")


def _starts_shut_out(rig: Rig, cause: str) -> None:
    kill(rig, "split_inference")
    _is_shut_out(rig, cause, rig.journal["ended"][-1].at_s + _LAST_REPORT_S)


def _is_shut_out(rig: Rig, cause: str, since_s: float) -> None:
    rig.journal.expect(f"health says {cause!r}", "health", lambda it: cause in it.cause)
    time.sleep(4 + max(0, since_s - time.monotonic()))
    if rig.journal.first("report", since_s, lambda it: it.by == "edge"):
        rig.journal.note("fault", check="trust", text="the edge served a vehicle that it should shut out")


def _release_from_another_fleet(rig: Rig, bundle: Bundle) -> None:
    fleet.init(rig.folder / "other fleet")
    (theirs := FolderStore(rig.folder / "other store")).create()
    publisher = Publisher(theirs, rig.folder / "other fleet")
    publisher.publish(bundle, {})
    for _ in rig.releases.publisher.history().decisions:  # so that its version is the higher
        publisher.promote(bundle.id)
    keys = [each.key for prefix in (PARTS, MODELS.prefix) for each in theirs.entries(prefix)]
    for key in sorted(keys, key=lambda each: each.endswith(TIMESTAMP)):
        rig.bucket.store.put(key, theirs.get(key))
