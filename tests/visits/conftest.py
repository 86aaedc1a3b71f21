import pytest

from tests.visits.cases import ELSEWHERE, SLID, TUBE, scanned


@pytest.fixture(scope="module")
def first():
    return scanned()


@pytest.fixture(scope="module")
def later():
    return scanned(TUBE, ELSEWHERE, SLID)
