"""SPPL's side of a row, for its own Python 3.8: prints the answer and the best time as JSON."""

import json
import sys

from sppl.distributions import atomic, choice, norm, uniform
from sppl.transforms import Id

from tests.benchmarks.timing import best


def indian_gpa():
    country, gpa = Id("country"), Id("gpa")

    def student(name, top):
        grade = 0.01 * (gpa >> atomic(loc=top)) | 0.99 * (gpa >> uniform(loc=0, scale=top))
        return (country >> choice({name: 1})) & grade

    model = 0.5 * student("usa", 4) | 0.5 * student("india", 10)
    return model.constrain({gpa: 3}).prob(country << {"usa"})


def cubic():
    x = Id("x")
    z = -(x**3) + x**2 + 6 * x
    return (x >> norm(loc=0, scale=2)).condition((z >= 0) & (z <= 2)).prob(x <= 1)


if __name__ == "__main__":
    work = {"indian_gpa": indian_gpa, "cubic": cubic}[sys.argv[1]]
    print(json.dumps([float(work()), *best(work)]))
