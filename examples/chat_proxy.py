"""An unchanged OpenAI client that talks to the proxy. The key is in $OPENAI_API_KEY.

multicache serve --upstream https://api.openai.com/v1
python examples/chat_proxy.py http://127.0.0.1:8080/v1 gpt-4o-mini
"""

import sys

from openai import OpenAI

if len(sys.argv) != 3:
    sys.exit(__doc__)
base_url, model = sys.argv[1:]

client = OpenAI(base_url=base_url)
for question in ("What is the capital of France?", "What's the capital of France?"):
    raw = client.responses.with_raw_response.create(model=model, input=question)
    print(f"{raw.headers['x-multicache-status']}:", raw.parse().output_text)
