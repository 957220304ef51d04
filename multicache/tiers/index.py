"""Nearest-neighbour search: an exact matrix for new vectors, and hnswlib graphs behind it.

Vectors arrive in the matrix, so storing and reopening cost no graph work, and `grow` moves them to
a graph off the request path. A small index never has a graph, and one that only grows has one.
Under eviction there are a few: the newest takes insertions, and one that is half empty is given up.
A very large index has cells in place of graphs.

A crowd of near-identical vectors traps the searches that pass through it, so crowds go to an index
of their own. A graph still loses the way to some vectors: these strays go to a second matrix.
"""

import ctypes
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from threading import Event, Lock

from multicache.encoding import Vectors
from multicache.tiers.cells import Cells
from multicache.tiers.graph import FIRST_BREADTH, WIDEST_BREADTH, Graph
from multicache.tiers.matrix import Matrix

# Below this the matrix is about as fast, and saves the 2.6 MB that an empty graph takes.
GRAPH_FROM = 4096
MATRIX_BESIDE_GRAPH = 128
# Cells take seconds to build where a graph takes minutes, but find fewer of the far neighbours.
CELLS_FROM = 65_536
# Past the first, searching the graph more broadly is tried first. Past the second, speed wins.
_MANY_STRAYS, _MOST_STRAYS = 1024, 8192

_WASTE_OF_EVICTION, _MOST_WASTE = 1 / 8, 1 / 2
_MOST_UNAUDITED, _MOST_UNAUDITED_IF_LEAKY, _LEAKY_SHARE = 1 / 5, 1 / 32, 1 / 100
_CHUNK, _LOCKED_CHUNK = 32, 2

Part = Matrix | Graph | Cells


