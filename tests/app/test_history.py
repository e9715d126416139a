import errno
import os

import numpy as np
import pytest

import sctopoprop as stp
from sctopoprop.app._history import History
from sctopoprop.app._journal import Journal
from sctopoprop.app._label_state import NO_TYPE, LabelState

N_CELLS = 200
EMPTY_STATE = LabelState.create_empty(N_CELLS)


@pytest.fixture
def open_history(tmp_path):
    def create_history(start=None, data_digest="cells"):
        return History(Journal(tmp_path / "out.journal", data_digest), start, EMPTY_STATE)

    return create_history


def add_label(state, name, cells=(0,), parent_id=NO_TYPE):
    state = state.add_type(name, parent_id, None)
    return state.label_cells(np.array(cells), state.find_type(name), parent_id, 0)


def assert_same_state(actual, expected):
    assert actual.types == expected.types
    np.testing.assert_array_equal(actual.type_ids, expected.type_ids)


@pytest.mark.parametrize("seed", range(3))
def test_history_random_edits_equal_list_of_states_also_after_resume(open_history, seed):
    rng = np.random.default_rng(seed)
    history = open_history()
    states = [EMPTY_STATE]
    position = 0
    for step in range(40):
        action = rng.choice(["label", "label", "delete", "undo", "redo"])
        state = states[position]
        if action in ("undo", "redo"):
            getattr(history, f"{action}_edit")()
            position = np.clip(position + (1 if action == "redo" else -1), 0, len(states) - 1)
        else:
            coarse_ids = [type_id for type_id, item in state.types.items() if item.parent_id == NO_TYPE]
            type_id = int(rng.choice([NO_TYPE, *coarse_ids]))
            if action == "delete" and type_id != NO_TYPE:
                state = state.delete_type(type_id)
            else:
                state = add_label(state, f"type {step}", rng.choice(N_CELLS, rng.choice([1, 70]), False), type_id)
            history.commit_edit("edit", state)
            position += 1
            states[position:] = [state]
        if rng.random() < 0.3:
            history = open_history()
        assert_same_state(history.state, states[position])


def test_history_incomplete_last_line_is_dropped(open_history):
    history = open_history()
    history.commit_edit("first", add_label(history.state, "A"))
    with history.journal.path.open("ab") as file:
        file.write(b'{"action":"ed')
    resumed = open_history()
    resumed.commit_edit("second", add_label(resumed.state, "B"))
    assert [patch.description for patch in open_history().undo_stack] == ["first", "second"]


def test_history_full_disk_changes_neither_state_nor_journal(open_history, monkeypatch):
    history = open_history()
    history.commit_edit("first", add_label(history.state, "A"))
    expected = history.state

    def fail_to_flush(_):
        raise OSError(errno.ENOSPC, "full")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_to_flush)
        with pytest.raises(OSError, match="No space"):
            history.commit_edit("second", add_label(history.state, "B"))
    assert_same_state(history.state, expected)
    assert_same_state(open_history().state, expected)


@pytest.mark.parametrize("n_shared_edits", [0, 1])
def test_history_second_writer_is_refused(open_history, n_shared_edits):
    first = open_history()
    if n_shared_edits:
        first.commit_edit("shared", add_label(first.state, "shared"))
    second = open_history()
    first.commit_edit("first", add_label(first.state, "A"))
    with pytest.raises(stp.InputError, match="Another app"):
        second.commit_edit("second", add_label(second.state, "B"))
    assert_same_state(open_history().state, first.state)


def test_history_resumes_only_same_cells_and_start(open_history):
    start = add_label(EMPTY_STATE, "A")
    history = open_history(start)
    history.commit_edit("edit", add_label(start, "B", [1]))
    for same_start in (start, None):
        assert_same_state(open_history(same_start).state, history.state)
    with pytest.raises(stp.InputError, match="started from other labels"):
        open_history(add_label(EMPTY_STATE, "C"))
    with pytest.raises(stp.InputError, match="other cells"):
        open_history(data_digest="other")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"cell,label\n", "not a journal"),
        (b"notes", "not a journal"),
        (b'{"sctopoprop_journal":2}\n', "newer"),
        (b'{"sctopoprop_journal":1,"data":"cells"}\n{"action":"undo"}\n', "corrupt at line 2"),
    ],
)
def test_history_invalid_journal_raises_and_is_kept(open_history, tmp_path, content, message):
    (tmp_path / "out.journal").write_bytes(content)
    with pytest.raises(stp.InputError, match=message):
        open_history()
    assert (tmp_path / "out.journal").read_bytes() == content


def test_default_journal_depends_on_values_of_data(start_app, make_blobs_adata):
    start_app(make_blobs_adata()).label([0], "A")
    assert start_app(make_blobs_adata()).get_status()["nCellLabels"] == 1
    assert start_app(make_blobs_adata(seed=1)).get_status()["nCellLabels"] == 0


def test_history_opens_journal_of_format_1(open_history, tmp_path):
    (tmp_path / "out.journal").write_text(
        '{"sctopoprop_journal":1,"data":"cells"}\n'
        '{"action":"start","description":"","indices":[],"type_ids":[]}\n'
        '{"action":"edit","description":"Label","indices":[3,604],"type_ids":[0,0],'
        '"types":{"0":{"name":"B","parent_id":-1,"color":"#1f77b4","term_id":null}}}\n'
    )
    state = open_history().state
    assert state.get_type(0).name == "B"
    assert np.argwhere(state.type_ids == 0).tolist() == [[0, 0, 3], [1, 0, 4]]
