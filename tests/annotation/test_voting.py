import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import medner_jax
from medner_jax import Document, Entity
from medner_jax.annotation.rounds import find_new_terms
from medner_jax.annotation.voting import decide_vote
from medner_jax.records import independent_units
from medner_jax.terms.lexicon import Term

from support import awaiting_review, json_lines, marked, plain, spans


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verdict(*lines):
    return decide_vote({str(number): marked(line) for number, line in enumerate(lines)})


SPANS = st.sets(st.tuples(st.integers(0, 2), st.integers(3, 4), st.sampled_from("ab")), max_size=3)


@given(st.lists(SPANS, min_size=1, max_size=5))
def test_exactly_the_spans_of_a_strict_majority_are_kept(people):
    text, counts = "偏头痛风", Counter(span for own in people for span in own)
    ballots = {
        str(n): Document(text, tuple(Entity(a, b, c, text[a:b]) for a, b, c in own)) for n, own in enumerate(people)
    }
    assert spans(decide_vote(ballots).document) == sorted(s for s, count in counts.items() if count > len(people) / 2)


@pytest.mark.parametrize(
    ("lines", "is_disputed", "is_open"),
    [
        (["偏[头痛|a]", "偏[头痛|a]", "[偏头痛|a]"], False, False),
        (["偏[头痛|a]", "偏[头痛|b]", "[偏头痛|a]"], True, True),
        (["偏[头痛|a]", "偏头痛", "偏头痛"], True, False),
        (["偏[头痛|a]", "偏头痛"], True, True),
        (["[头痛|+]", "[头痛|-]"], True, True),
        (["[头痛|+]", "[头痛|-]", "[头痛|-]"], False, False),
    ],
)
def test_what_is_a_dispute(lines, is_disputed, is_open):
    result = verdict(*lines)
    assert (bool(result.disputes), awaiting_review([result.document])) == (is_disputed, [is_open])


def test_status_is_voted_on():
    assert verdict("[头痛|+]", "[头痛|-]", "[头痛|-]").document.entities[0].status == "absent"
    assert verdict("[头痛|+]", "[头痛|-]").document.entities[0].status is None


WORK = {
    "a": ["[头痛|sym]吃[布洛芬|drug]", "[胃|body]痛", "[咳嗽|sym]"],
    "b": ["[胃痛|sym]", "[头痛|sym]吃布洛芬"],
    "c": ["[头痛|dis]吃[布洛芬|drug]", "胃[痛|sym]"],
}


def test_the_vote_command_and_adjudication(medner, tmp_path):
    for (person, lines), suffix in zip(WORK.items(), ("jsonl", "xlsx", "conll"), strict=True):
        medner_jax.write(map(marked, lines), f"{person}.{suffix}")
    log = medner("vote", "a.jsonl", "b.xlsx", "c.conll", "--out", "gold.jsonl").err
    assert plain(medner_jax.read("gold.jsonl")) == plain(map(marked, [WORK["a"][0], "胃痛", WORK["a"][2]]))
    assert "a and b: span F1 40.0 on 2 shared texts" in log and "only one person labelled, kept as they are: 1" in log
    assert "胃" not in log and "$disputes" in (tmp_path / "gold.disputes.xml").read_text()
    [task] = json.loads((tmp_path / "gold.disputes.json").read_bytes())
    assert [each["model_version"] for each in task["predictions"]] == ["a", "b", "c", "majority vote"]
    task["annotations"] = [{"result": task["predictions"][1]["result"]}]
    (tmp_path / "settled.json").write_text(json.dumps([task]))
    assert "share is not known" in medner("accept", "settled.json", "--data", "gold.jsonl").out
    assert spans((gold := medner_jax.read("gold.jsonl"))[1]) == [(0, 2, "sym")] and not any(awaiting_review(gold))


