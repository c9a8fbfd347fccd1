"""Imported once by the process that all measured ones are forked from."""

import gc

import snapcompact
import snapcompact.service
from bench.table.features import MODELS
from snapcompact.models.prices import price

for model in MODELS.values():
    snapcompact.render("Loads the fonts and the vocabulary: 0x1f 字", model=model)
    price(model, input_tokens=1)
# Or the library's cells would pay for collecting among the service's many objects.
gc.freeze()
