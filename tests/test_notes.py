"""Notes as records."""

import pickle

import plainfit
from plainfit.notes import Note


def test_a_note_is_worded_at_the_end_and_saved_without_private_values():
    note = Note("{} has {:,}.", "secret", 1200, shareable="One has {1:,}.")
    assert (str(note), note.as_saved()) == ("secret has 1,200.", "One has 1,200.")
    assert {note: 1}[pickle.loads(pickle.dumps(note))] == 1


def test_braces_in_names_and_levels_stay_text(tmp_path):
    rows = [f"{row}%,{row * row % 7},{{b}},Name {row}" for row in range(12)]
    (tmp_path / "{a}.csv").write_text("\n".join(["{0},y,g{,{who}", *rows]))
    (tmp_path / "b}.csv").write_text("{0},y,g{\n1%,3,{b}\n2%,,{b}\n")
    files = [tmp_path / "{a}.csv", tmp_path / "b}.csv"]
    model = plainfit.fit("y ~ `{0}` + `g{`", files)
    said, saved = (" ".join(each.notes) for each in (model, pickle.loads(pickle.dumps(model))))
    for words in ("{0} is read in percentage", "it is '{b}'", "of {a}.csv and b}.csv differ"):
        assert words in said and words in saved
    assert "{who}" in said and "{who}" not in saved