def test_one_export_holds_several_people(medner, tmp_path):
    def annotation(person, end):
        return {"completed_by": person, "result": [{"value": {"start": 0, "end": end, "labels": ["sym"]}}]}

    task = {"id": 1, "data": {"text": "胃痛"}, "annotations": [annotation(1, 1), annotation(2, 2), annotation(3, 2)]}
    (tmp_path / "export.json").write_text(json.dumps([task]))
    assert [e["text"] for e in json_lines(medner("vote", "export.json").out)[0]["entities"]] == ["胃痛"]


def test_votes_that_would_mislead_are_refused(medner):
    medner_jax.write([marked("[头痛|sym]")], "a.jsonl")
    medner_jax.write([marked("[胃痛|sym]")], "b.jsonl")
    medner_jax.write([Document("头痛", (Entity(0, 2, "sym", "头痛", source="dictionary"),))], "c.jsonl")
    for others, cause in (
        ([], "from each person"),
        (["./a.jsonl"], "twice"),
        (["b.jsonl"], "two people"),
        (["c.jsonl"], "Only people"),
    ):
        assert cause in medner("vote", "a.jsonl", *others, fails=True)


def test_only_terms_that_are_usually_labelled_join_the_dictionary():
    reviewed = map(
        marked, ["[頭痛|sym]，[头痛|sym]，[头痛|dis]", "[手|body]上，手机，手术", "[痛快|sym][#1|x][肝|1][胃|body]"]
    )
    assert find_new_terms(list(reviewed), {"痛快": Term(None)}) == {"頭痛": "sym", "胃": "body"}


@pytest.mark.parametrize("proposals", [["p.jsonl"], ["p.json", "--format", "label-studio"]])
def test_a_round_grows_both_files_and_reports_the_share(medner, tmp_path, proposals):
    (tmp_path / "terms.tsv").write_bytes("# 我们科室自己整理的词典\r\n头痛\tsym\r\n胃\tsym".encode("gb18030"))
    reviewed = list(map(marked, ["[头痛|sym]吃[布洛芬|drug]", "[胃痛|sym]，[头痛|sym]"]))
    (tmp_path / "texts.txt").write_text("\n".join(["头痛没人看", *(d.text for d in reviewed)]), encoding="utf-8")
    medner("annotate", "texts.txt", "--dictionary", "terms.tsv", "--out", *proposals)
    assert "reviewed" in medner("accept", proposals[0], "--data", "train.jsonl", fails=True)
    medner_jax.write(reviewed, "reviewed.jsonl")
    command = ["accept", "reviewed.jsonl", "--data", "train.jsonl", "--dictionary", "terms.tsv", "--json"]
    report = json.loads(medner(*command, "--proposed", proposals[0]).out)
    assert (report["share"], report["by_source"]) == (0.5, {"dictionary": {"proposed": 3, "unchanged": 2}})
    terms = (tmp_path / "terms.tsv").read_text(encoding="utf-8")
    assert terms == "# 我们科室自己整理的词典\n头痛\tsym\n胃\tsym\n布洛芬\tdrug\n胃痛\tsym\n"
    again = json.loads(medner(*command).out)
    assert (again["texts_added"], again["terms_added"]) == (0, 0)
    medner_jax.write([marked("[胃|body]痛，[头痛|sym]")], "reviewed.jsonl", overwrite=True)
    assert "--overwrite" in medner(*command, fails=True)
    assert plain(medner_jax.read("train.jsonl")) == plain(reviewed)
    assert json.loads(medner(*command, "--overwrite").out)["texts_replaced"] == 1


def test_two_batches_first_dialogues_stay_apart(medner):
    for name, question in {"jan": "[发烧|-]吗", "feb": "[咳嗽|-]吗"}.items():
        medner_jax.write([marked(question, dialogue=1), marked("没有", dialogue=1)], f"{name}.jsonl")
    for name in ("jan", "feb", "feb"):
        medner("accept", f"{name}.jsonl", "--data", "train.jsonl")
    assert independent_units(medner_jax.read("train.jsonl")) == [[0, 1], [2, 3]]
