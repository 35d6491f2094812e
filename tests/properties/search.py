"""Hypothesis's search for a graph on which a property fails. It raises with the simplest one."""

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from .checks import Tally, check_passes
from .exports import check_export
from .in_c import check_in_c
from .one_build import check_one_build

EXAMPLES = 10
"""For one search. Beyond these, Hypothesis spends half its draws on variants of earlier graphs."""


def _search(check, strategy, number):
    configured = settings(
        database=None,
        deadline=None,
        max_examples=EXAMPLES,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )

    @seed(number)
    @configured
    @given(strategy)
    def holds(example):
        check(example)

    holds()


def search_passes(cases, orders, seeds):
    tally = Tally()
    examples = st.tuples(cases, orders, st.booleans())
    for number in seeds:
        _search(lambda example: check_passes(*example, tally), examples, number)
    return tally


def search_one_build(cases, backend, seeds):
    tally, examples = Tally(), st.tuples(cases, st.booleans())
    for number in seeds:
        _search(lambda example: check_one_build(*example, backend, tally), examples, number)
    return tally


def search_exports(cases, engine, backend, seeds, reference=None):
    tally, examples = Tally(), st.tuples(cases, st.booleans())
    for number in seeds:
        _search(lambda x: check_export(*x, engine, backend, tally, reference), examples, number)
    return tally


def search_c(cases, seeds):
    """One build holds all the graphs. Only if it fails are they drawn again and built singly."""
    tally, drawn = Tally(), {}
    for number in seeds:
        _search(lambda case: drawn.setdefault(case.key, case), cases, number)
    try:
        check_in_c(list(drawn.values()), tally)
    except Exception as error:
        for number in seeds:
            _search(lambda case: check_in_c([case], Tally()), cases, number)
        error.add_note(f"Each of these passes alone: {list(drawn.values())}")
        raise
    return tally
