"""A RAG bot for several tenants. A hit skips both retrieval and generation.

export OPENAI_BASE_URL=https://api.openai.com/v1 OPENAI_API_KEY=... MODEL=gpt-4o-mini
export TENANT_TOKENS='{"a-long-secret": "acme"}'
uvicorn --factory examples.rag_bot:create_app
"""

import asyncio
import json
import os
import re
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Body, Depends, FastAPI, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from openai import AsyncOpenAI

from multicache import Answer, Cache

INSTRUCTIONS = "Answer from these documents only."
Text = Annotated[str, Body(embed=True, max_length=100_000, pattern=r"\S")]


def retrieve(documents, question):
    """The two documents that share most words with the question. Your search goes here."""
    asked = set(re.findall(r"\w{4,}", question.lower()))
    shared = {name: sum(word in text.lower() for word in asked) for name, text in documents.items()}
    return sorted(filter(shared.get, shared), key=shared.get, reverse=True)[:2]


def create_app():
    tenants, model = json.loads(os.environ["TENANT_TOKENS"]), os.environ["MODEL"]
    library = {tenant: {} for tenant in tenants.values()}
    llm = AsyncOpenAI(base_url=os.environ["OPENAI_BASE_URL"])
    cache = Cache()  # In memory, like the documents.

    @asynccontextmanager
    async def lifespan(app):
        with cache:
            async with llm:
                yield

    # The scope comes from the caller's credentials, never from the request's own words.
    def authenticate(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]):
        if bearer.credentials not in tenants:
            raise HTTPException(401, "Unknown token.")
        return tenants[bearer.credentials]

    app = FastAPI(lifespan=lifespan)
    Tenant = Annotated[str, Depends(authenticate)]

    @app.post("/ask")
    async def ask(tenant: Tenant, question: Text):
        async def retrieve_and_generate(question):
            sources = retrieve(library[tenant], question)
            prompt = "\n\n".join([INSTRUCTIONS, *(library[tenant][name] for name in sources)])
            reply = await llm.chat.completions.create(
                model=model,
                messages=[
                    {"role": "system", "content": prompt},
                    {"role": "user", "content": question},
                ],
            )
            text, ending = reply.choices[0].message.content, reply.choices[0].finish_reason
            worth_keeping = bool(sources and text) and ending == "stop"
            return Answer({"answer": text, "sources": sources}, tags=sources, store=worth_keeping)

        result = await cache.aget_or_compute(
            question, retrieve_and_generate, scope={"tenant": tenant}, context=[model, INSTRUCTIONS]
        )
        return result.value | {"cached": result.hit}

    @app.put("/documents/{name}")
    async def put_document(tenant: Tenant, name: str, text: Text):
        # An edit outdates the answers that cite the document; a new one may bear on any answer.
        tag = name if name in library[tenant] else None
        library[tenant][name] = text
        count = await asyncio.to_thread(cache.invalidate, scope={"tenant": tenant}, tag=tag)
        return {"invalidated": count}

    return app
