"""Runs one job in a process of its own: `worker MODULE FUNCTION ARGUMENTS_AS_JSON`."""

import importlib
import json
import sys

if __name__ == "__main__":
    module, function, arguments = sys.argv[1:]
    job = getattr(importlib.import_module(module), function)
    print("\n" + json.dumps(job(**json.loads(arguments))))
