"""Whether the vehicle's credentials are whole, its own and in date."""

from datetime import datetime, timedelta, timezone
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from tandem.doctor.finding import Finding
from tandem.link.credentials import ROOT, Credentials, revoked_in
from tandem.link.trust import is_root_of
from tandem.vehicle.settings import VehicleSettings

_NOTICE = timedelta(days=60)
_ENROL = "Enrol the vehicle under a new name with `tandem fleet enrol`, and copy that folder here."


def check_certificates(settings: VehicleSettings) -> Finding:
    """Reads the folder, and asks nobody. InputError if it is damaged, or not a vehicle's."""
    if not settings.credentials:
        return Finding("skipped", "no credentials:=, which updates and an edge beyond loopback need")
    folder = Path(settings.credentials).expanduser()
    own = Credentials.open(folder, "vehicle")
    certificate, authority = map(x509.load_pem_x509_certificate, (own.certificate, own.authority))
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return Finding("fault", f"The files in {folder} are from two fleets. Copy the whole folder again.")
    now, end = datetime.now(timezone.utc), min(each.not_valid_after_utc for each in (certificate, authority))
    if now < certificate.not_valid_before_utc:
        return Finding("fault", f"The clock says {now:%Y-%m-%d}, before the certificate was made. Set the clock.")
    if now > end:
        return Finding("fault", f"The certificate ended on {end:%Y-%m-%d}, unless the clock is wrong. {_ENROL}")
    if own.name in revoked_in(folder):
        return Finding("fault", f"The vehicle {own.name} is revoked. {_ENROL}")
    if settings.store and not ((folder / ROOT).exists() and is_root_of(own.authority, (folder / ROOT).read_bytes())):
        return Finding("fault", f"Updates need the fleet's {ROOT} in {folder}. Copy it from the fleet's folder.")
    if now > end - _NOTICE:
        return Finding("warning", f"The certificate ends on {end:%Y-%m-%d}. {_ENROL}")
    return Finding("ok", f"the vehicle {own.name}, until {end:%Y-%m-%d}")