class VectorIndex:
    """Unit vectors by label. hnswlib loses track of a label that is used twice, so none is."""

    def __init__(self, *, of_crowds: bool = False) -> None:
        self._lock = Lock()
        self._fresh, self._strays = Matrix(), Matrix()
        self._graphs: list[Graph] = []
        self._open: Graph | None = None
        self._cells: Cells | None = None
        self._of_crowds = of_crowds
        self._crowds: VectorIndex | None = None
        self._next_label = 0

    @property
    def _parts(self) -> list[Part]:
        cells = self._cells
        return [self._fresh, self._strays, *self._graphs, *([cells] if cells else ())]

    @property
    def _size(self) -> int:
        return sum(len(part.labels) for part in self._parts)

    @property
    def _wants_cells(self) -> bool:
        return self._size >= (CELLS_FROM // 2 if self._cells else CELLS_FROM)

    @property
    def overdue(self) -> bool:
        """Whether `grow` has work."""
        if any(graph.waste > _MOST_WASTE or self._audit_due(graph) for graph in self._graphs):
            return True
        if self._crowds and self._crowds.overdue:
            return True
        waiting = len(self._fresh.labels) >= MATRIX_BESIDE_GRAPH
        if cells := self._cells:
            return waiting or cells.stale or not self._wants_cells
        return waiting and (self._open is not None or self._size >= GRAPH_FROM)

    def add(self, vectors: Vectors) -> range:
        with self._lock:
            labels = range(self._next_label, self._next_label + len(vectors))
            self._next_label = labels.stop
            self._fresh.add(labels, vectors)
        return labels

    def remove(self, label: int) -> None:
        with self._lock:
            if part := next((each for each in self._parts if label in each), None):
                part.remove(label)
            elif self._crowds:
                self._crowds.remove(label)

    def search(self, vector: Vectors, count: int) -> list[tuple[float, int]]:
        """Similarity and label of the nearest vectors, the nearest first."""
        with self._lock:
            found = [near for part in self._parts for near in part.search(vector, count)]
            if self._crowds:
                found += self._crowds.search(vector, count)
        found.sort(reverse=True)
        return found[:count]

    def grow(self, stop: Event) -> None:
        """Tend the graphs while searches go on. One thread at a time may call it."""
        while self.overdue:
            before = self._layout()
            for _ in self._tend():
                if stop.is_set():
                    return
                time.sleep(0)  # Locks are not fair: let a waiting search in.
            if self._layout() != before:
                _return_freed_memory()

    def _layout(self) -> list[int]:
        """Changes when a graph is built, enlarged or given up, and when cells are mapped."""
        rooms = [part.room for part in self._parts if not isinstance(part, Matrix)]
        return rooms + self._crowds._layout() if self._crowds else rooms

    def _tend(self) -> Iterator[None]:
        """Yields between short steps."""
        yield from self._tend_cells() if self._wants_cells else self._tend_graphs()
        if self._crowds and self._crowds.overdue:
            yield from self._crowds._tend()

    def _tend_cells(self) -> Iterator[None]:
        if self._cells is None:
            with self._lock:
                self._cells, self._fresh, self._open = Cells(self._fresh), Matrix(), None
        for part in self._parts:
            if part is not self._cells:
                yield from self._empty(part, self._cells)
        self._graphs = []
        if self._cells.stale:
            yield from self._cells.remap(self._lock)

    def _tend_graphs(self) -> Iterator[None]:
        if self._cells:
            yield from self._empty(self._cells, self._fresh)
            self._cells = None
        for graph in [graph for graph in self._graphs if graph.waste > _MOST_WASTE]:
            yield from self._give_up(graph)
        yield from self._drain()
        for graph in filter(self._audit_due, self._graphs):
            yield from self._audit(graph)

    def _give_up(self, graph: Graph) -> Iterator[None]:
        if graph is self._open:
            self._open = None
        for _ in self._empty(graph, self._fresh):
            yield
            yield from self._drain()
        with self._lock:
            self._graphs = [other for other in self._graphs if other is not graph]

    def _drain(self) -> Iterator[None]:
        if self._open and self._is_full(self._open):
            self._open = None
        if self._open is None:
            if self._size >= GRAPH_FROM and self._fresh.labels:
                yield from self._build()
            return
        for _ in range(0, len(self._fresh.labels), _LOCKED_CHUNK):
            sifted, _ = self._sift(self._fresh.labels[-_LOCKED_CHUNK:], self._open)
            with self._lock:
                labels = [label for label in sifted if label in self._fresh]
                vectors = self._fresh.vectors(labels)
                self._open.add(labels, vectors)
                for label in reversed(labels):
                    self._fresh.remove(label)
            self._adopt(self._open.lost(labels, vectors), self._open)
            yield

    def _sift(self, labels: list[int], graph: Graph) -> tuple[list[int], Vectors]:
        """Send away the fresh vectors that would crowd the graph, and return the others."""
        with self._lock:
            labels = [label for label in labels if label in self._fresh]
            vectors = self._fresh.vectors(labels)
        crowded = [] if self._of_crowds else graph.crowded(labels, vectors)
        if not crowded:
            return labels, vectors
        with self._lock:
            self._crowds = self._crowds or VectorIndex(of_crowds=True)
            leaving = [label for label in crowded if label in self._fresh]
            with self._crowds._lock:
                self._crowds._fresh.add(leaving, self._fresh.vectors(leaving))
            for label in leaving:
                self._fresh.remove(label)
            labels = [label for label in labels if label in self._fresh]
            return labels, self._fresh.vectors(labels)

    def _is_full(self, graph: Graph) -> bool:
        """Old keys go first, so graphs that are filled in turn also empty in turn."""
        evicting = any(each.waste > _WASTE_OF_EVICTION for each in self._graphs)
        return evicting and graph.places >= max(GRAPH_FROM, self._size // 2)

    def _build(self) -> Iterator[None]:
        """Build a graph aside, so that no search waits for it."""
        with self._lock:
            planned = list(self._fresh.labels)
            breadth = WIDEST_BREADTH if self._of_crowds else FIRST_BREADTH
            graph = Graph(self._fresh.vectors([]).shape[1], len(planned) + 1, breadth)
        for start in range(0, len(planned), _CHUNK):
            labels, vectors = self._sift(planned[start : start + _CHUNK], graph)
            graph.add(labels, vectors)
            yield
        with self._lock:
            self._open, self._graphs = graph, [*self._graphs, graph]
            for label in reversed(planned):
                if label in self._fresh:
                    self._fresh.remove(label)
                elif label in graph:
                    graph.remove(label)

    def _audit_due(self, graph: Graph) -> bool:
        """Insertions are what cuts vectors off, so a full graph is audited one last time."""
        most = _MOST_UNAUDITED_IF_LEAKY if graph.leaky else _MOST_UNAUDITED
        return graph.unaudited > (most if graph is self._open else 0)

    def _audit(self, graph: Graph) -> Iterator[None]:
        lost = yield from self._lost(graph.begin_audit(), graph)
        while len(lost) > _MANY_STRAYS and graph.widen():
            lost = yield from self._lost(lost, graph)
        room = len(self._strays.labels) + len(lost) <= _MOST_STRAYS
        graph.leaky = room and len(lost) > _LEAKY_SHARE * len(graph.labels)
        self._adopt(lost, graph)

    def _lost(self, suspects: list[int], graph: Graph) -> Generator[None, None, list[int]]:
        lost: list[int] = []
        for start in range(0, len(suspects), _CHUNK):
            with self._lock:
                labels = [*graph.labels.intersection(suspects[start : start + _CHUNK])]
                vectors = graph.vectors(labels)
            lost += graph.lost(labels, vectors)
            yield
        return lost

    def _adopt(self, lost: list[int], graph: Graph) -> None:
        self._move(lost[: _MOST_STRAYS - len(self._strays.labels)], graph, self._strays)

    def _empty(self, source: Part, target: Part) -> Iterator[None]:
        with self._lock:
            labels = sorted(source.labels)
        for start in range(0, len(labels), _CHUNK):
            self._move(labels[start : start + _CHUNK], source, target)
            yield

    def _move(self, labels: Sequence[int], source: Part, target: Part) -> None:
        with self._lock:
            if live := [label for label in labels if label in source]:
                target.add(live, source.vectors(live))
            for label in live:
                source.remove(label)


def _return_freed_memory() -> None:
    """glibc keeps freed blocks of up to 32 MB, which would double the size of the process."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
