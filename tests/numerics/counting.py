"""A wrapper that records how a function is called."""

import numpy as np


class Counted:
    def __init__(self, function):
        self.function, self.shapes = function, []

    def __call__(self, x):
        self.shapes.append(np.shape(x))
        return self.function(x)

    @property
    def calls(self):
        return len(self.shapes)

    @property
    def points(self):
        return sum(int(np.prod(shape)) for shape in self.shapes)
