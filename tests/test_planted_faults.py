"""`make faults` keeps up with the source."""

import pytest

from tests.planted_faults import FAULTS, ROOT


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_a_fault_has_one_place_and_its_tests_exist(fault):
    assert (ROOT / fault.file).read_text(encoding="utf-8").count(fault.right) == 1
    path, _, test = fault.part.partition("::")
    assert (ROOT / path).exists()
    assert not test or f"def {test}(" in (ROOT / path).read_text(encoding="utf-8")
