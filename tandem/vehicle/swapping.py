"""Keeps the vehicle on the release that is meant for it. Another process downloads and installs releases."""

from __future__ import annotations

import logging
import os
import threading

from tandem.updates.installed import Installed, Update
from tandem.vehicle.loading import Loader

_LOG = logging.getLogger(__name__)
_POLL_S = 0.5
# A third of a frame's share of the CPU. A thread with far less would be set aside while it holds Python's lock.
_NICENESS = 5


class Swapper:
    """No fault of a release or of the disk gets past it: the model that is running goes on."""

    def __init__(self, installed: Installed, loader: Loader) -> None:
        self._installed = installed
        self._loader = loader
        self._fault = ""
        self.refusal = ""  # of the newest release, until another is taken
        self.revoked = installed.revoked_bundles()  # one of them runs on while there is no other

    def start(self) -> None:
        """Loads the best of the installed releases that works, if there is one."""
        for update in self._installed.startup():
            if self._take(update):
                return

    def follow(self, closed: threading.Event, lowers_priority: bool) -> None:
        """Swaps each new release in, until `closed` is set."""
        if lowers_priority:
            os.nice(_NICENESS)  # on Linux, of this thread alone
        if self._loader.own is not None:
            self._installed.report_running(self._loader.own.bundle_id)
        while True:
            # Held until its last frames are answered, so that this thread frees the old model, and no frame waits.
            running = self._loader.own
            try:
                self.revoked = self._installed.revoked_bundles()
                if update := self._installed.wanted(running.bundle_id if running else None):
                    self._take(update)
            except Exception as error:  # or the vehicle would silently take no more releases
                self._warn(error)
            if closed.wait(_POLL_S):
                return

    def _take(self, update: Update) -> bool:
        try:
            self._loader.load(update.bundle, update.check)
        except Exception as error:  # a broken graph may fail in any way
            self.refusal = f"{update.bundle.id}: {error}"
            _LOG.warning("Refused the release %s", self.refusal)
            self._installed.report_refused(update.bundle.id, str(error))
            return False
        self.refusal = ""
        self._installed.report_running(update.bundle.id)
        return True

    def _warn(self, error: Exception) -> None:
        if str(error) != self._fault:
            self._fault = str(error)
            _LOG.warning("Can't follow the installed releases, and the model stays as it is. %s", error)
