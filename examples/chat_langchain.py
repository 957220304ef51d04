"""LangChain with the cache behind every model. It needs langchain-openai and $OPENAI_API_KEY.

python examples/chat_langchain.py https://api.openai.com/v1 gpt-4o-mini
"""

import sys

from langchain_core.globals import set_llm_cache
from langchain_openai import ChatOpenAI

from multicache import Cache
from multicache.integrations.langchain import LangChainCache

if len(sys.argv) != 3:
    sys.exit(__doc__)
base_url, model = sys.argv[1:]

with Cache() as cache:
    set_llm_cache(LangChainCache(cache))
    llm = ChatOpenAI(base_url=base_url, model=model)
    for question in ("What is the capital of France?", "What's the capital of France?"):
        reply = llm.invoke(question)
        print("hit:" if "multicache" in reply.response_metadata else "miss:", reply.text)
