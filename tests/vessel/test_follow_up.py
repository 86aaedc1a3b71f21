"""A synthetic sac that shrank by 7 mm while its graft slid by 6, and the same backwards."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import napari_shapemaps as sm
from napari_shapemaps.report import sac_summary
from napari_shapemaps.samples import FollowUp, device_phantom
from napari_shapemaps.study import vessel_editing, visits_table
from napari_shapemaps.vectors import moved, unit
from napari_shapemaps.visits import VesselPair
from tests.vessel.sacs import ABDOMEN, ROUTINE, XYZ, measured

SHRINKAGE, SLIDE = 7.0, 6.0


@cache
def later_phantom():
    sac = replace(ABDOMEN.aneurysm, diameter=ABDOMEN.aneurysm.diameter - SHRINKAGE)
    return device_phantom(replace(ABDOMEN, aneurysm=sac), replace(ROUTINE, seed=1), FollowUp(SLIDE))


@cache
def shrunk():
    phantom, device, vessel = measured(ABDOMEN)
    first = replace(sm.Study.of(volumes=phantom.volumes).with_device(device), vessel=vessel)
    return first.with_visit(later_phantom().volumes, registration=np.eye(4)).compared()


def endpoints(study, visit=2):
    table = visits_table(study, "endpoints").query("visit == @visit and for_patient")
    return table.set_index("endpoint")


def with_later(study, later):
    return study.with_visits([replace(study.visits[0], study=later)])


def with_later_vessel(**changes):
    later = shrunk().visits[0].study
    return with_later(shrunk(), replace(later, vessel=replace(later.vessel, **changes)))


@pytest.mark.parametrize("sign", [1, -1], ids=["shrank", "grew"])
def test_each_change_holds_the_truth(sign):
    study, sacs = shrunk(), (measured(ABDOMEN)[0].sac, later_phantom().sac)
    ends = sacs[0].ostia["left renal"], sacs[0].centreline[-1]
    if sign < 0:
        first, later = study.visits[0].study, study.with_visits(())
        study = first.with_visit(later, registration=np.eye(4)).compared()
    truth = {
        "sac_diameter": (-SHRINKAGE, 0.7),
        "sac_volume": (np.diff([each.volume_between(*ends) for each in sacs])[0], 3),
        "artery_migration": (SLIDE, 1),
        "artery_to_fabric": (SLIDE, 1),
        "proximal_seal": (sacs[1].seal - sacs[0].seal, 2),
        "outer_neck_diameter": (0, 1),
        "lumen_share": (0, 4),
    }
    table = endpoints(study)
    for name, (change, tolerance) in truth.items():
        row = table.loc[name]
        assert abs(row["change"] - sign * change) < min(tolerance, row["change_error"]), name
        assert not row["partial"] and row["exceeds_error"] == bool(change), name
    assert list(table.index[:2]) == ["sac_diameter", "sac_volume"]
    assert (table.loc[["sac_diameter", "artery_migration"], "threshold"] == 5).all()
    assert endpoints(study, 1).loc["sac_diameter", "value"] == study.vessel.sac.diameter_mm[0]


def test_a_graft_that_sank_with_its_arteries_has_not_migrated_against_them():
    ostia = shrunk().visits[0].study.vessel.ostia
    down = shrunk().vessel.walls[0].axis.axis_near(ostia[XYZ].to_numpy()[-1])
    sunk = ostia.copy()
    sunk[XYZ] += SLIDE * down
    table = endpoints(with_later_vessel(ostia=sunk))
    assert table.loc["top_migration", "change"] == pytest.approx(SLIDE, abs=0.5)
    assert table.loc["artery_migration", "change"] == pytest.approx(0, abs=1)
    sunk[XYZ] += 3 * SLIDE * down
    for unfit in (sunk, ostia.assign(source="stent"), ostia[:0]):
        row = endpoints(with_later_vessel(ostia=unfit)).loc["artery_migration"]
        assert np.isnan(row["change"]) and row["partial"] and "Place one" in row["note"]


def test_a_volume_that_starts_lower_at_one_visit_is_no_shrinkage():
    study = shrunk()
    later = study.visits[0].study
    for name in ("left renal", "right renal"):
        later = vessel_editing.place_ostium(later, name, None)
    whole, cut = (endpoints(each).loc["sac_volume"] for each in (study, with_later(study, later)))
    assert whole["value"] - cut["value"] > 5
    assert cut["change"] == pytest.approx(whole["change"], abs=1)
    assert "that both visits measure" in cut["note"]


def test_the_map_shows_a_bulge_where_it_is_in_any_pose():
    vessel, change = shrunk().vessel, shrunk().visits[0].change
    wall, level = vessel.walls[0], vessel.sac.along_mm[0]
    leftward = unit(wall.points - wall.centreline[:, None])[..., 0].clip(0)
    bulge = 4 * leftward**4 * np.exp(-(((wall.axis.along[:, None] - level) / 15) ** 2))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec([0.1, -0.2, 0.3]).as_matrix(), (20, -30, 50)
    later = replace(wall, centreline=moved(pose, wall.centreline))
    turned = moved(np.linalg.inv(pose), later.points)
    later = replace(later, radii=wall.lookup(wall.radii + bulge, turned)[0])
    registration = replace(change.registration, transform=np.linalg.inv(pose))
    growth = VesselPair(vessel, replace(vessel, walls=(later,)), registration).growth.dropna()
    assert np.abs(growth.growth_mm - bulge_at(wall, bulge, growth)).max() < 0.3
    peak = growth.loc[growth.growth_mm.idxmax()]
    assert peak.clock_deg == pytest.approx(90, abs=12)
    assert peak.along_mm == pytest.approx(level - vessel.neck.along_mm[0], abs=3)


def bulge_at(wall, bulge, rows):
    return wall.lookup(bulge, rows[XYZ].to_numpy())[0]


def test_doubts_of_either_visit_travel_with_their_figures():
    study = shrunk()
    later = study.visits[0].study
    buried = replace(later.volumes, voxels=later.volumes.voxels.clip(42))
    doubtful = with_later_vessel(notes=sm.measure_vessel(buried, later.device).notes)
    table = endpoints(doubtful)
    assert table.loc[["sac_diameter", "sac_volume"], "partial"].all()
    assert not table.loc["artery_migration", "partial"] and "bridged" in sac_summary(doubtful, 2)
    cut = replace(study.vessel, notes=("The vessel reaches out of the scan.",))
    assert "At the first visit" in endpoints(replace(study, vessel=cut)).loc["sac_volume", "note"]

    tube = later.device.branches[0].tube
    edge = tube.centreline[tube.station_at(later.vessel.seals.from_mm[0] + 8)]
    table = endpoints(with_later(study, vessel_editing.place_fabric_edge(later, edge)))
    assert "8 mm from where it lay" in table.loc["proximal_seal", "note"]
    assert table.loc["artery_migration", "change"] == pytest.approx(SLIDE, abs=1)

    row = endpoints(with_later(study, replace(later, vessel=None))).loc["sac_diameter"]
    assert np.isnan(row["change"]) and row["partial"] and "not measured" in row["note"]
    row = endpoints(with_later_vessel(lumen=later.vessel.lumen[:0])).loc["lumen_share"]
    assert np.isnan(row["change"]) and "no contrast" in row["note"]


def test_the_report_opens_with_the_sac(tmp_path):
    sm.export_study(shrunk(), tmp_path, volume_format=None)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("<dt>") == page.index("<dt>Sac diameter, change")
    assert "Where the outer wall moved" in page
    growth = pd.read_csv(tmp_path / "visits-growth.csv").groupby("along_mm").growth_mm.mean()
    radii = [
        np.sqrt(each.sac.areas.max() / np.pi) for each in (measured(ABDOMEN)[0], later_phantom())
    ]
    assert growth.min() == pytest.approx(radii[1] - radii[0], abs=0.4)
