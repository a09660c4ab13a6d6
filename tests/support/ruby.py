"""Ruby's versions, and the frames that its workloads should show."""
import re

from support.conda import conda_prefix
from support.paths import WORKLOADS
from support.programs import build_workload

DEBIAN = "3.1"
VERSIONS = [DEBIAN, "3.2", "3.3", "3.4", "4.0"]
RUBY = WORKLOADS / "ruby"

# The default makes 3.1 clear 256 MB before it starts.
YJIT = ["--yjit", "--yjit-exec-mem-size=8"]


def find_ruby(version):
    return "/usr/bin/ruby" if version == DEBIAN else conda_prefix(f"ruby={version}") / "bin/ruby"


def shape_command(version, shape, milliseconds, *flags):
    """To be run in the workloads' folder, so that no frame has a path."""
    extension = [build_workload("ruby/crossing.c", "-shared", "-fPIC", name="crossing.so")]
    return [find_ruby(version), "--disable-gems", *flags, "shapes.rb", shape, milliseconds,
            *extension * (shape == "extension")]


def line_of(text, file="shapes.rb"):
    lines = (RUBY / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def frame(name, text=None):
    """That of a method or block in shapes.rb, at the line with `text`, or else at the method's definition."""
    return f"{name} (shapes.rb:{line_of(text or 'def ' + re.split('[#.]', name)[-1])})_[j]"


def in_c(name):
    return f"{name}_[j]"


MAIN = ["<main> (shapes.rb:0)_[j]", in_c("Kernel#public_send")]

# All the frames from each shape's first in Ruby down to Shapes#work.
CHAINS = {
    "plain": [*MAIN, frame("Shapes#plain")],
    "blocks": [*MAIN, frame("Shapes#blocks"), in_c("Hash#each_pair"),
               frame("block in Shapes#blocks", "each_pair"), in_c("String#sub"),
               frame("block (2 levels) in Shapes#blocks", ".sub(")],
    "rescued": [*MAIN, frame("Shapes#rescued"), frame("rescue in Shapes#rescued", "def rescued"),
                frame("Shapes#defined", "define_method")],
    "threads": [frame("block (2 levels) in Shapes#threads", "Thread.new")],
    "fibers": [frame("block in Shapes#fibers", "Fiber.new")],
    "forks": [*MAIN, frame("Shapes#forks"), in_c("Kernel#fork"), frame("block in Shapes#forks", "fork {")],
    "extension": [*MAIN, frame("Shapes#extension"), in_c("Crossing.down"), "crossing_down", "crossing_up",
                  frame("block in Shapes#extension", "Crossing.down")],
}


def work(branch):
    """The frames below a chain, where `branch` is heavy or light."""
    return [frame("Shapes#work"),
            *(frame(f"Split.{name}", f"def self.{name}") for name in ["run", branch, "burn"])]


def holds(stack, frames):
    """With nothing between them, and no frame of Ruby's before them."""
    start = next((position for position, name in enumerate(stack) if name.endswith("_[j]")), 0)
    return list(stack[start:start + len(frames)]) == frames and "[truncated]" not in stack


def split_of(folded, chain):
    """The share of the work that is rooted and has just that chain, and the share of that in heavy()."""
    clock = frame("Split.cpu_time", "def self.cpu_time")
    working = folded.under("working").where(lambda stack: clock not in stack)
    heavy, light = (working.where(lambda stack: holds(stack, [*chain, *work(branch)])).total
                    for branch in ["heavy", "light"])
    assert heavy, folded
    return (heavy + light) / working.total, heavy / (heavy + light)
