import pytest

from tandem.core.errors import InputError
from tandem.importing.names import MAX_BYTES, listed_names, parse_document, read_names


@pytest.mark.parametrize(
    ("text", "name"), [('["\\ud83d\\ude97"]', "\N{AUTOMOBILE}"), ("names:\xa0[stop\xa0sign]", "stop sign")]
)
def test_escapes_and_pasted_spaces_give_the_name_that_was_meant(text, name):
    assert listed_names(parse_document(text, "it"), "it") == (name,)


@pytest.mark.parametrize("text", ['"\\UFFFFFFFF"', "a" * (MAX_BYTES + 1)], ids=["no character", "too long"])
def test_hostile_metadata_is_refused(text):
    with pytest.raises(InputError, match="the metadata"):
        parse_document(text, "the metadata")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0  person\n1: stop sign\n3,car\n", ("person", "stop sign", "N/A", "car")),
        ("2 person\n1 car\n", ("car", "person")),
        ("1 person\n3 car\n", ("N/A", "person", "N/A", "car")),
        ("30 km/h\n50 km/h\n", ("30 km/h", "50 km/h")),
        ("0\n1\n", ("0", "1")),
    ],
)
def test_a_label_maps_numbers_place_its_names(tmp_path, text, names):
    (file := tmp_path / "labels.txt").write_text(text)
    assert read_names(file) == names
