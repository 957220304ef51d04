"""An OpenAI client with the cache inside. The key is in $OPENAI_API_KEY.

python examples/chat_wrapper.py https://api.openai.com/v1 gpt-4o-mini
"""

import sys

from openai import OpenAI

from multicache import Cache
from multicache.integrations.openai import result_of, wrap

if len(sys.argv) != 3:
    sys.exit(__doc__)
base_url, model = sys.argv[1:]

with Cache() as cache:
    client = wrap(OpenAI(base_url=base_url), cache)
    for question in ("What is the capital of France?", "What's the capital of France?"):
        reply = client.chat.completions.create(
            model=model, messages=[{"role": "user", "content": question}]
        )
        print("hit:" if result_of(reply).hit else "miss:", reply.choices[0].message.content)
