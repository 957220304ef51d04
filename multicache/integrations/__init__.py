"""The cache behind an OpenAI client, a proxy server or LangChain."""
