"""Whether the vehicle's credentials are whole, its own and in date."""

import os
from datetime import datetime, timezone
from pathlib import Path

from tandem.doctor.finding import Finding
from tandem.link.certificates import NOTICE, valid_span
from tandem.link.credentials import ROOT, Credentials, revoked_in
from tandem.link.trust import TrustRoot
from tandem.vehicle.settings import VehicleSettings

ENROL = "Enrol the vehicle under a new name with `tandem fleet enrol`, and copy that folder here."


def check_certificates(settings: VehicleSettings) -> Finding:
    """Reads the folder, and asks nobody. InputError if it is damaged, or not a vehicle's."""
    if not settings.credentials:
        return Finding("skipped", "no credentials:=, which updates and an edge beyond loopback need")
    folder = Path(settings.credentials).expanduser()
    own = Credentials.open(folder, "vehicle")
    remedy = "Run `tandem fleet renew`, " + (
        "and the vehicle takes the new one from the store." if settings.store else "and copy its folder here again."
    )
    if (span := valid_span(own.certificate, own.authority)) is None:
        return Finding("fault", f"The files in {folder} are from two fleets, or its authority was retired. {remedy}")
    now, (start, end) = datetime.now(timezone.utc), span
    if now < start:
        return Finding("fault", f"The clock says {now:%Y-%m-%d}, before the certificate was made. Set the clock.")
    if own.name in revoked_in(folder):
        return Finding("fault", f"The vehicle {own.name} is revoked. {ENROL}")
    if now > end:
        return Finding("fault", f"The certificate ended on {end:%Y-%m-%d}, unless the clock is wrong. {remedy}")
    if settings.store and not ((folder / ROOT).exists() and TrustRoot.open(folder / ROOT).is_signed_by(own.authority)):
        return Finding("fault", f"Updates need the fleet's {ROOT} in {folder}. Copy it from the fleet's folder.")
    if now > end - NOTICE:
        return Finding("warning", f"The certificate ends on {end:%Y-%m-%d}. {remedy}")
    if settings.store and not os.access(folder, os.W_OK):
        return Finding("warning", f"The certificate can't be renewed in {folder}. Let this user write there.")
    return Finding("ok", f"the vehicle {own.name}, until {end:%Y-%m-%d}")
