"""A flame graph's SVG, read as its frames."""
import collections
import re
from xml.etree import ElementTree

Frame = collections.namedtuple("Frame", "name title label x y width color element")


def read_frame(element):
    title, box, label = element
    color = tuple(map(int, re.findall(r"\d+", box.get("fill"))))
    place = [float(box.get(key)) for key in ("x", "y", "width")]
    return Frame(element.get("data-name"), title.text, label.text or "", *place, color, element)


class FlameGraph:
    """graph[name] is the first frame of that name, depth first."""

    def __init__(self, source):
        self.source = source
        self.root = ElementTree.fromstring(source)
        self.frames = [read_frame(element) for element in self.element("frames")]

    def element(self, identifier):
        return self.root.find(f".//*[@id='{identifier}']")

    def text(self, identifier):
        return self.element(identifier).text

    def __getitem__(self, name):
        return next(frame for frame in self.frames if frame.name == name)
