"""The build back end of the repository's root, which runs maturin in this folder."""

import os

from maturin import *

os.chdir(os.path.dirname(__file__))
