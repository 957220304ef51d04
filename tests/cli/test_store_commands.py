import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from multicache import Cache, Context
from multicache.cli import main
from multicache.integrations.faq_contexts import curated_contexts

RESET, HOURS = "How do I reset my password?", "What are your opening hours?"
ACME = {"tenant": "acme"}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "cache.db"


@pytest.fixture
def run(store):
    def run(*arguments, store=store, fails=False):
        result = CliRunner().invoke(
            main, [*map(str, arguments), "--store", str(store)], catch_exceptions=False
        )
        assert bool(result.exit_code) == fails, result.output
        return result.output

    return run


@pytest.fixture
def faq(tmp_path):
    def save(*rows, header="question,answer"):
        (tmp_path / "faq.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        return tmp_path / "faq.csv"

    return save


def held(store):
    with Cache(store, read_only=True) as cache:
        return [(each.query, each.value, each.scope, each.tags) for each in cache.entries()]


def test_loading_again_replaces(run, faq, store):
    run("curate", faq(f"{RESET},Old", f"{HOURS},9 to 5"), "--scope", "tenant=acme", "--tag", "faq")
    assert "Kept 1 earlier" in run("curate", faq(f"{RESET},New"), "--scope", "tenant=acme")
    assert sorted(value for _, value, _, _ in held(store)) == ["9 to 5", "New"]
    with Cache(store) as cache:
        assert cache.get("how do I reset my password", scope=ACME).value == "New"
        assert not cache.get(RESET).hit


def test_replace_removes_only_within_its_scope_and_tag(run, faq, store):
    run("curate", faq(f"{RESET},Other scope"), "--scope", "other", "--tag", "faq")
    run("curate", faq("Is it free?,Other tag"), "--tag", "prices")
    run("curate", faq(f"{RESET},Dropped"), "--tag", "faq")
    run("curate", faq(f"{HOURS},Loaded"), "--tag", "faq", "--replace")
    assert [value for _, value, _, _ in held(store)] == ["Other scope", "Other tag", "Loaded"]


def test_a_bad_row_loads_nothing(run, faq, store):
    bad = f"{HOURS},9 to 5", f"{RESET},New", f"{RESET},Newer"
    assert "faq.csv, row 4" in run("curate", faq(*bad), fails=True)
    assert not store.exists()
    run("curate", faq(f"{RESET},Old"))
    run("curate", faq(*bad), "--replace", fails=True)
    assert held(store) == [(RESET, "Old", None, ())]


def test_a_file_with_several_scopes_replaces_in_each(run, faq, store):
    header = "question,answer,scope"
    run("curate", faq(*(f"{RESET},Old,{scope}" for scope in "abc"), header=header))
    run("curate", faq(f"{HOURS},New,a", f"{HOURS},New,b", header=header), "--replace")
    assert [entry[1:3] for entry in held(store)] == [("Old", "c"), ("New", "a"), ("New", "b")]
    counts = json.loads(run("stats", "--json"))
    assert (counts["curated"], counts["scopes"]["a"]["curated"]) == (3, 1)


def test_a_faq_serves_only_the_system_prompts_named(run, faq, store, tmp_path):
    (tmp_path / "prompt.txt").write_bytes(b"Be brief.\r\n")
    run("curate", faq(f"{RESET},Here"), "--system-prompt-file", tmp_path / "prompt.txt")
    with Cache(store) as cache:
        for prompt, served in [("Be brief.", True), ("", True), ("Translate.", False)]:
            context = Context("chat", curated_contexts(prompt, templated=False))
            assert cache.get(RESET, context=context).hit == served
            explained = run("explain", RESET, "--system-prompt", prompt, "--json")
            assert json.loads(explained)["hit"] == served
    assert run("export").count(RESET) == 1


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "yaml", "xlsx"])
def test_an_export_loads_back_the_same(run, store, tmp_path, suffix):
    with Cache(store) as cache:
        cache.curate({"=1+1": "=SUM(A1)", "Code?": "007", "code?": "a\r\nb"}, tags=["a, b", "c"])
        cache.curate({RESET: {"steps": [1, None]}}, scope={"tenant": "acme", "level": 2})
        cache.curate({RESET: b"\xff\0"}, scope="007")
        curated = held(store)
        cache.put(HOURS, "Unvetted")
    run("export", tmp_path / f"out.{suffix}")
    copy = tmp_path / "copy.db"
    assert "Left out 1 row" in run("curate", tmp_path / f"out.{suffix}", store=copy)
    assert held(copy) == curated


