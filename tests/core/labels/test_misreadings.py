"""Labels that could be taken for something else."""

import json

import numpy as np
import pytest
from PIL import Image

from scarpwatch.errors import DatasetError
from scarpwatch.labels.sets import open_labelled

SCAR = np.pad(np.ones((10, 20), np.uint8), ((5, 25), (8, 72)))
BOX = (8, 5, 28, 15)


def boxes(root, mask=None):
    (root / "images").mkdir()
    Image.new("RGB", (100, 40)).save(root / "images" / "a.png")
    if mask:
        (root / "masks").mkdir()
        mask.save(root / "masks" / "a.png")
    with open_labelled(root, None, None) as (image,):
        return [tuple(region.box) for region in image.read_regions(SCAR.shape)]


def test_black_on_a_transparent_layer(tmp_path):
    assert boxes(tmp_path, Image.fromarray(np.dstack([SCAR * 0] * 3 + [SCAR * 255]))) == [BOX]


def test_a_palette_that_starts_with_white(tmp_path):
    mask = Image.fromarray(1 - SCAR)
    mask.putpalette([255, 255, 255, 0, 0, 0])
    assert boxes(tmp_path, mask) == [BOX]


def test_many_instance_ids_are_ambiguous(tmp_path):
    ids = np.tile(np.arange(25, 251, 25, dtype=np.uint8).repeat(10), (40, 1))
    with pytest.raises(DatasetError, match="several values"):
        boxes(tmp_path, Image.fromarray(ids))


@pytest.mark.parametrize(("category", "expected"), [(1, [BOX]), (2, [])])
def test_coco_keeps_only_landslides_and_outranks_an_empty_folder(tmp_path, category, expected):
    document = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "landslide"}, {"id": 2, "name": "road"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": category, "bbox": [8, 5, 20, 10]}],
    }
    (tmp_path / "labels").mkdir()
    (tmp_path / "coco.json").write_text(json.dumps(document))
    assert boxes(tmp_path) == expected
