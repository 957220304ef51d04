import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from multicache_encoders import minilm, sessions
from multicache_encoders.minilm import MiniLM

from multicache.encoding import CheckedEncoder
from multicache.errors import ModelError

# Scores that sentence-transformers gives.
PAIRS = [
    ("How do I reset my password?", "I forgot my password, how can I change it?", 0.89),
    ("What are your opening hours?", "When does the store open?", 0.61),
    ("How do I cancel my subscription?", "How do I cancel my order?", 0.71),
]
PROMPTS = [
    *(prompt for pair in PAIRS for prompt in pair[:2]),
    "hi",
    "Why was I charged twice for one coffee?",
    "book a table for six at 7:30 on friday",
    "What is the difference between a virus and a bacterium?",
    "SELECT name FROM users WHERE id = 48213;",
    "Wie setze ich mein Passwort zurück?",
    "我喜欢猫 👍",
    "The train left late, so we missed the ferry and slept in the port. " * 30,
]


@pytest.fixture(scope="module")
def encoder():
    return CheckedEncoder("minilm", "text")


@pytest.fixture(scope="module")
def folder():
    for name in ("onnx/model.onnx", "tokenizer.json"):
        path = hf_hub_download(minilm._REPOSITORY, name, revision=minilm._REVISION)
    return Path(path).parent


@pytest.fixture
def assets(tmp_path, monkeypatch):
    """An empty folder for derived models, in a process that has loaded none."""
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(sessions, "_models", {})
    return tmp_path / "assets"


def run_python(code, **environment):
    command = [sys.executable, "-c", f"from multicache_encoders.minilm import MiniLM\n{code}"]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(("stored", "asked", "score"), PAIRS)
def test_scores_agree_with_sentence_transformers(encoder, stored, asked, score):
    first, second = encoder.encode([stored, asked])
    assert first @ second == pytest.approx(score, abs=0.02)


def test_vectors_stay_close_to_the_full_precision_export(encoder, folder):
    export = sessions.open_session((folder / "onnx/model.onnx").read_bytes())
    cosines = []
    for prompt, vector in zip(PROMPTS, encoder.encode(PROMPTS), strict=True):
        ids = encoder.model.tokenizer.encode(prompt).ids
        ids = np.array([[*ids[:-1][:255], ids[-1]]])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        exact = export.run(None, feed)[0][0].mean(axis=0)
        cosines.append(vector @ exact / np.linalg.norm(exact))
    assert np.mean(cosines) > 0.998
    assert min(cosines) > 0.99


def test_a_vector_depends_on_neither_its_batch_nor_other_threads(encoder):
    prompts = [*PROMPTS, *(f"Where is order {number}?" for number in range(40))]
    with ThreadPoolExecutor(8) as pool:
        alone = np.concatenate(list(pool.map(lambda prompt: encoder.encode([prompt]), prompts)))
    np.testing.assert_allclose(encoder.encode(prompts), alone, atol=1e-6)
    long = len(PROMPTS) - 1  # With no other caller, this one runs on two threads.
    np.testing.assert_allclose(encoder.encode([prompts[long]])[0], alone[long], atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "word " * 254,
        "word " * 255,
        "internationalisation " * 2000,
        " " * 5000 + "a late start",
        ("x" * 300 + " ") * 400,
        "a " * 250 + " " * 1500 + "qz" * 200,
        "猫" * 3000,
    ],
    ids=["fits", "one over", "long", "blank start", "unknown words", "cut word", "no spaces"],
)
def test_reading_only_the_start_gives_the_same_tokens(encoder, text):
    *tokens, separator = encoder.model.tokenizer.encode(text).ids
    assert encoder.model._tokens(text) == [*tokens[:255], separator]


def test_the_tokenizer_neither_cuts_nor_pads(encoder):
    short, long = encoder.model.tokenizer.encode_batch(["word", "word " * 600])
    assert (len(short.ids), len(long.ids)) == (3, 602)


def test_a_folder_copy_is_the_same_encoder(encoder, folder, assets):
    copy = CheckedEncoder(f"minilm:{folder}", "text")
    assert copy.fingerprint == encoder.fingerprint
    assert copy.encode(PROMPTS[:1]).shape == (1, 384)


def test_other_files_have_another_fingerprint(folder, tmp_path):
    (tmp_path / "onnx").symlink_to(folder / "onnx")
    (tmp_path / "tokenizer.json").write_bytes((folder / "tokenizer.json").read_bytes() + b"\n")
    assert MiniLM(str(tmp_path)).fingerprint != MiniLM().fingerprint


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ModelError, match="nowhere"):
        CheckedEncoder(f"minilm:{tmp_path / 'nowhere'}", "text").encode(["hello"])


def test_a_damaged_derived_model_is_derived_again(assets):
    before = MiniLM().encode(PROMPTS[:1])
    (derived,) = (assets / "multicache").iterdir()
    whole = derived.read_bytes()
    sessions._models.clear()
    derived.write_bytes(whole[:-1000])
    np.testing.assert_array_equal(MiniLM().encode(PROMPTS[:1]), before)
    assert derived.read_bytes() == whole


def test_it_works_where_nothing_can_be_written(assets):
    assets.write_text("a file in the folder's place")
    first, second = MiniLM().encode(PAIRS[0][:2])
    assert first @ second / np.linalg.norm(first) / np.linalg.norm(second) > 0.85


def test_a_later_start_loads_no_hub_client_and_sends_no_telemetry(encoder, tmp_path, monkeypatch):
    from huggingface_hub.constants import HF_ASSETS_CACHE, HF_HUB_CACHE

    sessions._models.clear()
    encoder.encode(["derive it now"])
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    loaded = run_python(
        "import sys; MiniLM().encode(['hello'])\n"
        "print({'torch', 'onnx', 'huggingface_hub.file_download'} & set(sys.modules))",
        HOME=str(tmp_path),
        XDG_CACHE_HOME=str(tmp_path),
        HF_HUB_CACHE=HF_HUB_CACHE,
        HF_ASSETS_CACHE=HF_ASSETS_CACHE,
    )
    assert loaded == "set()"
    assert not list(tmp_path.iterdir())  # ONNX Runtime's telemetry would keep a device id here.


def test_callers_that_come_at_once_share_one_tokenizer_and_one_lexicon():
    code = """
from concurrent.futures import ThreadPoolExecutor
from multicache.text.lexicon import english
for load in (lambda _: MiniLM().tokenizer, lambda _: english()):
    with ThreadPoolExecutor(16) as pool:
        loaded = list(pool.map(load, range(16)))
    print(len(set(map(id, loaded))))
"""
    assert run_python(code).split() == ["1", "1"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_it_survives_a_fork_after_first_use():
    code = """
import os, sys
def vectors():
    return [MiniLM().encode(batch).tolist() for batch in (["one", "two words"], ["long " * 50])]
before = vectors()
if not os.fork():
    sys.exit(vectors() != before)
print(os.wait()[1], vectors() == before)
"""
    assert run_python(code) == "0 True"
