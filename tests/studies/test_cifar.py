import hashlib
import pickle

import cv2
import numpy as np
import pytest
from torchvision.datasets import CIFAR10

from tandem.core.errors import InputError
from tandem.studies.cifar import read_cifar
from tests.studies.pictures import CLASSES, squares, write_archives, write_files


def colours(pictures):
    return pictures.images.mean((1, 2)).argmax(1)


@pytest.mark.parametrize("write", [write_archives, write_files])
def test_sorted_pictures_become_three_shuffled_parts_with_none_in_common(tmp_path, write):
    cifar = read_cifar(write(tmp_path))
    parts = cifar.training, cifar.validation, cifar.test
    assert cifar.classes == CLASSES and [len(each.labels) for each in parts] == [270, 30, 30]
    assert len({image.tobytes() for each in parts for image in each.images}) == 330
    for each in parts:
        assert np.array_equal(colours(each), each.labels) and set(each.labels[:15]) == {0, 1, 2}


def test_a_trial_takes_the_first_pictures_of_each_part(tmp_path):
    whole, few = read_cifar(write_archives(tmp_path)), read_cifar(tmp_path, most=5)
    assert np.array_equal(few.validation.images, whole.validation.images[:5]) and len(few.training.labels) == 5


def test_torchvisions_files_are_read_as_bgr(tmp_path, monkeypatch):
    def stored(name, content):
        (tmp_path / CIFAR10.base_folder).mkdir(exist_ok=True)
        (tmp_path / CIFAR10.base_folder / name).write_bytes(data := pickle.dumps(content))
        return [name, hashlib.md5(data).hexdigest()]

    images, labels = squares(0, 30)
    batch = {"data": images[..., ::-1].transpose(0, 3, 1, 2).reshape(30, -1), "labels": labels.tolist()}
    lists = {"train_list": [stored("data_batch_1", batch)], "test_list": [stored("test_batch", batch)]}
    with pytest.raises(InputError, match="Add --download"):  # these aren't the published files
        read_cifar(tmp_path)
    for name, value in lists.items():
        monkeypatch.setattr(CIFAR10, name, value)
    monkeypatch.setitem(CIFAR10.meta, "md5", stored("batches.meta", {"label_names": CLASSES})[1])
    test = read_cifar(tmp_path).test
    assert np.array_equal(colours(test), test.labels)


def test_a_folder_without_the_data_is_told_what_it_needs(tmp_path):
    with pytest.raises(InputError, match="doesn't hold CIFAR-10"):
        read_cifar(tmp_path / "missing")


def test_a_cut_off_archive_is_named(tmp_path):
    archive = write_archives(tmp_path) / "test.npz"
    archive.write_bytes(archive.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"test\.npz is not a whole archive"):
        read_cifar(tmp_path)


def test_a_picture_of_another_size_is_refused(tmp_path):
    cv2.imwrite(str(write_files(tmp_path) / "test/red/large.png"), np.zeros((64, 64, 3), np.uint8))
    with pytest.raises(InputError, match="in red, is damaged or not 32x32"):
        read_cifar(tmp_path)
