"""The entries of napari's sample menu. All are synthetic."""

from dataclasses import replace

import napari

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.plugin.launch import hand_over
from napari_shapemaps.plugin.layer_data import LayerData
from napari_shapemaps.samples.boxes import four_boxes
from napari_shapemaps.samples.stent import stent_phantom
from napari_shapemaps.study.study import Study
from napari_shapemaps.volumes import VolumeSequence

BONE_LANDMARKS = 50


def stent_with_landmarks() -> list[LayerData]:
    phantom = stent_phantom()
    return sample_layers(phantom.landmarks, phantom.volumes)


def stent_ct() -> list[LayerData]:
    return sample_layers(None, stent_phantom().volumes, bone=BONE_LANDMARKS)


def boxes() -> list[LayerData]:
    return sample_layers(four_boxes())


def sample_layers(
    landmarks: LandmarkSequence | None, volumes: VolumeSequence | None = None, **settings: int
) -> list[LayerData]:
    study = replace(Study.of(landmarks, volumes, **settings), synthetic=True)
    return hand_over(study, napari.current_viewer())