def test_an_export_of_one_scope_holds_no_other_and_loads_into_no_other(run, store, tmp_path):
    with Cache(store) as cache:
        cache.curate({RESET: "Ours"}, scope={**ACME, "level": 2})
        cache.curate({RESET: "Theirs"}, scope={"tenant": "globex"})
    run("export", tmp_path / "out.csv", "--scope", "tenant=acme")
    assert "Theirs" not in (tmp_path / "out.csv").read_text()
    refusal = run("curate", tmp_path / "out.csv", "--scope", "tenant=globex", fails=True)
    assert "row 2: this answer is for the scope" in refusal


def test_the_most_reused_answers_are_suggested_and_load(run, store, tmp_path):
    with Cache(store) as cache:
        for question, hits in [("Is it free?", 0), (HOURS, 1), (RESET, 3), ("Who are you?", 2)]:
            for _ in range(1 + hits):
                cache.get_or_compute(question, str.upper, scope=ACME, context="a", tags=["doc"])
    assert "Is it free?" not in run("curate", "--suggest")
    run("curate", "--suggest", tmp_path / "vet.xlsx", "--top", "2")
    assert "exists" in run("curate", "--suggest", tmp_path / "vet.xlsx", fails=True)
    run("curate", tmp_path / "vet.xlsx")
    assert held(store)[4:] == [(q, q.upper(), ACME, ("doc",)) for q in (RESET, "Who are you?")]
    again = run("curate", "--suggest")
    assert HOURS in again
    assert RESET not in again


def test_invalidate_removes_what_its_filters_name(run, store):
    with Cache(store) as cache:
        cache.curate({RESET: "Curated"}, scope=ACME)
        cache.put(HOURS, "Dynamic", scope={**ACME, "user": 7})
        cache.put(HOURS, "Unscoped")
        cache.put(HOURS, "Tagged", scope="other", tags=["hours"])
    run("invalidate", fails=True)
    for filters, gone in [
        (["--scope", "tenant=acme"], "Dynamic"),
        (["--no-scope"], "Unscoped"),
        (["--tag", "hours"], "Tagged"),
        (["--scope", "tenant=acme", "--curated"], "Curated"),
    ]:
        before = held(store)
        assert run("invalidate", *filters) == "Removed 1 answer.\n"
        assert held(store) == [entry for entry in before if entry[1] != gone]


INSPECTIONS = [["stats"], ["export"], ["explain", RESET], ["curate", "--suggest"]]


@pytest.mark.parametrize("command", INSPECTIONS, ids=lambda command: command[0])
def test_inspecting_changes_nothing(run, store, command):
    with Cache(store, capacity=5) as cache:
        cache.put(RESET, "Here")
        cache.get(RESET)
    with Cache(store, clock=lambda: 0) as cache:
        cache.put(HOURS, "Long expired")
    before = store.read_bytes()
    run(*command)
    assert store.read_bytes() == before
    assert json.loads(run("stats", "--json"))["hits"] == 1


@pytest.mark.parametrize("command", [*INSPECTIONS, ["invalidate", "--tag", "a"]], ids=str)
def test_a_mistyped_store_is_an_error_and_is_not_created(run, store, command):
    assert store.name in run(*command, fails=True)
    assert not store.exists()


def test_explain_gives_the_evidence_and_no_control_codes(run, store):
    with Cache(store) as cache:
        cache.put("Cancel order 48213", "\x1b]0;title\x07Done", scope="\x1b[2J")
    hit = run("explain", "cancel order 48213", "--scope", "\x1b[2J")
    miss = run("explain", "Cancel order 48214", "--scope", "\x1b[2J")
    assert r"\x1b]0;title\x07Done" in hit
    assert all(words in miss for words in ("miss", "[number]", "Cancel order 48213"))
    assert "Done" not in miss
    assert "\x07" not in hit + run("stats") + run("export")


@pytest.mark.parametrize("command", main.list_commands(None))
def test_every_option_is_in_the_reference(command, pytestconfig):
    reference = (pytestconfig.rootpath / "docs" / "cli.md").read_text(encoding="utf-8")
    options = [name for each in main.get_command(None, command).params for name in each.opts]
    assert f"## {command}" in reference
    assert [name for name in options if name.startswith("--") and name not in reference] == []


def test_stats_of_one_answer_are_in_the_singular(run, store):
    with Cache(store) as cache:
        cache.put(RESET, "Open Settings.")
    shown = run("stats")
    assert "(1 scope)" in shown
    assert "1 key," in shown


@pytest.mark.parametrize("command", ["--help", "stats"])
def test_a_command_loads_nothing_that_only_others_need(run, faq, store, command):
    run("curate", faq(f"{RESET},Open Settings."))
    absent = ["jinja2", "tqdm", "onnxruntime", "multicache.vision", "multicache.tables.reading"]
    hide = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    program = f"{hide}; from multicache.cli import main; main()"
    environment = os.environ | {"MULTICACHE_STORE": str(store)}
    subprocess.run([sys.executable, "-c", program, command], env=environment, check=True)
