# Not 3.15, for which ONNX Runtime has no build yet.
PYTHON ?= python$(shell cat .python-version)
VIDEO ?= assets/demo.mp4
DATA ?= ../shared/data
BIN := .venv/bin
# Packages are compiled on first use. If that were not kept, each import of torch would repeat it.
unexport PYTHONDONTWRITEBYTECODE
# Hub mirrors ask for a timeout of decades here, on which httpx2 2.19 overflows. A day is enough.
ifeq ($(shell test 0$(HF_HUB_ETAG_TIMEOUT) -gt 86400 && echo long),long)
export HF_HUB_ETAG_TIMEOUT := 86400
endif

.PHONY: demo webcam test lint bench bench-reuse bench-storage

demo: .venv/with-demo
	@echo "The first run downloads MiniLM (90 MB), flan-t5-base (1 GB), CLIP (600 MB) and SmolVLM (500 MB)."
	$(BIN)/python examples/chatbot.py
	$(BIN)/multicache caption "$(VIDEO)"

webcam: .venv/with-demo
	@echo "The first run downloads CLIP (600 MB) and SmolVLM (500 MB)."
	$(BIN)/python examples/webcam_dedup.py $(if $(SOURCE),--source "$(SOURCE)")

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/with-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-all
	$(BIN)/python -m benchmarks.speed --data "$(DATA)"
	$(BIN)/python -m benchmarks.frames speed --data "$(DATA)"
	$(BIN)/python benchmarks/live_cameras.py --data "$(DATA)"

bench-reuse: .venv/with-all
	$(BIN)/python -m benchmarks.text_reuse --data "$(DATA)"
	$(BIN)/python benchmarks/near_misses.py --data "$(DATA)"
	$(BIN)/python -m benchmarks.warm_traps --data "$(DATA)"
	$(BIN)/python -m benchmarks.frames protocol cameras cases leaves beside recording \
	  --cases 15 --seed 100 --data "$(DATA)"

bench-storage: .venv/with-all
	$(BIN)/python -m benchmarks.storage.crashes
	$(BIN)/python -m benchmarks.storage.crashes --store redis
	$(BIN)/python -m benchmarks.storage.stress
	$(BIN)/python -m benchmarks.storage.sizing
	$(BIN)/python -m benchmarks.storage.churn
	$(BIN)/python -m benchmarks.storage.churn --vectors frames

.venv/with-demo: EXTRAS := vision,sentence-transformers
.venv/with-all: EXTRAS := all,dev
.venv/with-demo .venv/with-all: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null || \
	  { echo "multicache needs Python 3.14. Name it: make PYTHON=/path/to/python3.14 ..."; exit 1; }
	@command -v $(CXX) >/dev/null || \
	  { echo "hnswlib needs a C++ compiler. Debian: apt install g++. macOS: xcode-select --install."; exit 1; }
	@$(PYTHON) -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null || \
	  { echo "Python's venv module or headers are missing. Debian: apt install python3-venv python3-dev."; exit 1; }
	@echo "Installing multicache[$(EXTRAS)] into .venv. With torch, this downloads up to 3 GB."
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[$(EXTRAS)]'
	@$(BIN)/python -c 'import cv2' || \
	  { echo "OpenCV needs libGL and GLib. Debian: apt install libgl1 libglib2.0-0."; exit 1; }
	@touch $@
