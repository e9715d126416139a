from sctopoprop._pipeline.memo import Memo


def test_get_or_compute_same_inputs_returns_cached_value():
    memo = Memo()
    assert memo.get_or_compute("graph", "a", lambda: 1) == 1
    assert memo.get_or_compute("graph", "a", lambda: 2) == 1
    assert memo.get_or_compute("modes", "a", lambda: 3) == 3


def test_get_or_compute_other_inputs_keeps_only_the_latest():
    memo = Memo()
    memo.get_or_compute("graph", "a", lambda: 1)
    assert memo.get_or_compute("graph", "b", lambda: 2) == 2
    assert memo.get_or_compute("graph", "a", lambda: 3) == 3


def test_get_or_compute_modified_value_is_recomputed():
    memo = Memo()
    memo.get_or_compute("graph", "a", lambda: [1], repr).append(2)
    assert memo.get_or_compute("graph", "a", lambda: [1], repr) == [1]
