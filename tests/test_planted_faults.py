"""`make faults` keeps up with the source."""

import pytest

from tests.planted_faults import FAULTS, places_of


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_a_fault_has_one_place(fault):
    assert len(places_of(fault)) == 1
