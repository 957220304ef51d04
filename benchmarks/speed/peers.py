"""The rows that set the cache itself beside a peer, and the jobs that measure them."""

import asyncio
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.speed.first_hit import time_start
from benchmarks.speed.sides import MODEL, SIDES
from benchmarks.speed.table import Line, alone, beside, show, yes
from benchmarks.speed.timing import CALLERS, in_tasks, in_threads, latency, wait_until_idle
from benchmarks.speed.turns import in_turns
from benchmarks.speed.workload import Workload

BARE = "sentence-transformers + hnswlib"
_PEER_WARM_UP = 50
_MODEL_LIBRARIES = {"onnxruntime", "tokenizers", "torch", "transformers", "open_clip", "cv2"}


def encoder(bench):
    ours, theirs = bench.compare(time_encoder, {"side": "multicache"}, {"side": "bare"})
    for figure in ("median", "p99"):
        work = f"The encoder alone: {figure}"
        yield beside(work, ours[figure], "sentence-transformers", theirs[figure])
    cosines = np.vecdot(ours["vectors"], theirs["vectors"])
    work = f"Its cosine to sentence-transformers, {len(cosines):,} prompts"
    yield Line(work, f"mean {cosines.mean():.4f}, least {cosines.min():.4f}")


def new_prompt(bench):
    loop = {"side": "bare", "folder": bench.folder()}
    ours, theirs, bare = _both(bench, time_calls, loop, call="get", part="unseen", learn=True)
    work = f"New prompt, {bench.sizes.entries:,} entries, guard and learned rule on"
    for name, peer, target in (("GPTCache", theirs, 5), (BARE, bare, 3)):
        yield beside(
            f"{work}: median", ours["median"], name, peer["median"], target, _hits(ours, peer)
        )
        yield beside(f"{work}: p99", ours["p99"], name, peer["p99"], target)


def repeat(bench):
    ours, theirs = _both(bench, time_calls, call="get", part="repeats")
    yield beside(
        "Exact repeat", ours["median"], "GPTCache", theirs["median"], 200, _hits(ours, theirs)
    )


def lookup(bench):
    job = {"call": "get", "part": "unseen", "precompute": True}
    learning = {"side": "multicache", "folder": bench.filled("multicache"), "learn": True}
    plain, theirs, learned = _both(bench, time_calls, learning, **job)
    for setting, ours in (("no judge", plain), ("learned rule on", learned)):
        work = f"Lookup without the encoder, {setting}"
        yield beside(work, ours["median"], "GPTCache", theirs["median"], 15, _hits(ours, theirs))


def store(bench):
    ours, theirs = _both(bench, time_calls, call="put", part="unseen")
    notes = f"p99: {show(ours['p99'])} and {show(theirs['p99'])}"
    yield beside("Storing an answer", ours["median"], "GPTCache", theirs["median"], 5, notes)


def start(bench):
    prompt = f"{bench.workload.stored[0]} "  # No exact repeat, so the encoder must run.
    ours, theirs = (
        time_start(bench, side, bench.filled(side), prompt) for side in ("multicache", "gptcache")
    )
    work = f"Process start to first semantic hit, {bench.sizes.entries:,} entries"
    yield beside(work, ours["seconds"], "GPTCache", theirs["seconds"], 8)
    yield beside("Memory at that hit", ours["bytes"], "GPTCache", theirs["bytes"], 3, kind="bytes")
    modules = bench.output([sys.executable, "-c", "import sys, multicache; print(*sys.modules)"])
    loaded = ", ".join(sorted(_MODEL_LIBRARIES.intersection(modules.split())))
    work = "Model libraries that `import multicache` loads"
    yield Line(work, loaded or "none", target="none", met=yes(not loaded))


def curate(bench, count=None):
    count = count or bench.sizes.curated
    ours, theirs = (
        bench.measure(time_curation, side, folder=bench.folder(), count=count)
        for side in ("multicache", "bare")
    )
    for stage, until in (("found", "they can be found"), ("idle", "the index is built")):
        work = f"Curating {count:,} prompts, until {until}"
        yield beside(work, ours[stage], BARE, theirs[stage], 2)


def callers(bench):
    for kind in ("threads", "tasks"):
        ours, theirs = _both(bench, time_callers, kind=kind)
        notes = (
            f"{1 / ours['each']:.0f} and {1 / theirs['each']:.0f} a second; "
            f"{ours['failed']} and {theirs['failed']} calls failed"
        )
        work = f"{CALLERS} {kind}, new prompts: time per request"
        yield beside(work, ours["each"], "GPTCache", theirs["each"], 6, notes)
    notes = f"GPTCache through `to_thread`: {show(theirs['stall'])}; the limit is asyncio's own"
    yield alone("Longest stall of the event loop", ours["stall"], 0.1, notes)


def time_encoder(side, data, sizes):
    if side == "multicache":
        from multicache_encoders.minilm import MiniLM

        model = MiniLM()
    else:
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(MODEL)
    prompts = Workload(data, sizes).unseen
    vectors = model.encode(prompts)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    figures = latency(lambda prompt: model.encode([prompt]), in_turns(prompts))
    return figures | {"vectors": vectors.tolist()}


def time_calls(side, data, sizes, folder, call, part, **settings):
    workload = Workload(data, sizes)
    cache = warmed(side, workload, folder, **settings)
    figures = latency(getattr(cache, call), in_turns(getattr(workload, part)))
    cache.close()
    return figures


def time_callers(side, data, sizes, folder, kind):
    workload = Workload(data, sizes)
    cache = warmed(side, workload, folder, learn=True)

    async def on_a_loop():
        if side != "multicache":
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(CALLERS))
        return await in_tasks(cache.aget, workload.unseen)

    figures = (
        asyncio.run(on_a_loop()) if kind == "tasks" else in_threads(cache.get, workload.unseen)
    )
    cache.close()
    return figures


def time_curation(side, data, sizes, folder, count):
    """The model is loaded beforehand, by a spare cache."""
    prompts = Workload(data, sizes).many(count)
    spare = SIDES[side](tempfile.mkdtemp(dir=folder))
    spare.curate(prompts[:64])
    cache = SIDES[side](folder)
    started = time.perf_counter()
    cache.curate(prompts)
    found = [cache.get(f"{prompt} ") for prompt in prompts[-5:]]
    seconds = {"found": time.perf_counter() - started, "idle": wait_until_idle() - started}
    if not any(found):
        raise RuntimeError("The curated prompts are not found.")
    spare.close()
    cache.close()
    return seconds


def warmed(side, workload, folder, learn=False, precompute=False, **settings):
    learn = learn and side == "multicache"
    warm_up = workload.warm_up if learn else workload.warm_up[:_PEER_WARM_UP]
    if learn:
        settings["judge"] = workload.judge
    if precompute:
        settings["precomputed"] = warm_up + workload.unseen
    cache = SIDES[side](folder, **settings)
    if side == "bare":
        cache.fill(workload.stored)
    for prompt in warm_up:
        cache.get(prompt)
        if learn:
            cache.cache.drain()
    if learn and cache.cache.stats().estimated_error is None:
        raise RuntimeError("The warm-up did not train the learned rule.")
    wait_until_idle()
    return cache


def _both(bench, job, *others, **arguments):
    sides = [{"side": side, "folder": bench.filled(side)} for side in ("multicache", "gptcache")]
    return bench.compare(job, *(side | arguments for side in (*sides, *others)))


def _hits(ours, theirs):
    return f"hits: {ours['hits']:.0%} and {theirs['hits']:.0%}"
