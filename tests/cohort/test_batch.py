"""Whole runs: on local processes, and on a real scheduler and workers on loopback."""

import json
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import ExitStack, nullcontext, suppress

import pandas as pd
import psutil
import pytest

from napari_shapemaps.cohort import cluster as clusters
from napari_shapemaps.cohort import read_results, run_cohort, scheduling
from napari_shapemaps.errors import Cancelled, InputError
from napari_shapemaps.io import write_volumes
from napari_shapemaps.samples import FollowUp, Patient, Scanner, device_phantom
from napari_shapemaps.study import Study
from tests.dicom_sets import IDENTIFIERS, SECRET, write_scan

TRAVEL = {("p1", "discharge"): 4, ("p1", "1 year"): 3, ("../=p2", "discharge"): 2}
TABLES = ("cohort.csv", "cohort-segments.csv", "cohort-visits.csv", "p1_discharge/segments.csv")


@pytest.fixture(scope="module")
def table(tmp_path_factory, write_case):
    folder = tmp_path_factory.mktemp("cohort")
    rows = [(*visit, write_case(folder, travel, travel)) for visit, travel in TRAVEL.items()]
    rows.insert(1, ("p3", "discharge", f"{SECRET}/gone.csv"))
    frame = pd.DataFrame(rows, columns=["patient", "visit", "landmarks"])
    frame.to_csv(folder / "cases.csv", index=False)
    return folder / "cases.csv"


@pytest.fixture(scope="module")
def serial(table):
    run_cohort(table, table.parent / "serial", workers=1, movie=False)
    return table.parent / "serial"


def case_processes(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.Error):
            found += [child] * ("--process-name" in child.cmdline())
    return found


def assert_same_numbers(folder, serial):
    for name in TABLES:
        assert (folder / name).read_text() == (serial / name).read_text()


