"""The families that are a function of a normal variable."""

from measurekit.expr import primitives as p
from measurekit.families.continuous import LogitNormal, LogNormal, Normal
from measurekit.maps.naming import IMAGES

IMAGES.update({LogNormal: (Normal, p.EXP), LogitNormal: (Normal, p.EXPIT)})
