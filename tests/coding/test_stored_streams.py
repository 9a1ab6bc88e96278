"""`streams1.json` has a stream of each codec with memory, in version 1. Every release must decode them."""

import json
from pathlib import Path

import numpy as np
import pytest

from tandem.coding import ans
from tandem.coding.changes import ChangeCoder, ChangeTables
from tandem.coding.features import Tables
from tandem.coding.h264 import H264Coder

STORED = json.loads(Path(__file__).with_name("streams1.json").read_text())


def moving_square(frame):
    image = np.full((1, 32, 48, 3), (40, 90, 140), np.uint8)
    image[:, 8:24, 8 * frame : 8 * frame + 16] = (200, 180, 60)
    return image


@pytest.mark.parametrize("constriction", [ans.constriction, None], ids=["as installed", "plain Python"])
def test_stored_features_give_their_levels(constriction, monkeypatch):
    monkeypatch.setattr(ans, "constriction", constriction)
    tables = Tables.model_validate(STORED["tables"])
    decoder = ChangeCoder(tables, ChangeTables.model_validate(STORED["changes"])).decoder()
    latents = [decoder.decode(bytes.fromhex(each)) for each in STORED["features"]]
    assert [(each / tables.steps).ravel().tolist() for each in latents] == STORED["levels"]


def test_stored_h264_gives_its_pictures():
    decoder = H264Coder(48, 32, 20, 1.0).decoder()
    images = np.array([decoder.decode(bytes.fromhex(each)) for each in STORED["h264"]], int)
    assert np.abs(images - [moving_square(frame) for frame in range(3)]).max() < 8
