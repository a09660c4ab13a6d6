"""Folded stacks, and the questions that tests ask of them."""
import collections
from pathlib import Path


class Folded:
    """`stacks` maps each tuple of frames, root first, to its count."""

    def __init__(self, stacks):
        self.stacks = collections.Counter(stacks)

    @classmethod
    def parse(cls, text):
        stacks = collections.Counter()
        for line in filter(None, text.split("\n")):
            frames, count = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += int(count) if count.isdigit() else float(count)
        return cls(stacks)

    @classmethod
    def read(cls, path):
        return cls.parse(Path(path).read_bytes().decode(errors="surrogateescape"))

    @property
    def total(self):
        return sum(self.stacks.values())

    @property
    def roots(self):
        return {stack[0] for stack in self.stacks}

    @property
    def frames(self):
        return {frame for stack in self.stacks for frame in stack}

    def where(self, predicate):
        return Folded({stack: count for stack, count in self.stacks.items() if predicate(stack)})

    def under(self, *roots):
        """The stacks that begin with these frames."""
        return self.where(lambda stack: stack[:len(roots)] == roots)

    def through(self, *frames):
        """The stacks that hold these frames in this order, with any others between them."""
        def holds(stack):
            rest = iter(stack)
            return all(frame in rest for frame in frames)
        return self.where(holds)

    def count(self, *frames):
        return self.through(*frames).total

    def share(self, *frames):
        assert self.total, "the profile is empty"
        return self.count(*frames) / self.total

    def __repr__(self):
        lines = [f"{';'.join(stack)[-400:]} {count}" for stack, count in self.stacks.most_common(12)]
        return "\n".join([f"<{self.total} in {len(self.stacks)} stacks>", *lines])
