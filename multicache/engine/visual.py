"""Questions about images: the image nominates, and the text must pass its own checks."""

from dataclasses import replace
from hashlib import blake2b
from typing import Any, NamedTuple

from multicache.engine.lane import Lane
from multicache.modality import Modality, Objection, Subject
from multicache.query import Case, Query

_DIGEST, _LENGTH = 16, 4


class Question(NamedTuple):
    digest: bytes
    content: Any
    image: Subject
    text: Subject


def _question(image: Subject, text: Subject) -> Question:
    digest = blake2b(image.digest + text.digest, digest_size=_DIGEST).digest()
    return Question(digest, image.content, image, text)


def _with_text(partition: str, question: Question) -> str:
    """Frames are remembered apart for each wording."""
    return partition + question.text.digest.hex()


class VisualQuestions(Modality[Question]):
    name = "visual"
    guards_against_answer = True

    def __init__(self, images: Modality[Any], text: Lane) -> None:
        super().__init__(images.encoder)
        self._images, self._text = images, text

    def subject(self, query: Query) -> Question:
        return _question(self._images.subject(query.image), self._text.modality.subject(query.text))

    def pack(self, subject: Question) -> bytes:
        text = self._text.modality.pack(subject.text)
        head = subject.image.digest + subject.text.digest + len(text).to_bytes(_LENGTH)
        return head + text + self._images.pack(subject.image)

    def unpack(self, digest: bytes, packed: bytes) -> Question:
        start = 2 * _DIGEST + _LENGTH
        end = start + int.from_bytes(packed[2 * _DIGEST : start])
        text = self._text.modality.unpack(packed[_DIGEST : 2 * _DIGEST], packed[start:end])
        return _question(self._images.unpack(packed[:_DIGEST], packed[end:]), text)

    def veto(self, query: Question, cached: Question) -> Objection | None:
        if query.text.digest == cached.text.digest:
            return None
        lane = self._text
        similarity = float(lane.embedder.vector(query.text) @ lane.embedder.vector(cached.text))
        if similarity < lane.settings.threshold:
            reason = f"The questions' similarity, {similarity:.3f}, is under the text threshold."
            return Objection("other_question", reason, final=True)
        if lane.settings.guard and (
            objection := lane.modality.objection(query.text, cached.text, "", similarity)
        ):
            return replace(objection, final=True)
        return None

    def objection(
        self, query: Question, cached: Question, partition: str, similarity: float
    ) -> Objection | None:
        return self._images.objection(query.image, cached.image, partition, similarity)

    def keep(self, subject: Question) -> Question:
        return _question(self._images.keep(subject.image), subject.text)

    def reduced(self, subject: Question) -> Question:
        return _question(self._images.reduced(subject.image), subject.text)

    def remember(self, key: Question, partition: str) -> None:
        self._images.remember(key.image, _with_text(partition, key))

    def recall(self, query: Question, partition: str) -> Question | None:
        image = self._images.recall(query.image, _with_text(partition, query))
        return image and _question(image, query.text)

    def stand_in(self, query: Question, partition: str) -> Question | None:
        image = self._images.stand_in(query.image, _with_text(partition, query))
        return image and _question(image, query.text)

    def shown(self, subject: Question) -> Query:
        return Query(subject.text.content, self._images.shown(subject.image))

    def case(self, query: Question, cached: Question, answer: Any, partition: str) -> Case:
        case = self._images.case(query.image, cached.image, answer, partition)
        return replace(case, text=query.text.content, cached_text=cached.text.content)
