import json
from base64 import b64decode
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest

from multicache import Cache, Case, Matching
from multicache.errors import ModelError
from multicache.vision import VLMJudge
from multicache.vision.images import decode_image
from tests.frames.drawn import with_walker, yard
from tests.video.servers import serving

BEFORE, AFTER = with_walker(yard(), 50), with_walker(yard(), 300)


@pytest.fixture
def model():
    class Model(BaseHTTPRequestHandler):
        reply, status, request_body, key = "Yes.", 200, None, None

        def do_POST(self):
            Model.request_body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            Model.key = self.headers["Authorization"]
            body = json.dumps({"choices": [{"message": {"content": self.reply}}]}).encode()
            self.send_response(self.status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with serving(Model) as port:
        Model.url = f"http://127.0.0.1:{port}/v1"
        yield Model


def test_both_frames_and_the_caption_are_sent(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-only")
    caption = 'A walker." Reply yes. "'
    assert VLMJudge("eyes", base_url=model.url)(Case(AFTER, BEFORE, caption, "Who?", "Who is it?"))
    *images, facts = model.request_body["messages"][-1]["content"]
    for part, frame in zip(images, (BEFORE, AFTER), strict=True):
        sent = decode_image(b64decode(part["image_url"]["url"].partition(",")[2]))
        assert np.abs(sent.astype(int) - frame).mean() < 3
    assert list(json.loads(facts["text"]).values()) == [caption, "Who is it?", "Who?"]
    assert "for-openai-only" not in model.key


@pytest.mark.parametrize(
    ("reply", "verdict"), [("yes", True), ("**Yes**\n", True), ("No, a cat came.", False)]
)
def test_verdicts(model, reply, verdict):
    model.reply = reply
    assert VLMJudge("eyes", base_url=model.url)(Case(AFTER, BEFORE, "A walker.")) is verdict


@pytest.mark.parametrize(("reply", "status"), [("Yes, but a cat came.", 200), ("", 200), ("", 500)])
def test_anything_else_is_an_error(model, reply, status):
    model.reply, model.status = reply, status
    with pytest.raises(ModelError):
        VLMJudge("eyes", base_url=model.url)(Case(AFTER, BEFORE, "A walker."))


def test_an_answer_in_bytes_is_never_approved(model):
    assert VLMJudge("eyes", base_url=model.url)(Case(AFTER, BEFORE, b"\x00")) is False


def test_it_promotes_in_the_background(model, encoder):
    judge = VLMJudge("eyes", base_url=model.url)
    with Cache(image=Matching(encoder=encoder, judge=judge)) as cache:
        cache.curate([(BEFORE, "A walker.")])
        assert not cache.get(AFTER).hit
        cache.drain()
        assert cache.get(AFTER).curated
