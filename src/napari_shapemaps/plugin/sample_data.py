"""The entries of napari's sample menu. All are synthetic."""

from dataclasses import replace

import napari
from platformdirs import user_cache_path

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.plugin.launch import welcome
from napari_shapemaps.plugin.layers import LayerData, input_layers
from napari_shapemaps.samples import BONE_LANDMARKS, four_boxes, stent_phantom
from napari_shapemaps.study import Study
from napari_shapemaps.volumes import VolumeSequence


def stent_with_landmarks() -> list[LayerData]:
    phantom = stent_phantom()
    return sample_layers(phantom.landmarks, phantom.volumes)


def stent_ct() -> list[LayerData]:
    return sample_layers(None, stent_phantom().volumes, bone=BONE_LANDMARKS)


def boxes() -> list[LayerData]:
    return sample_layers(four_boxes())


def leaves() -> list[LayerData]:
    """The pictures are files, so that a saved study finds them again."""
    from napari_shapemaps.samples import leaf_pictures

    return sample_layers(leaf_pictures().saved(user_cache_path("napari-shapemaps") / "leaves"))


def sample_layers(
    landmarks: LandmarkSequence | None, volumes: VolumeSequence | None = None, **settings: int
) -> list[LayerData]:
    study = replace(Study.of(landmarks, volumes, **settings), synthetic=True)
    viewer = napari.current_viewer()
    return input_layers(study) if viewer is None else welcome(viewer).opener.expect(study)