def assert_anonymous(folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        content = path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        assert SECRET.encode() not in content + bytes(path.relative_to(folder)), path


def test_results(serial):
    cases = pd.read_csv(serial / "cohort.csv")
    assert cases["status"].tolist() == ["finished", "failed", "finished", "finished"]
    assert cases["amplitude_mm"].dropna().tolist() == pytest.approx([*TRAVEL.values()], abs=0.03)
    assert cases["patient"].iloc[-1] == "../=p2"
    assert all((serial / name / "report.html").is_file() for name in cases["folder"].drop(1))
    visits = pd.read_csv(serial / "cohort-visits.csv").set_index("case")
    assert visits.loc["p1_1 year", "amplitude_mm_since_first"] == pytest.approx(-1, abs=0.03)
    assert len(pd.read_csv(serial / "cohort-segments.csv")) == 6
    first, failed, *_ = read_results(serial)
    assert (first.patient, first.study) == ("p1", serial / "p1_discharge" / "study.shapemap")
    assert (failed.status, failed.study, failed.comparison) == ("failed", None, None)
    assert {path.name for path in serial.parent.iterdir()} == {SECRET, "cases.csv", "serial"}
    assert_anonymous(serial)
    assert not case_processes()


def test_a_second_run_skips_what_is_finished(batch, table, serial):
    before = {path: path.stat().st_mtime_ns for path in serial.glob("*/*")}
    tables = [(serial / name).read_text() for name in TABLES]
    status, said = batch(table, "--out", serial, "--no-movie")
    assert status == 1
    assert "0 analysed, 3 unchanged, 1 failed" in said
    assert "p3_discharge: Its landmark file was not found." in said and "gone.csv" in said
    assert before == {path: path.stat().st_mtime_ns for path in serial.glob("*/*")}
    assert tables == [(serial / name).read_text() for name in TABLES]


def test_a_local_process_is_killed(tmp_path, table, serial, monkeypatch):
    def kill_one(done, step):
        if not limits and len(running := case_processes()) == 2:
            limits.append(running[0].environ())
            running[0].kill()

    limits = []
    monkeypatch.setenv("SHAPEMAPS_THREADS", "4")
    run_cohort(table, tmp_path, workers=2, movie=False, progress=kill_one)
    assert_same_numbers(tmp_path, serial)
    assert (limits[0]["SHAPEMAPS_THREADS"], limits[0]["OPENBLAS_NUM_THREADS"]) == ("2", "1")


def test_cases_that_always_crash_are_reported(tmp_path, table):
    def kill_all(done, step):
        for process in case_processes():
            process.kill()

    cohort = run_cohort(table, tmp_path, workers=2, progress=kill_all)
    assert cohort.table["notes"].str.contains("process died").sum() == 3


def test_cancelling_leaves_no_process(tmp_path, table):
    def cancel(done, step):
        if case_processes():
            raise Cancelled

    with pytest.raises(Cancelled):
        run_cohort(table, tmp_path, progress=cancel)
    assert not case_processes()


def test_from_dicom_to_each_rings_course_without_the_cluster_extra(batch, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    patient, slid = Patient("tube", rings=3), FollowUp(migration=4, widening=1.5)
    first = device_phantom(patient, Scanner(phases=4, field="spine"))
    later = device_phantom(patient, Scanner(phases=1, field="spine", seed=1), slid)
    write_scan(
        tmp_path / SECRET,
        first.volumes.voxels,
        first.volumes.affine,
        layout="one series",
        clue="none",
    )
    write_volumes(later.volumes, tmp_path / f"{SECRET}.nii")
    (tmp_path / "cases.csv").write_text(
        f"patient,visit,ct,options\np,2021-03-02,{SECRET}.nii,\np,2020-03-02,{SECRET},count=60\n"
    )
    out = tmp_path / "out"
    command = tmp_path / "cases.csv", "--out", out, "--no-movie", "--segments", 2, "--workers", 1
    assert "extra 'cluster'" in batch(*command[:-2], "--scheduler", "tcp://127.0.0.1:0")[1]
    status, said = batch(*command)
    assert status == 0, said
    static, gated = pd.read_csv(out / "cohort.csv").itertuples()
    assert (static.status, static.n_rings, gated.status) == ("static", 3, "finished"), said
    assert (gated.n_landmarks, gated.n_examples) == (60, 4)
    assert Study.load(out / gated.folder / "study.shapemap").settings.n_segments == 2
    assert "inferred" in gated.notes and not [word for word in IDENTIFIERS if word in gated.notes]
    assert (out / gated.folder / "labels.nii.gz").is_file()
    rings = pd.read_csv(out / "cohort-rings.csv")
    assert rings["days"].tolist() == [0] * 3 + [365] * 3
    assert rings["baseline_ring"].tolist() == [1, 2, 3] * 2
    widening = later.truth.ring_diameters.mean(0) - first.truth.ring_diameters.mean(0)
    assert rings["migration_exceeds_error"][3:].all()
    # One phase does not say which moment it shows, so the intervals are wide.
    for name, true in ("migration", 4), ("diameter_change", widening):
        found, error = rings[f"{name}_mm"][3:], rings[f"{name}_error_mm"][3:]
        assert ((found - true).abs() < error).all()
    assert "Each patient’s course" in (out / "report.html").read_text(encoding="utf-8")
    assert Study.load(read_results(out)[0].comparison).visits[0].days == 365
    assert_anonymous(out)
    assert not [path for path in out.rglob("*.csv") if "-03-02" in f"{path}{path.read_text()}"]
    monkeypatch.setattr(scheduling, "Processes", None)  # the second run needs none
    assert "2 unchanged" in batch(*command)[1]
    assert pd.read_csv(out / "cohort-rings.csv").equals(rings)


def test_other_files_are_not_replaced(batch, tmp_path):
    (tmp_path / "cohort.csv").write_text("case,ct\na,b\n")
    assert "would be replaced" in batch(tmp_path / "cohort.csv", "-o", tmp_path, "--overwrite")[1]
    (tmp_path / "cases.csv").write_text("case,ct\na,b\n")
    assert "already exists" in batch(tmp_path / "cases.csv", "-o", tmp_path)[1]
    assert (tmp_path / "cohort.csv").read_text() == "case,ct\na,b\n"


def test_an_address_with_no_scheduler(batch, tmp_path, table, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        status, said = batch(table, "-o", tmp_path, "--scheduler", address)
    assert status == 1 and "No Dask scheduler answers" in said


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler, and its process and those of two workers."""
    pytest.importorskip("distributed")
    contact = tmp_path / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(role, *arguments):
            command = [sys.executable, "-m", "dask", role, *loopback, *map(str, arguments)]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", 0, "--scheduler-file", contact)
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(contact.read_text())["address"]
        own = ["--no-nanny", "--nthreads", 1, "--local-directory", tmp_path]
        yield address, scheduler, [start("worker", address, *own) for _ in range(2)]


def test_a_worker_is_killed_in_mid_run(tmp_path, table, serial, cluster):
    address, _, workers = cluster
    out, killed = tmp_path / "out", []

    def kill_a_writing_worker(done, step):
        for worker in workers if not killed and any(out.glob("*/.writing-*")) else ():
            for process in case_processes(worker.pid):
                if not killed and process.status() == psutil.STATUS_RUNNING:
                    assert process.environ()["SHAPEMAPS_THREADS"] == "1"
                    worker.kill()
                    killed.append((worker, process))

    cohort = run_cohort(table, out, scheduler=address, movie=False, progress=kill_a_writing_worker)
    ((worker, orphan),) = killed
    assert cohort.failed == ["p3_discharge"]
    assert_same_numbers(out, serial)
    assert not list(out.glob("*/.writing-*"))
    with suppress(psutil.NoSuchProcess):
        assert orphan.status() == psutil.STATUS_ZOMBIE
    assert not [each for w in workers if w is not worker for each in case_processes(w.pid)]


def test_an_adaptive_cluster_is_asked_for_a_worker(tmp_path, table, serial):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    (one := table.with_name("one.csv")).write_text("".join(table.read_text().splitlines(True)[:2]))
    with distributed.LocalCluster(n_workers=0, threads_per_worker=1, **loopback) as cluster:
        cluster.adapt(minimum=0, maximum=1)
        cohort = run_cohort(one, tmp_path, scheduler=cluster.scheduler_address, movie=False)
    one.unlink()
    assert cohort.table["amplitude_mm"].tolist() == pytest.approx([4], abs=0.03)


def test_workers_are_checked_before_any_case(tmp_path, table, cluster, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"has version .*not 0\.0"):
        patch.setattr(clusters, "version", lambda name: "0.0")
        run_cohort(table, tmp_path / "out", scheduler=cluster[0])
    # The file that shows them the folder lands where they do not look, as on another machine.
    monkeypatch.setattr(clusters, "atomic_path", lambda path: nullcontext(tmp_path / "elsewhere"))
    with pytest.raises(InputError, match="does not see the output folder"):
        run_cohort(table, tmp_path / "out", scheduler=cluster[0])
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".cohort"]


def test_the_scheduler_is_killed(tmp_path, table, cluster, monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 3)
    address, scheduler, workers = cluster

    def kill_scheduler(done, step):
        if any(case_processes(each.pid) for each in workers if each.poll() is None):
            scheduler.kill()

    cohort = run_cohort(table, tmp_path / "out", scheduler=address, progress=kill_scheduler)
    assert "scheduler was lost" in cohort.table["notes"].iloc[-1]
