"""multicache and its peers behind one interface. Each imports its libraries when it is built.

`fill` stores many prompts by the quickest way; `get` returns the answer, or None for a miss;
`precomputed` names prompts for which the encoder's time is left out.
"""

from pathlib import Path

from benchmarks.speed.workload import answer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH = 384


class Precomputed:
    """The default encoder, as the cache and its guard see it, with vectors from a table."""

    def __init__(self):
        from multicache_encoders.minilm import MiniLM

        self._model = MiniLM()
        self.vectors = {}

    def __getattr__(self, name):
        return getattr(self._model, name)

    @property
    def fingerprint(self):
        return self._model.fingerprint

    def add(self, prompts, vectors=None):
        vectors = self._model.encode(prompts) if vectors is None else vectors
        self.vectors.update(zip(prompts, vectors, strict=True))

    def encode(self, queries):
        return [self.vectors[query] for query in queries]


class Multicache:
    def __init__(self, folder, judge=None, precomputed=None, store=None):
        from multicache import Cache, Matching

        settings = {"judge": judge} if judge else {}
        if precomputed:
            settings["encoder"] = Precomputed()
            settings["encoder"].add(precomputed)
        self.cache = Cache(store or str(Path(folder, "cache.db")), text=Matching(**settings))

    def fill(self, prompts):
        for prompt in prompts:
            self.put(prompt)

    def curate(self, prompts):
        self.cache.curate([(prompt, answer(prompt)) for prompt in prompts])

    def put(self, prompt):
        self.cache.put(prompt, answer(prompt))

    def get(self, prompt):
        return self.cache.get(prompt).value

    async def aget(self, prompt):
        return (await self.cache.aget(prompt)).value

    def close(self):
        self.cache.close()


class GptCache:
    """As `init_similar_cache` sets it up, with room for every entry: its default keeps 1,000."""

    def __init__(self, folder, precomputed=None, chat=False):
        from gptcache import Cache, Config
        from gptcache.adapter import api
        from gptcache.embedding import SBERT
        from gptcache.manager import manager_factory
        from gptcache.processor.pre import get_prompt, last_content

        self._api = api
        self._encoder = SBERT(MODEL)
        self.cache = Cache()
        api.init_similar_cache(
            cache_obj=self.cache,
            pre_func=last_content if chat else get_prompt,
            embedding=self._encoder,
            data_manager=manager_factory(
                "sqlite,faiss",
                data_dir=folder,
                vector_params={"dimension": WIDTH},
                eviction_params={"max_size": 100_000},
            ),
            # Counting tokens would download a vocabulary, and only slows its server.
            config=Config(enable_token_counter=False),
        )
        if precomputed:
            vectors = dict(zip(precomputed, self._encoder.model.encode(precomputed), strict=True))
            self.cache.embedding_func = lambda prompt, **_: vectors[prompt]

    def fill(self, prompts):
        answers = [answer(prompt) for prompt in prompts]
        vectors = self._encoder.model.encode(prompts)
        self.cache.data_manager.import_data(prompts, answers, vectors, [None] * len(prompts))

    def put(self, prompt):
        self._api.put(prompt, answer(prompt), cache_obj=self.cache)

    def get(self, prompt):
        return self._api.get(prompt, cache_obj=self.cache)

    async def aget(self, prompt):
        # Its own async calls encode and search on the event loop, one caller at a time.
        import asyncio

        return await asyncio.to_thread(self.get, prompt)

    def close(self):
        self.cache.flush()


class BareLoop:
    """sentence-transformers and hnswlib in memory, with no store and no guard."""

    def __init__(self, folder):
        import hnswlib
        from sentence_transformers import SentenceTransformer

        self._model = SentenceTransformer(MODEL)
        self._index = hnswlib.Index("cosine", WIDTH)
        self._answers = []

    def fill(self, prompts):
        self._index.init_index(len(prompts), M=16, ef_construction=100)
        self._index.add_items(self._model.encode(prompts))
        self._answers = [answer(prompt) for prompt in prompts]

    curate = fill

    def get(self, prompt):
        labels, distances = self._index.knn_query(self._model.encode(prompt))
        return self._answers[labels[0, 0]] if distances[0, 0] <= 0.1 else None

    def close(self):
        """It keeps nothing."""


SIDES = {"multicache": Multicache, "gptcache": GptCache, "bare": BareLoop}
